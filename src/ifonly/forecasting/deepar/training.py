"""Fitting by likelihood: the regression, then the networks, then the regression again."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ifonly.forecasting.deepar.inference import FittedValues, SeriesFit, controls_before
from ifonly.forecasting.deepar.model import DeepARModel
from ifonly.forecasting.deepar.regression import Regression
from ifonly.progress import Progress

Tensors = dict[str, Tensor]
_WINDOW, _WARM_UP, _BATCH = 40, 8, 48
_PATIENCE = 4  # epochs
_GAIN_PENALTY = 0.02  # holds the gain at 1 where the data has nothing to say of it
_FLUKE = 2.0  # nats, over all the held-out steps
_CAUTION = 400  # with about this many steps or fewer, the network's corrections are held back


def train(regression: Regression, horizon: int, max_epochs: int, progress: Progress) -> None:
    """Finish in place the model whose linear weights `regression` has fitted."""
    model, fits = regression.model, regression.fits
    windows = _Windows(model, fits, horizon, regression.factors.crowd if regression.factors else 1)
    for network, loss, margin, stage in [
        # It rescales effects, so a fit to luck would bend them with no wider interval.
        (model.target_network, _target_loss, windows.fluke, "Learning the target"),
        (model.control_network, _control_loss, 0, "Learning how controls are set"),
    ]:
        _descend(model, network, loss, windows, margin, max_epochs, stage, progress)
    del windows
    regression.settle("Refining effects", progress, consult=True)
    model.misfits = regression.misfits()
    regression.allow_for_tails()


class _Windows:
    """Every step of every series in flat tensors, of which the latest are held out."""

    def __init__(
        self, model: DeepARModel, fits: list[SeriesFit], horizon: int, crowd: float
    ) -> None:
        parts = [_columns(model, fit, horizon) for fit in fits]
        flat = {name: np.concatenate([part.pop(name) for part in parts]) for name in [*parts[0]]}
        self.position = flat.pop("position").astype(int)
        self.rng = np.random.default_rng(model.seed)
        self.ends = np.flatnonzero(flat["early"])
        late = np.flatnonzero(flat["late"] * (flat.pop("age") % (_WINDOW - _WARM_UP) == 0))
        self.columns = {name: model.tensor(values) for name, values in flat.items()}
        self.caution = _CAUTION * crowd / len(self.ends)  # shared luck is easily learnt by heart
        self.held_out = self._batch(self.rng.permutation(late)[:1000], "late")
        # The gain in mean held-out likelihood that luck alone often gives.
        self.fluke = _FLUKE * crowd / max(float(self.held_out["counted"].sum()), 1)
        self.per_epoch = int(np.clip(len(self.ends) / (_BATCH * _WINDOW), 15, 100))

    def sample(self) -> Tensors:
        return self._batch(
            self.rng.choice(self.ends, min(_BATCH, 8 + len(self.ends) // 40)), "early"
        )

    def _batch(self, ends: np.ndarray, part: str) -> Tensors:
        # A window that would begin before its series repeats the padding there.
        back = np.minimum(np.arange(_WINDOW)[::-1], self.position[ends, None])
        cells = torch.from_numpy(ends[:, None] - back)
        batch = {name: values[cells] for name, values in self.columns.items()}
        batch["counted"] = batch[part]
        batch["caution"] = torch.tensor(self.caution if part == "early" else 0.0)
        batch["counted"][:, :_WARM_UP] = 0
        return batch


def _columns(model: DeepARModel, fit: SeriesFit, horizon: int) -> dict[str, np.ndarray]:
    batch, fitted = fit.batch, FittedValues(fit)
    count, steps = batch.target.shape
    age, length = np.arange(steps)[::-1], batch.present.sum(1, keepdims=True)
    late = age < np.minimum(np.maximum(horizon, 0.12 * length), 0.25 * length)
    linked = model.distribution.linked(batch.target, batch.scale)
    centre = np.nanmean(fitted.linear, 1, keepdims=True) * (
        model.schema.distribution == "student_t"
    )
    columns = {
        "position": np.arange(steps),
        "age": age,
        "early": batch.present & ~late,
        "late": batch.present & late,
        "scored": batch.scored,
        "linked": np.nan_to_num(linked - centre),  # single precision needs it near zero
        "linear": fitted.linear - centre,
        "effect": fitted.effect,
        "scale": batch.scale,
        "noise": fit.noise,
        "dispersion": fit.dispersion,
        "set": ~np.isnan(fit.doses).any(-1) & (batch.present.cumsum(1) > 1),
    }
    flat = {name: np.broadcast_to(part, (count, steps)).ravel() for name, part in columns.items()}
    wide = {
        "inputs": fitted.inputs,
        "habits": fit.habits(controls_before(batch.controls)[:, :-1]),
        "doses": np.nan_to_num(fit.doses),
    }
    flat |= {name: part.reshape(count * steps, -1) for name, part in wide.items()}
    return {name: part.astype(np.float32) for name, part in flat.items()}


def _target_loss(model: DeepARModel, batch: Tensors) -> Tensor:
    network = model.target_network
    shift, log_gain, log_factor, widening = network(batch["inputs"])[0].unbind(-1)
    effect = batch["effect"] * log_gain.exp()
    location = batch["linear"] + shift * batch["noise"] + effect
    log_dispersion = (
        batch["dispersion"].log() + log_factor + (model.widening + widening) * effect.tanh()
    )
    loss = model.distribution.loss(
        batch["linked"], location, log_dispersion, batch["scale"], network.freedom
    )
    boldness = shift**2 + log_factor**2 + widening**2
    penalty = _GAIN_PENALTY * log_gain**2 + batch["caution"] * boldness
    return _mean(loss + penalty, batch["counted"] * batch["scored"])


def _control_loss(model: DeepARModel, batch: Tensors) -> Tensor:
    network, doses = model.control_network, batch["doses"]
    context, _ = network(batch["inputs"], batch["habits"])
    likelihood = sum(
        network.mixture(j, context, doses).log_likelihood(doses[..., j])
        for j in range(network.count)
    )
    return _mean(-likelihood, batch["counted"] * batch["set"])


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)


def _descend(
    model: DeepARModel,
    network: nn.Module,
    loss: Callable[[DeepARModel, Tensors], Tensor],
    windows: _Windows,
    margin: float,
    max_epochs: int,
    stage: str,
    progress: Progress,
) -> None:
    """Train one network, and keep the weights that did best on the latest data.

    They must beat the untrained network by `margin`.
    """
    optimiser = torch.optim.AdamW(
        network.parameters(), lr=0.012, betas=(0.9, 0.99), weight_decay=0.05, fused=True
    )
    best, lowest, stale = copy.deepcopy(network.state_dict()), np.inf, 0
    bar = np.inf
    for epoch in range(max_epochs + 1):
        progress(stage, epoch, max_epochs)
        with torch.no_grad():
            held_out = loss(model, windows.held_out).item()
        stale += 1
        if held_out < lowest - 2e-4:
            lowest, stale = held_out, 0
            if not epoch:
                bar = held_out - margin
            if held_out < bar:
                best = copy.deepcopy(network.state_dict())
        if stale > _PATIENCE or epoch == max_epochs:
            break
        if stale > 1:
            optimiser.param_groups[0]["lr"] /= 2
        for _ in range(windows.per_epoch):
            optimiser.zero_grad()
            loss(model, windows.sample()).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
    network.load_state_dict(best)
    progress(stage, max_epochs, max_epochs)
