"""A variational autoencoder of real windows. Torch trains it; NumPy runs it and reads its file."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ifonly.counterfactuals.reference import Reference
from ifonly.errors import IfonlyError, listing, require
from ifonly.numerics.thinning import thinned
from ifonly.progress import Progress
from ifonly.storage.files import PathLike
from ifonly.storage.tensor_file import TensorFile

_FRESH = "Name a new file, and one will be trained."
_FILE = TensorFile("ifonly-autoencoder", 1, "a readable autoencoder of ifonly", _FRESH)
_PATCH, _HIDDEN, _BATCH = 32, 96, 128
_NOISE = 0.1  # of the decoder, in standard deviations: detail below it is not worth a code
_JUDGED_SAMPLES = 2**21
_MISFIT = 2.0  # times the error of the strangest real windows that it was trained beside


@dataclass(frozen=True, eq=False)
class Autoencoder:
    """Codes each of a window's half-overlapping patches of 32 steps, all channels together.

    Patches give a short reference many examples, and a long window a small network. Each half is
    one rectified layer, and an output that reads both that layer and the half's own input.
    Matrices are (inputs + 1, outputs), with the bias last.
    """

    channels: tuple[str, ...]
    length: int
    updates: int
    encoder_hidden: np.ndarray
    encoder_output: np.ndarray  # the mean of the code
    decoder_hidden: np.ndarray
    decoder_output: np.ndarray
    real_errors: np.ndarray  # of real windows that were held out from training

    @classmethod
    def fit(
        cls,
        reference: Reference,
        dimensions: int,
        updates: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> "Autoencoder":
        torch = require("torch", "torch", "Training the autoencoder of the method 'latent'")
        real, groups = reference.standard, reference.groups
        if len(np.unique(groups[groups >= 0])) < 2:
            groups = np.arange(len(real))
        held = np.isin(groups, rng.permutation(np.unique(groups[groups >= 0]))[::6])
        trained = np.flatnonzero(~held & (groups >= 0))
        patches = sliding_window_view(real, min(_PATCH, real.shape[2]), axis=2)
        width = patches.shape[1] * patches.shape[3]

        def matrix(inputs: int, outputs: int) -> Any:
            start = rng.normal(0, 0.3 / inputs**0.5, (inputs + 1, outputs))
            return torch.tensor(start, dtype=torch.float32, requires_grad=True)

        def half(inputs: Any, hidden: Any, output: Any) -> Any:
            layer = torch.addmm(hidden[-1], inputs, hidden[:-1]).relu()
            return torch.addmm(output[-1], torch.cat([inputs, layer], 1), output[:-1])

        encoder = [matrix(width, _HIDDEN), matrix(width + _HIDDEN, 2 * dimensions)]
        decoder = [matrix(dimensions, _HIDDEN), matrix(dimensions + _HIDDEN, width)]
        optimiser = torch.optim.Adam(encoder + decoder)
        for update in range(updates):
            optimiser.param_groups[0]["lr"] = 0.01 * min((update + 1) / 20, 1 - update / updates)
            chosen = patches[
                rng.choice(trained, _BATCH), :, rng.integers(patches.shape[2], size=_BATCH)
            ]
            batch = torch.from_numpy(chosen.reshape(_BATCH, -1))
            draws = torch.from_numpy(rng.standard_normal((_BATCH, dimensions), np.float32))
            with torch.enable_grad():
                mean, free = half(batch, *encoder).chunk(2, 1)
                spread = torch.sigmoid(free - 2) + 1e-4
                misfit = (half(mean + spread * draws, *decoder) - batch).square().sum() / _NOISE**2
                divergence = (mean.square() + spread.square() - 2 * spread.log()).sum()
                optimiser.zero_grad()
                (misfit + divergence).backward()
            optimiser.step()
            progress("Training the autoencoder", update + 1, updates)

        hidden, output, *decoding = (part.detach().numpy() for part in encoder + decoder)
        means = np.ascontiguousarray(output[:, :dimensions])
        about = reference.example.channels, real.shape[2], updates
        fitted = cls(*about, hidden, means, decoding[0], decoding[1], np.zeros(0))
        return replace(fitted, real_errors=fitted.errors(_some(real, np.flatnonzero(held))))

    @property
    def dimensions(self) -> int:
        return self.encoder_output.shape[1]

    def encode(self, windows: np.ndarray) -> np.ndarray:
        """The codes (n, patches, dimensions) of standard windows (n, channels, time)."""
        patch, starts = self._patches()
        patches = sliding_window_view(windows, patch, axis=2)[:, :, starts].swapaxes(1, 2)
        inputs = patches.reshape(len(windows), len(starts), -1)
        return _half(inputs, self.encoder_hidden, self.encoder_output)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Standard windows, in which neighbouring patches fade into each other."""
        patch, starts = self._patches()
        patches = _half(codes, self.decoder_hidden, self.decoder_output)
        patches = patches.reshape(len(codes), len(starts), -1, patch)
        fade = np.hanning(patch + 2)[1:-1].astype(np.float32)
        windows = np.zeros((len(codes), len(self.channels), self.length), np.float32)
        total = np.zeros(self.length, np.float32)
        for index, start in enumerate(starts):
            windows[..., start : start + patch] += patches[:, index] * fade
            total[start : start + patch] += fade
        return windows / total

    def errors(self, windows: np.ndarray) -> np.ndarray:
        """The root mean square error of each window's reconstruction, in standard deviations."""
        return np.sqrt(np.square(self.decode(self.encode(windows)) - windows).mean((1, 2)))

    def save(self, path: PathLike) -> None:
        arrays = {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}
        about = {name: part for name, part in vars(self).items() if name not in arrays}
        _FILE.write(path, arrays, about=json.dumps(about))

    @classmethod
    def load(cls, path: Path, reference: Reference) -> "Autoencoder":
        """Open a file from `save`, having checked that it suits `reference`."""
        real, channels = reference.standard, reference.example.channels
        with _FILE.opened(path) as (arrays, header):
            about = json.loads(header["about"])
            loaded = cls(tuple(about["channels"]), int(about["length"]), about["updates"], **arrays)
            suits = (loaded.channels, loaded.length) == (channels, real.shape[2])
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError("its weights are not finite")
            worst = np.quantile(loaded.real_errors, 0.95)
            usual = np.median(loaded.errors(_some(real, np.arange(len(real))))) if suits else 0
        if not suits:
            raise IfonlyError(
                f"{path} is for {loaded.length} steps of {listing(loaded.channels)}, not "
                f"{real.shape[2]} of {listing(channels)}. {_FRESH}"
            )
        if usual > _MISFIT * worst:
            raise IfonlyError(
                f"{path} was trained on other signals: it reconstructs these {usual / worst:.1f} "
                f"times worse than its own strangest. {_FRESH}"
            )
        return loaded

    def _patches(self) -> tuple[int, np.ndarray]:
        patch = min(_PATCH, self.length)
        return patch, np.r_[0 : self.length - patch : _PATCH // 2, self.length - patch]


def _half(inputs: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    rows = inputs.reshape(-1, inputs.shape[-1])
    layer = np.maximum(rows @ hidden[:-1] + hidden[-1], 0)
    return (np.hstack([rows, layer]) @ output[:-1] + output[-1]).reshape(*inputs.shape[:-1], -1)


def _some(real: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return real[thinned(rows, _JUDGED_SAMPLES / real[0].size)]
