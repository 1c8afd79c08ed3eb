"""A search in the latent space of a variational autoencoder of the real windows.

Published latent searches follow a network's gradient and return the decoded window, in which every
sample has changed. This one needs queries alone: it moves the window's code towards those of real
windows on target, and at random. The decoded difference is applied only in the stretches that need
it, and the window keeps as much as it can of the detail that the autoencoder does not capture.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ifonly.counterfactuals.methods.base import Method, Remarker, Search, Words
from ifonly.counterfactuals.methods.donors import mixed_donors, shifted
from ifonly.counterfactuals.methods.encoding import Encoding
from ifonly.counterfactuals.methods.hill_climbing import HillClimber
from ifonly.counterfactuals.methods.latent.autoencoder import Autoencoder
from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.search.problem import Problem
from ifonly.errors import IfonlyError, check_count
from ifonly.progress import Progress
from ifonly.storage.files import PathLike

_DIMENSIONS, _UPDATES = 24, 500
_DONORS, _SHIFTS = 32, 4


@dataclass(frozen=True)
class Latent(Method):
    """Searches the latent space of a variational autoencoder. Training one needs the torch extra.

    An answer's `scores.extra` has its "reconstruction_error", in standard deviations, and its
    "reconstruction_rank": the share of held-out real windows whose error is smaller.

    Parameters
    ----------
    file
        Where the autoencoder is kept. It is trained and saved if there is no such file, and loaded
        otherwise. Loading runs no code and needs no torch. The method "latent:FILE" is the same.
    dimensions
        The numbers in the code of 32 steps: 24 by default.
    updates
        The steps of training: 500 by default.
    """

    file: PathLike | None = None
    dimensions: int | None = None
    updates: int | None = None
    name = "latent"

    def __post_init__(self) -> None:
        for option, most in (("dimensions", 512), ("updates", 10**6)):
            if getattr(self, option) is not None:
                check_count(option, getattr(self, option), 1, most)

    def prepare(self, reference: Reference, rng: np.random.Generator, progress: Progress) -> Search:
        if self.file is None or not Path(self.file).exists():
            sizes = int(self.dimensions or _DIMENSIONS), int(self.updates or _UPDATES)
            autoencoder = Autoencoder.fit(reference, *sizes, rng, progress)
            if self.file is not None:
                autoencoder.save(self.file)
            return partial(_search, autoencoder)
        autoencoder = Autoencoder.load(Path(self.file), reference)
        for option in ("dimensions", "updates"):
            if getattr(self, option) not in (None, stored := getattr(autoencoder, option)):
                raise IfonlyError(
                    f"{self.file} was trained with {option}={stored}. "
                    f"Leave {option} out, or name a new file."
                )
        return partial(_search, autoencoder)


def _search(autoencoder: Autoencoder, problem: Problem, rng: np.random.Generator) -> Remarker:
    codes = _Codes(problem, autoencoder, rng)
    climber = HillClimber(problem, codes)
    climber.offer(codes.whole(), climber.rows)
    climber.explore(4)
    climber.refine()
    return codes.remark


class _Codes(Encoding):
    """Genes are a code, and for each bundle of channels the stretch in which it is applied."""

    def __init__(
        self, problem: Problem, autoencoder: Autoencoder, rng: np.random.Generator
    ) -> None:
        super().__init__(problem, rng)
        self.autoencoder = autoencoder
        self.own = autoencoder.encode(problem.window[None])[0]
        self.decoded = autoencoder.decode(self.own[None])[0]
        self.detail = problem.window - self.decoded
        donors = mixed_donors(problem, _DONORS, rng)
        real, self.donors = problem.reference.standard[donors], np.tile(donors, _SHIFTS)
        shifts = self.steps(np.full((_SHIFTS, len(real)), self.length))
        shifts[0] = 0
        self.anchors = np.concatenate([autoencoder.encode(shifted(real, by)) for by in shifts])
        self.dtype = np.dtype(
            [
                ("code", np.float32, self.own.shape),
                ("donor", int),
                ("smoothing", np.float32),  # the share of the window's own detail that goes
                ("stretch", int, (self.bundles, 2)),
                ("used", bool, (self.bundles,)),
                ("taper", float),
            ]
        )

    def whole(self) -> np.ndarray:
        """The donors as the autoencoder sees them."""
        genes = np.zeros(len(self.donors) // _SHIFTS, self.dtype)
        genes["code"], genes["donor"] = self.anchors[: len(genes)], self.donors[: len(genes)]
        genes["smoothing"], genes["stretch"], genes["used"] = 1, (0, self.length), True
        return genes

    def draw(self, count: int) -> np.ndarray:
        rng, genes = self.rng, np.zeros(count, self.dtype)
        anchor = rng.integers(len(self.anchors), size=count)
        genes["code"], genes["donor"] = self.anchors[anchor], self.donors[anchor]
        genes["smoothing"] = rng.uniform(-0.3, 2, count).clip(0, 1)
        genes["stretch"] = self.stretches(count, self.span / 8)[:, None]
        genes["used"] = self.subsets(count, rng.uniform(-0.4, 1.4, count))
        genes["taper"] = rng.uniform(0, 0.4, count)
        return genes

    def vary(self, genes: np.ndarray, mates: np.ndarray) -> np.ndarray:
        rng, count, fresh = self.rng, len(genes), self.draw(len(genes))

        def sometimes(share: float, steps: np.ndarray) -> np.ndarray:
            return steps * (rng.random(count) < share)

        code, onward = genes["code"], sometimes(0.25, rng.uniform(0, 1.3, count).clip(max=1))
        for goal, step in (
            (fresh["code"], onward),
            (mates["code"], sometimes(0.15, rng.random(count))),
            (self.own, sometimes(0.3, rng.normal(0, 0.15, count))),
            (rng.normal(size=code.shape), sometimes(0.2, rng.uniform(0, 0.3, count))),
        ):
            code += step[:, None, None] * (goal - code)
        genes["donor"] = np.where(onward > 0.5, fresh["donor"], genes["donor"])
        smoothing = genes["smoothing"] + sometimes(0.2, rng.normal(0, 0.3, count))
        genes["smoothing"] = smoothing.clip(0, 1)
        genes["taper"] += sometimes(0.2, fresh["taper"] - genes["taper"])
        self._vary_stretches(genes["stretch"], genes["used"])
        return genes

    def _vary_stretches(self, stretches: np.ndarray, used: np.ndarray) -> None:
        """In place: move some, drop some, and copy one to a bundle that had none."""
        draws, count = self.rng.random((4, *used.shape)), used.sum(1, keepdims=True).clip(min=1)
        moved = draws[0] < 0.7 / np.sqrt(count)
        stretches[moved] = self.nudged(stretches[moved])
        dropped = draws[1] < 0.3 * (count - 1) / count**2
        added = ~used & (draws[2] < 0.25 / used.shape[1])
        rows = np.nonzero(added)[0]
        stretches[added] = stretches[rows, (draws[3] * used).argmax(1)[rows]]
        used[:] = used & ~dropped | added

    def build(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        difference = self.autoencoder.decode(genes["code"]) - self.decoded
        difference -= genes["smoothing"][:, None, None] * self.detail
        fade = self.fade(genes["stretch"], genes["taper"][:, None])
        fade[~genes["used"]] = 0
        return difference * fade[:, self.bundle_of], genes["donor"]

    def remark(self, changes: np.ndarray) -> tuple[dict[str, float], Words]:
        error = float(self.autoencoder.errors((self.window + changes)[None])[0])
        rank = float((self.autoencoder.real_errors < error).mean())
        return {"reconstruction_error": error, "reconstruction_rank": rank}, ()
