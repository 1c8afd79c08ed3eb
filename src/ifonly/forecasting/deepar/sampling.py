"""Sampled futures of a few series, under which any number of plans can be simulated.

All that does not depend on the plan is drawn once: the luck, the state that it drives, and weights
from the model's own uncertainty. Scenarios then differ by their controls alone.
"""

import zlib
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri

from ifonly.forecasting.deepar.batches import SeriesBatch
from ifonly.forecasting.deepar.inference import (
    Corrections,
    FittedValues,
    blend,
    bounded,
    controls_before,
    infer,
    weigh,
)
from ifonly.forecasting.deepar.lags import averages, stacked_sums
from ifonly.forecasting.deepar.model import DeepARModel
from ifonly.forecasting.responses.shared_luck import OWN_DRAWS, shared_normals
from ifonly.forecasting.responses.terms import ACTIVE, Drivers
from ifonly.forecasting.simulator import Simulated

RARE = 0.01  # a control less likely than this, or any further out, is not supported
_JUDGING_PATHS = 16  # enough to tell how likely a plan's settings are


class Posterior:
    """A few series' history as the model reads it, and their own random numbers."""

    def __init__(self, model: DeepARModel, batch: SeriesBatch, ids: pd.Index) -> None:
        self.model, self.batch = model, batch
        self.fit, self.evidence = infer(model, batch)
        self.fitted = FittedValues(self.fit)
        self.keys = [zlib.crc32(str(name).encode()) for name in ids[batch.rows]]

    @cached_property
    def control_state(self) -> tuple[torch.Tensor, ...]:
        """The control network's, after the last step."""
        with torch.no_grad():
            inputs = self.model.tensor(self.fitted.inputs)
            return self.fit.control_context(inputs, self.batch.controls)[1]

    def uniforms(self, stream: tuple[int, ...], paths: int, count: int) -> np.ndarray:
        """(series, paths, count), spread evenly over the paths, and settled by each series' id."""
        draws = []
        for key in self.keys:
            rng = np.random.default_rng([self.model.seed, key, *stream])
            strata = rng.permuted(np.tile(np.arange(paths), (count, 1)), axis=1)
            draws.append((strata + rng.uniform(1e-4, 1 - 1e-4, strata.shape)).T / paths)
        return np.array(draws)

    def normals(self, stream: tuple[int, ...], paths: int, count: int) -> np.ndarray:
        """Standard normal (series, paths, count), shared as the series' surprises have been."""
        if self.model.early:
            return ndtri(self.uniforms(stream, paths, count))
        seeds = [[self.model.seed, key, *stream] for key in self.keys]
        own = np.array([np.random.default_rng(seed).normal(size=OWN_DRAWS) for seed in seeds])
        surprises = np.where(self.batch.scored, self.fitted.surprise, np.nan)
        seed = [self.model.seed, *stream, 3]
        return shared_normals(surprises, self.batch.clock, own, seed, (paths, count))

    def drawn_weights(self, paths: int, draw: int = 0) -> np.ndarray:
        """Draws (series, paths, weights) for each series, by how sure the model is."""
        model, evidence = self.model, self.evidence
        pool, local = model.pool, model.priors.local
        shared = _mirrored([model.seed, draw], paths, len(pool.shared)) @ _root(pool.doubt).T
        doubt = pool.own_doubt(evidence, model.priors)
        own = self.normals((draw, 0), paths, len(local)) @ _root(doubt).swapaxes(1, 2)
        weights = self.fit.weights[:, None] + shared
        weights[..., local] += own - shared @ (doubt @ evidence.curvature[:, local]).swapaxes(1, 2)
        effects = weights[..., model.layout.effects]
        strays = _mirrored([model.seed, draw, 2], paths, len(model.misfits))
        for j, misfit in enumerate(model.misfits):
            spread = np.hypot(misfit.spread, model.response.roughness(j))
            effects *= 1 + spread * strays[:, j, None] * model.response.own(j)
        return model.response.constrain(weights)

    def supported(self, controls: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """Which steps of `controls` (in sizes; NaN if not set) lie within what history shows."""
        items = self.model.schema.controls
        low, high = np.array([[item.low, item.high] for item in items]).T
        slack = 0.02 * (high - low) + 1e-9 * np.abs(high)
        odd = (tails.min(-1) < RARE) | (controls < low - slack) | (controls > high + slack)
        least, most = (end(self.batch.controls, 1)[:, None] for end in (np.nanmin, np.nanmax))
        odd |= (least == most) & ~np.isclose(controls, least)
        moved = np.abs(self.model.response.standardise(controls) - self.fit.drivers.rest) > ACTIVE
        odd |= moved & [misfit.fails for misfit in self.model.misfits]
        return ~(odd & ~np.isnan(controls)).any(-1)


class DeepARRollout:
    """`paths` futures of each series, for the steps of `known` (series, steps, known)."""

    def __init__(
        self, past: Posterior, known: np.ndarray, times: np.ndarray, paths: int, draw: int
    ) -> None:
        model, fit = past.model, past.fit
        self.past, self.model, self.draw = past, model, draw
        self.shape = (len(known), paths, known.shape[1])
        self.scale = past.batch.scale[..., None]
        self.luck = past.normals((draw, 1), paths, known.shape[1])
        drawn, layout = past.drawn_weights(paths, draw), model.layout
        self.weights, doubt = drawn[..., layout.effects], drawn - fit.weights[:, None]
        echoed = model.response.with_echoes(np.hstack([past.batch.known, known]))[
            :, -known.shape[1] :
        ]
        self._roll_out(known, bounded(weigh(echoed, fit.weights[:, layout.known])))
        # The level was measured net of the estimated effect, so other weights imply another level.
        told = past.fitted.weight * 0.8 ** past.batch.seen[:, ::-1].cumsum(1)[:, ::-1]
        lately = (told / told.sum(1, keepdims=True))[:, None]
        self.base -= doubt[..., layout.effects] @ (lately @ past.fitted.columns).swapaxes(1, 2)
        if not model.early:
            moves = (echoed - lately @ past.fitted.known) * past.fitted.known.any(1, keepdims=True)
            self.base += bounded(doubt[..., layout.known] @ moves.swapaxes(1, 2))
        self._times, drivers = times[:, None], fit.drivers
        blank = np.full((*times.shape, fit.doses.shape[-1]), np.nan, np.float32)
        whole = replace(
            drivers,
            doses=np.hstack([drivers.doses, blank]),
            times=np.hstack([drivers.times, times]),
            rivals=np.hstack([drivers.rivals, np.nan_to_num(blank)]),
        )
        self._inherited = model.response.columns(whole)[:, None, -known.shape[1] :]

    @torch.no_grad()
    def _roll_out(self, known: np.ndarray, outside: np.ndarray) -> None:
        """Step the state forward, feeding each sampled target back in."""
        model, batch, fit, fitted = self.model, self.past.batch, self.past.fit, self.past.fitted
        distribution, scale, (count, paths, steps) = model.distribution, batch.scale, self.shape
        # The state is driven by the target under the controls' usual effect, whatever the plan.
        usual = np.log(np.exp(fitted.effect).mean(1, keepdims=True, where=batch.seen))
        _, weight = distribution.net(np.ones_like(outside), outside + usual, scale)
        masses = stacked_sums(model.lags, np.hstack([fitted.weight, weight]))[:, -steps:]
        old = stacked_sums(model.lags, np.hstack([fitted.weighted, 0 * weight]))[:, -steps:]
        kernels = np.array([lag.kernel(steps + 1) for lag in model.lags]).T
        state = model.target_network(model.tensor(fitted.inputs))[1]
        # Paths are the last axis in memory, where NumPy's loops are long.
        weighted, bases = np.zeros((2, count, steps, paths))
        outputs, self._inputs = np.zeros((steps, count, paths, 4), np.float32), []
        for t in range(steps):
            sums = (old[:, t, :, None] + kernels[t:0:-1].T @ weighted[:, :t]).swapaxes(1, 2)
            levels = distribution.link(averages(sums, masses[:, None, t], fitted.opening))
            inputs = model.tensor(fit.inputs(levels, masses[:, None, t], known[:, None, t]))
            self._inputs.append(inputs)
            apart = inputs if t else inputs[:, :1]  # the paths have not parted yet
            output, state = model.target_network(apart.reshape(-1, 1, inputs.shape[-1]), state)
            state = state if t else _repeat(state, paths)
            outputs[t] = output.cpu().numpy().reshape(count, -1, 4)
            now = Corrections.of(outputs[t], fit)
            base = outside[:, t, None] + blend(model, levels, fit.weights) + now.shift
            y = distribution.draw(self.luck[..., t], base + usual, now.dispersion_at(usual), scale)
            net, _ = distribution.net(y, outside[:, t, None] + usual, scale)
            bases[:, t], weighted[:, t] = base, net * weight[:, t, None]
        self.base, self.luck = bases.swapaxes(1, 2).copy(), self.luck.copy()
        self.corrections = Corrections.of(np.moveaxis(outputs, 0, 2), fit)

    def simulate(self, plan: np.ndarray, rivals: np.ndarray | None = None) -> Simulated:
        """The outcome of `plan` (series, steps, controls), whose NaN are sampled."""
        sizes, controls = self.past.batch.sizes[:, None], plan[:, None]
        judged = (plan / sizes)[:, None].repeat(_JUDGING_PATHS, 1)
        if np.isnan(plan).any():
            judged = self._set_controls(plan / sizes, self._familiar_inputs)
            drawn = self._set_controls(plan / sizes, self._inputs)
            controls = np.where(np.isnan(controls), drawn * sizes[:, None], controls)
        whole = np.broadcast_to(controls, (*self.shape, plan.shape[-1]))
        supported = self.past.supported(plan / sizes, self._tails(judged))
        return Simulated(self.samples(controls, rivals), whole, supported)

    def samples(self, controls: np.ndarray, rivals: np.ndarray | None = None) -> np.ndarray:
        """The target under controls (series, 1 or paths, steps, controls), all of them set."""
        distribution = self.model.distribution
        drawn = distribution.draw(self.luck, *self._laws(controls, rivals), self.scale)
        return distribution.tidy(drawn, self.past.batch.target)

    def expectations(self, controls: np.ndarray, rivals: np.ndarray | None = None) -> np.ndarray:
        """The same without each step's own noise."""
        return self.model.distribution.mean(*self._laws(controls, rivals), self.scale)

    def _laws(
        self, controls: np.ndarray, rivals: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each path's location and dispersion at each step."""
        columns = self.model.response.columns(self._drivers(controls, rivals)) + self._inherited
        if controls.shape[1] == 1:
            effect = self.weights @ columns[:, 0].swapaxes(1, 2)
        else:
            effect = weigh(columns, self.weights)
        effect = bounded(effect * self.corrections.gain)
        return self.base + effect, self.corrections.dispersion_at(effect)

    def means(self, controls: np.ndarray, rivals: np.ndarray | None = None) -> np.ndarray:
        """The expected target, for any number of plans on axis 1."""
        weights, inherited, base, corrections = self._mean_path
        effect = self.model.response.effect(self._drivers(controls, rivals), weights) + inherited
        effect = bounded(effect * corrections.gain)
        dispersion = corrections.dispersion_at(effect)
        return self.model.distribution.mean(base + effect, dispersion, self.scale)

    @cached_property
    def _mean_path(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, Corrections]:
        weights, base = self.weights.mean(1, keepdims=True), self.base.mean(1, keepdims=True)
        if self.model.schema.distribution != "student_t":
            base = base + np.log(np.exp(self.base - base).mean(1, keepdims=True))
        parts = (part.mean(1, keepdims=True) for part in vars(self.corrections).values())
        return weights, weigh(self._inherited, weights), base, Corrections(*parts)

    def _drivers(self, controls: np.ndarray, rivals: np.ndarray | None) -> Drivers:
        past = self.past.fit.drivers
        doses = self.model.response.standardise(controls / self.past.batch.sizes[:, None, None])
        if rivals is None:
            rivals = np.zeros(doses[:, 0].shape, np.float32)
        rivals = rivals[:, None] if rivals.ndim == 3 else rivals
        usual, rest, earlier = past.usual[:, None], past.rest[:, None], past.active[:, None]
        return Drivers(doses, usual, rest, self._times, rivals, earlier)

    @cached_property
    def _familiar_inputs(self) -> list[torch.Tensor]:
        """The horizon's calendar and covariates, with the target's ups and downs from its past.

        A setting is judged in these, so a good or bad spell alone does not make it unsupported.
        """
        seen, count = self.past.batch.seen, len(self.model.lags) - 1
        season, length = next(iter(self.model.schema.seasons), 1), seen.shape[1]
        cycles = np.maximum((length - seen.argmax(1, keepdims=True)) // season, 1)
        spread = np.arange(_JUDGING_PATHS) * cycles // _JUDGING_PATHS
        past, inputs = self.past.fitted.inputs[..., :count], []
        for t, own in enumerate(self._inputs):
            steps = length + (spread * season + t) % (cycles * season) - cycles * season
            inputs.append(own[:, :1].repeat(1, _JUDGING_PATHS, 1))
            inputs[-1][..., :count] = self.model.tensor(
                np.take_along_axis(past, steps.clip(0)[..., None], 1)
            )
        return inputs

    @torch.no_grad()
    def _tails(self, controls: np.ndarray) -> np.ndarray:
        """The chances of doses as low and as high as `controls`, which are on the judging paths."""
        model, past, (count, paths, steps, _) = self.model, self.past, controls.shape
        last = controls_before(past.batch.controls)[:, None, -1:].repeat(paths, 1)
        previous = np.concatenate([last, controls[:, :, :-1]], 2).reshape(count, paths * steps, -1)
        inputs = torch.stack(self._familiar_inputs, 2)
        habits, doses = past.fit.habits(previous), model.response.standardise(controls)
        parts = inputs, model.tensor(habits), model.tensor(doses)
        inputs, habit, dose = (part.reshape(count * paths, steps, -1) for part in parts)
        context, _ = model.control_network(inputs, habit, _repeat(past.control_state, paths))
        tails = model.control_network.tails(context, dose)
        return tails.reshape(count, paths, *tails.shape[1:]).mean(1).cpu().numpy()

    @torch.no_grad()
    def _set_controls(self, plan: np.ndarray, read: list[torch.Tensor]) -> np.ndarray:
        """`plan`, in sizes, with its NaN sampled on the paths of `read`."""
        model, past, fit = self.model, self.past, self.past.fit
        (count, steps, width), paths = plan.shape, read[0].shape[1]
        state, controls = _repeat(past.control_state, paths), []
        previous = controls_before(past.batch.controls)[:, -1:].repeat(paths, 1)
        drawn = past.uniforms((self.draw, 2), paths, 2 * steps * width)
        uniform = model.tensor(drawn).reshape(count, paths, steps, width, 2)
        for t in range(steps):
            habits = model.tensor(fit.habits(previous)).reshape(count * paths, 1, -1)
            inputs = read[t].reshape(count * paths, 1, -1)
            context, state = model.control_network(inputs, habits, state)
            chosen = plan[:, None, t].repeat(paths, 1)
            if np.isnan(chosen).any():
                context = context.reshape(count, paths, -1)
                natural = self._natural(context, previous, uniform[:, :, t])
                chosen = np.where(np.isnan(chosen), natural, chosen)
            controls.append(previous := chosen)
        return np.stack(controls, 2)

    def _natural(
        self, context: torch.Tensor, previous: np.ndarray, uniform: torch.Tensor
    ) -> np.ndarray:
        """One step's controls as they would be set if nobody intervened in it."""
        controls, doses = np.empty_like(previous), context.new_zeros(previous.shape)
        for j, item in enumerate(self.model.schema.controls):
            mixture = self.model.control_network.mixture(j, context, doses)
            choice, doses[..., j] = mixture.draw(
                uniform[..., j, 0], torch.special.ndtri(uniform[..., j, 1].clamp(1e-6, 1 - 1e-6))
            )
            free = item.mean + item.deviation * doses[..., j].cpu().numpy().astype(float)
            choice = choice.cpu().numpy()
            levels = np.array([np.nan, *item.levels, np.nan])
            exact = levels.take(choice, mode="clip")
            drawn = np.where(np.isnan(exact), np.clip(free, item.low, item.high), exact)
            stays = (choice == 0) | (not item.deviation)
            controls[..., j] = np.where(stays, previous[..., j], drawn)
        return controls


def _repeat(state: tuple[torch.Tensor, ...], paths: int) -> tuple[torch.Tensor, ...]:
    return tuple(part.repeat_interleave(paths, 1) for part in state)


def _mirrored(seed: list[int], paths: int, count: int) -> np.ndarray:
    """Standard normal (paths, count), in which every other path mirrors the one before."""
    half = np.random.default_rng(seed).normal(size=(paths, count))
    half[1::2] = -half[: paths - 1 : 2]
    return half


def _root(covariance: np.ndarray) -> np.ndarray:
    """The symmetric square root, which a nearly singular matrix has too."""
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]) @ vectors.swapaxes(-1, -2)
