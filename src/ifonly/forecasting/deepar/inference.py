"""The model's account of one batch's past: each series' weights, and every step's prediction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from ifonly.forecasting.deepar.batches import SeriesBatch
from ifonly.forecasting.deepar.lags import absorbed, averages, stacked_sums
from ifonly.forecasting.deepar.mixed_model import Evidence
from ifonly.forecasting.deepar.model import DeepARModel
from ifonly.forecasting.responses.terms import Drivers, resting

_OUTLIER = 5.0  # standard deviations, past which a residual counts no further
_IMAGINED_STEPS = 8  # of usual dispersion, added to each series' own
_WIDENING = 0.2  # its prior deviation
_REACH = 20.0  # of a location on the log scale, which keeps absurd plans finite


@dataclass(frozen=True)
class Corrections:
    """The target network's outputs in the units in which they act."""

    shift: np.ndarray
    gain: np.ndarray
    dispersion: np.ndarray  # while the controls have no effect
    widening: np.ndarray

    @classmethod
    def of(cls, outputs: np.ndarray, fit: "SeriesFit") -> "Corrections":
        """From outputs (series, ..., 4)."""
        shift, gain, factor, widening = np.moveaxis(outputs, -1, 0).astype(float, order="C")
        noise, dispersion = (
            x.reshape(-1, *[1] * (shift.ndim - 1)) for x in (fit.noise, fit.dispersion)
        )
        return cls(
            shift * noise, np.exp(gain), dispersion * np.exp(factor), widening + fit.model.widening
        )

    def dispersion_at(self, effect: np.ndarray) -> np.ndarray:
        return np.clip(self.dispersion * np.exp(self.widening * np.tanh(effect)), 1e-8, 25)


class SeriesFit:
    """Holds each series' estimates, which `evidence` and `consult` improve in turn."""

    def __init__(self, model: DeepARModel, batch: SeriesBatch) -> None:
        self.model, self.batch = model, batch
        count, steps = batch.target.shape
        self.doses = model.response.standardise(batch.controls)
        self.usual = np.nanmean(self.doses, 1, keepdims=True)
        rest = resting(model.schema.controls, self.doses)
        self.drivers = Drivers(self.doses, self.usual, rest, batch.times, batch.rivals)
        self.weights = model.response.constrain(np.tile(model.pool.shared, (count, 1)))
        self.dispersion = np.full((count, 1), model.dispersion)
        _, counting = model.distribution.residual(batch.scale, 0 * batch.scale, batch.scale)
        self._counting = np.minimum(counting, 1)
        self.outputs = np.zeros((count, steps, 4), np.float32)
        self.expected = np.zeros_like(self.doses)  # doses, less the series' mean of them

    @property
    def noise(self) -> np.ndarray:
        """The size of a usual surprise in each series, which the network works in units of."""
        return np.sqrt(self.dispersion + self._counting)

    @property
    def corrections(self) -> Corrections:
        return Corrections.of(self.outputs, self)

    def habits(self, previous: np.ndarray) -> np.ndarray:
        """What the control network reads, for `previous` controls (series, any, controls)."""
        variation = np.log(0.05 + np.nanstd(self.doses, 1, keepdims=True))
        parts = self.model.response.standardise(previous), self.usual, variation
        return np.concatenate(np.broadcast_arrays(*parts), -1)

    def inputs(self, levels: np.ndarray, weights: np.ndarray, known: np.ndarray) -> np.ndarray:
        """What both networks read, from linked averages (series, any, lags) and their weights."""
        noise = self.noise[..., None]
        parts = [
            np.arcsinh((levels[..., 1:] - levels[..., :1]) / noise, dtype=np.float32),
            weights[..., 1:2],  # whether the previous step was seen
            1 / (1 + weights[..., :1]),  # how new the series is
            np.log(noise**2 / self.model.dispersion) / 2,
            np.log(self.dispersion[..., None] / noise**2) / 2,
            np.clip(known, -5, 5),
            np.clip(self.batch.static[:, None], -5, 5),
        ]
        inputs = np.empty((*levels.shape[:2], sum(part.shape[-1] for part in parts)), np.float32)
        fixed = np.broadcast_shapes(*(part.shape[:2] for part in parts[1:]))
        rest = [np.broadcast_to(part, (*fixed, part.shape[-1])) for part in parts[1:]]
        inputs[..., : parts[0].shape[-1]] = parts[0]
        inputs[..., parts[0].shape[-1] :] = np.concatenate(rest, -1, dtype=np.float32)
        return inputs

    def control_context(self, inputs: torch.Tensor, controls: np.ndarray) -> Any:
        """The control network's output and last state, had the past `controls` been these."""
        habits = self.model.tensor(self.habits(controls_before(controls)[:, :-1]))
        return self.model.control_network(inputs, habits)

    @torch.no_grad()
    def consult(self) -> None:
        """Ask the networks about every step."""
        model = self.model
        inputs = model.tensor(FittedValues(self).inputs)
        self.outputs = model.target_network(inputs)[0].cpu().numpy()
        context, _ = self.control_context(inputs, self.batch.controls)
        expected = model.control_network.expected(context).cpu().numpy()
        self.expected = expected - expected.mean(1, keepdims=True, where=self.batch.seen[..., None])

    def linearise(self) -> tuple[np.ndarray, np.ndarray]:
        """Update the dispersions, and give what `Evidence.of` needs near the present weights."""
        fitted = FittedValues(self)
        self._update_dispersion(fitted)
        slopes = fitted.slopes()
        self.surprises = np.where(self.batch.scored, fitted.surprise, np.nan).astype(np.float32)
        return slopes, fitted.surprise + weigh(slopes, self.weights)

    def evidence(self) -> Evidence:
        return Evidence.of(*self.linearise(), self.batch.static)

    def adopt(self, evidence: Evidence) -> None:
        """Move to the weights that this batch's `evidence` and the pool point to."""
        model = self.model
        step = model.response.constrain(model.pool.individual(evidence, model.priors))
        step -= self.weights
        # The linearisation holds only nearby.
        self.weights += step / np.maximum(np.abs(step).max(1, keepdims=True), 1)

    def habit(self) -> np.ndarray:
        """The long-run average of each control so far.

        Whoever sets a control may know a series' normal level better than its history shows. This
        average betrays that knowledge, which would otherwise pass for slow carry-over.
        """
        level, known = self.model.lags[0], ~np.isnan(self.doses)
        return level.sums(np.nan_to_num(self.doses)) / (level.sums(known.astype(float)) + 3)

    def _update_dispersion(self, fitted: "FittedValues") -> None:
        usual, own = self.model.dispersion, self.dispersion
        strength = np.tanh(fitted.effect)
        wider = np.exp(self.model.widening * strength)
        counting, squares = fitted.counting / wider, fitted.residual**2 / wider
        for _ in range(3):
            variance = counting + own
            weight = self.batch.scored * (own / variance) ** 2
            excess = np.minimum(squares, _OUTLIER**2 * variance) - counting
            steps = weight.sum(1, keepdims=True) + 1e-9
            blur = (weight * counting**2).sum(1, keepdims=True) / steps
            least = np.sqrt(blur / (2 + 2 * self.batch.scored.sum(1, keepdims=True))) + 1e-6
            moment = (weight * excess).sum(1, keepdims=True) / steps  # below zero by chance
            seen = np.maximum(moment, least)
            own = seen * (usual / seen) ** (_IMAGINED_STEPS / (_IMAGINED_STEPS + steps))
        self.dispersion, self.moment, self.telling_steps = own, moment, steps
        strength = strength - (weight * strength).sum(1, keepdims=True) / steps
        pull = (weight * strength * excess / own).sum()
        self.widening_evidence = np.array([pull, (weight * strength**2).sum()]) / 2


class FittedValues:
    """Every step's one-step prediction, under a fit's present estimates."""

    def __init__(self, fit: SeriesFit) -> None:
        model, batch, weights = fit.model, fit.batch, fit.weights
        distribution, layout, seen = model.distribution, model.layout, batch.seen
        self.fit, self.corrections = fit, fit.corrections
        self.columns = model.response.columns(fit.drivers)
        self.known = model.response.with_echoes(batch.known)
        self.raw_effect = weigh(self.columns, weights[:, layout.effects])
        self.effect = bounded(self.raw_effect * self.corrections.gain)
        outside = bounded(weigh(self.known, weights[:, layout.known]))
        net, weight = distribution.net(batch.target, self.effect + outside, batch.scale)
        self.weight = weight * seen
        self.weighted = np.where(seen, net * weight, 0)
        self.opening = self.weighted.sum(1, keepdims=True) / self.weight.sum(1, keepdims=True)
        self.masses = stacked_sums(model.lags, self.weight)
        sums = stacked_sums(model.lags, self.weighted)
        self.levels = distribution.link(averages(sums, self.masses, self.opening))
        self.linear = outside + blend(model, self.levels, weights)
        self.location = self.linear + self.corrections.shift + self.effect
        residual, self.counting = distribution.residual(batch.target, self.location, batch.scale)
        self.residual = np.where(seen, residual, 0)

    @cached_property
    def inputs(self) -> np.ndarray:
        return self.fit.inputs(self.levels, self.masses, self.fit.batch.known)

    @cached_property
    def precision(self) -> np.ndarray:
        """One over each step's standard deviation, and zero where it is not scored."""
        variance = self.counting + self.fit.corrections.dispersion_at(self.effect)
        return self.fit.batch.scored / np.sqrt(variance)

    @cached_property
    def surprise(self) -> np.ndarray:
        limit = _OUTLIER + np.sqrt(self.counting) * 3  # a single count is never an outlier
        return np.clip(self.residual * self.precision, -limit, limit)

    def unabsorbed(self, columns: np.ndarray) -> np.ndarray:
        """What the running averages leave of each column (series, steps, columns)."""
        model = self.fit.model
        mix = self.fit.weights[:, model.layout.averages]
        return columns - absorbed(model.lags, columns, self.weight, np.c_[1 - mix.sum(1), mix])

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        """How a weight on each of these columns would move the surprises."""
        return self.precision[..., None] * self.unabsorbed(columns)

    def slopes(self) -> np.ndarray:
        """The same for all the weights, as (series, steps, weights)."""
        direct = np.dstack([self.columns * self.corrections.gain[..., None], self.known])
        departures = self.levels[..., 1:] - self.levels[..., :1]
        rest = self.fit.expected, self.fit.habit(), np.ones_like(self.linear), departures
        return np.dstack([self.whiten(direct), self.precision[..., None] * np.dstack(rest)])


def usual_dispersion(fits: list[SeriesFit]) -> float:
    """The series' geometric mean, corrected by how far their own estimates were shrunk.

    Small counts say little each, so the mean alone would stay wherever it began.
    """
    parts = [(fit.dispersion, fit.moment, fit.telling_steps) for fit in fits]
    own, moment, steps = np.concatenate(parts, axis=1)
    correction = np.average(np.minimum(moment / own, 20), weights=steps)
    return float(np.exp(np.average(np.log(own), weights=steps)) * np.clip(correction, 0.5, 2))


def usual_widening(fits: list[SeriesFit]) -> float:
    """One scoring step for how the dispersion's log rises with the controls' effect."""
    (pull, curvature), now = (
        np.sum([fit.widening_evidence for fit in fits], 0),
        fits[0].model.widening,
    )
    step = (pull - now / _WIDENING**2) / (curvature + 1 / _WIDENING**2)
    return float(now + np.clip(step, -0.5, 0.5))


def controls_before(controls: np.ndarray) -> np.ndarray:
    """At each step and one more, the latest known controls: (series, steps + 1, controls)."""
    controls = np.moveaxis(controls, 1, 0)
    filled = pd.DataFrame(controls.reshape(len(controls), -1)).ffill().bfill().to_numpy()
    return np.moveaxis(np.vstack([filled[:1], filled]).reshape(-1, *controls.shape[1:]), 0, 1)


def blend(model: DeepARModel, levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The location that linked averages (series, any, lags) predict."""
    departures = weigh(levels[..., 1:] - levels[..., :1], weights[:, model.layout.averages])
    return levels[..., 0] + bounded(departures) + weights[:, model.layout.drift, None]


def weigh(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(..., steps, columns) by (..., columns) to (..., steps)."""
    return (columns @ weights[..., None])[..., 0]


def bounded(location: np.ndarray) -> np.ndarray:
    return np.clip(location, -_REACH, _REACH)


def infer(model: DeepARModel, batch: SeriesBatch) -> tuple[SeriesFit, Evidence]:
    """Estimate the series' own weights from their history. They need not have been fitted on."""
    fit = SeriesFit(model, batch)
    for round_ in range(3):
        evidence = fit.evidence()
        fit.adopt(evidence)
        if round_ == 1 or model.early:
            fit.consult()
    return fit, evidence
