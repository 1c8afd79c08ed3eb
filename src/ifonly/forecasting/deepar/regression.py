"""Fitting the linear weights, choosing the terms that they belong to, and testing the result."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ifonly.forecasting.deepar.batches import SeriesBatch, make_batches, some_series
from ifonly.forecasting.deepar.inference import (
    FittedValues,
    SeriesFit,
    usual_dispersion,
    usual_widening,
    weigh,
)
from ifonly.forecasting.deepar.layout import MOST_LOCAL_COVARIATES
from ifonly.forecasting.deepar.mixed_model import Evidence
from ifonly.forecasting.deepar.model import DeepARModel
from ifonly.forecasting.deepar.schema import Schema
from ifonly.forecasting.inputs.dataset import History
from ifonly.forecasting.responses.held_out import Misfit
from ifonly.forecasting.responses.search import Linearised, Search, tails
from ifonly.forecasting.responses.shared_luck import Factors
from ifonly.forecasting.responses.terms import Term
from ifonly.progress import Progress, silent

_MOST_ROUNDS, _MOST_SEARCHES, _STRETCHES = 15, 5, 6
_SEARCHED_CELLS, _COMPARED_CELLS = 80_000, 15_000


class Regression:
    """A model at work on some batches of series. It changes the model in place."""

    def __init__(self, model: DeepARModel, batches: list[SeriesBatch]) -> None:
        self.model, self.fits = model, [SeriesFit(model, batch) for batch in batches]
        self.factors: Factors | None = None

    def settle(self, stage: str = "", progress: Progress = silent, consult: bool = False) -> None:
        """Gauss-Newton steps on all the linear weights, until they settle."""
        model = self.model
        for round_ in range(_MOST_ROUNDS):
            progress(stage, round_, _MOST_ROUNDS)
            if consult and round_ < 2:
                for fit in self.fits:
                    fit.consult()
            before = model.pool.shared
            self.step(find_factors=round_ in (2, 5, 8))
            if not consult:  # the networks are trained on the value that it has by then
                model.dispersion = usual_dispersion(self.fits)
                model.widening = usual_widening(self.fits) if round_ else model.widening
            moved = np.abs(model.pool.shared - before) - 0.3 * np.sqrt(np.diag(model.pool.doubt))
            if round_ >= 2 and moved[: model.layout.known.stop].max() < 1e-3:
                break
        progress(stage, _MOST_ROUNDS, _MOST_ROUNDS)

    def step(self, find_factors: bool = False) -> None:
        model, parts = self.model, []
        if find_factors:
            clocks = [fit.batch.clock for fit in self.fits]
            self.factors = Factors.find([fit.surprises for fit in self.fits], clocks)

        def shared_slopes() -> Iterator[np.ndarray]:
            for fit in self.fits:
                slopes, working = fit.linearise()
                parts.append(Evidence.of(slopes, working, fit.batch.static))
                yield model.pool.beyond_local(slopes, parts[-1], model.priors)

        excess = self.factors.excess(shared_slopes()) if self.factors else None
        parts = parts or [fit.evidence() for fit in self.fits]
        model.pool = model.pool.update(Evidence.joined(parts), model.priors, excess)
        for fit, part in zip(self.fits, parts, strict=True):
            fit.adopt(part)

    def find_terms(self, search: Search, progress: Progress) -> None:
        """Search and refit in turn, as each changes what the other takes for noise."""
        found: list[Term] = []
        seen = [set[tuple]()]
        for round_ in range(_MOST_SEARCHES):
            progress("Finding the response", round_, _MOST_SEARCHES)
            found = search.revise(found, [self._linearised(fit) for fit in self.fits], self.factors)
            if (form := {(term.identity, term.local) for term in found}) == seen[-1]:
                break
            self._reform(search.completed(found))
            self.settle()
            if form in seen:
                break
            seen.append(form)
        progress("Finding the response", _MOST_SEARCHES, _MOST_SEARCHES)

    def allow_for_tails(self) -> None:
        """Add the doubt that a late effect lasts longer than was found. No estimate moves."""
        model, confounding = self.model, self.model.pool.confounding
        if slower := list(tails(model.response.terms)):
            sources, factors = self._reform([*model.response.terms, *slower])
            kept = replace(model.pool, confounding=confounding[sources] * factors)
            self.step()
            model.pool = replace(kept, doubt=model.pool.doubt)

    def _reform(self, terms: list[Term]) -> tuple[np.ndarray, np.ndarray]:
        sources, factors = self.model.reform(terms)
        for fit in self.fits:
            fit.weights = fit.weights[:, sources] * factors
        return sources, factors

    def _linearised(self, fit: SeriesFit) -> Linearised:
        fitted, searched = FittedValues(fit), self.model.layout.searched
        slopes = fitted.slopes()
        explained = slopes[..., searched] @ self.model.pool.shared[searched]
        rest = slopes[..., ~searched]
        return Linearised(
            fit.drivers, fit.batch.known, rest, fitted.surprise, explained, fitted.whiten
        )

    def misfits(self) -> list[Misfit]:
        """Refit the weights without each stretch of time, and see how its effects came out."""
        stride = 1 + sum(fit.batch.target.size for fit in self.fits) // _SEARCHED_CELLS
        fits, factors = self.fits[::stride], self.factors and self.factors.every(stride)
        lines = [fit.linearise() for fit in fits]
        times = np.concatenate([fit.batch.times[fit.batch.scored] for fit in fits])
        edges = np.quantile(times, np.arange(1, _STRETCHES) / _STRETCHES) if len(times) else []
        stretches = [np.searchsorted(edges, fit.batch.times) for fit in fits]
        test = partial(self._held_out, fits, lines, factors)
        results = np.array([test([part == k for part in stretches]) for k in range(_STRETCHES)])
        return [Misfit.of(*result) for result in results.transpose(1, 2, 0)]

    def _held_out(
        self,
        fits: list[SeriesFit],
        lines: list[tuple[np.ndarray, np.ndarray]],
        factors: Factors | None,
        held: list[np.ndarray],
    ) -> np.ndarray:
        """For each control, the error of its effect in the `held` steps, and its variance."""
        model, priors, effects = self.model, self.model.priors, self.model.layout.effects
        parts = [
            Evidence.of(slopes * ~out[..., None], working, fit.batch.static)
            for fit, (slopes, working), out in zip(fits, lines, held, strict=True)
        ]
        kept = (
            model.pool.beyond_local(slopes * ~out[..., None], part, priors)
            for (slopes, _), part, out in zip(lines, parts, held, strict=True)
        )
        pool = model.pool.recentred(
            Evidence.joined(parts), priors, factors.excess(kept) if factors else None
        )
        owned = np.array([model.response.own(j) for j in range(len(model.schema.controls))]).T
        foretold, sums, reach = [], np.zeros((3, owned.shape[1])), np.zeros(())
        for fit, part, (slopes, working), out in zip(fits, parts, lines, held, strict=True):
            weights = model.response.constrain(pool.individual(part, priors))
            effect = slopes[..., effects] @ (weights[:, effects, None] * owned) * out[..., None]
            left = working - weigh(slopes, weights + pool.confounding)
            noise = np.nan_to_num(fit.surprises)[..., None] ** 2
            pulls = slopes.swapaxes(1, 2) @ effect
            own = pulls[:, priors.local]
            sums[:2] += (effect * left[..., None]).sum((0, 1)), (effect**2).sum((0, 1))
            sums[2] += (effect**2 * np.maximum(noise.mean(), noise)).sum((0, 1))
            sums[2] += (own * (pool.own_doubt(part, priors) @ own)).sum((0, 1))
            foretold.append(effect)
            reach = reach + pulls.sum(0)
        variance = sums[2] + (reach * (pool.doubt @ reach)).sum(0)
        if factors:
            variance += np.maximum(np.diag(factors.excess(foretold)), 0)
        return np.array([sums[0], variance + 1e-9]).T / (sums[1, :, None] + 1e-9) ** [1, 2]


def start(
    history: History, schema: Schema, seed: int, any_scale: bool, progress: Progress
) -> Regression:
    """A model with its terms chosen and its linear weights fitted, on all of the history.

    With `any_scale`, a log-normal target becomes Student's t if its changes prove to be additive.
    Counts never do: their noise may add, but what acts on them multiplies.
    """
    waves, batches = 2 * len(schema.frequencies), make_batches(history, schema)
    starts = waves + np.cumsum([0, *(item.width for item in schema.covariates)])
    numeric = [
        int(at) for at, item in zip(starts, schema.covariates, strict=False) if item.deviation
    ]
    grouped = max(schema.groups.values(), default=1) > 1
    search = Search(schema.controls, numeric[:MOST_LOCAL_COVARIATES], schema.cycles, grouped)
    if any_scale and schema.distribution == "lognormal" and not schema.whole:
        additive = replace(schema, distribution="student_t")
        other = make_batches(history, additive)
        if _adds_up(*(_tried(*pair, search) for pair in [(schema, batches), (additive, other)])):
            schema, batches = additive, other
    model = DeepARModel(schema, seed, search.completed([]))
    sample = some_series(batches, _SEARCHED_CELLS)
    regression = Regression(model, sample)
    regression.settle("Estimating effects", progress)
    regression.find_terms(search, progress)
    if sample is not batches:
        regression = Regression(model, batches)
        regression.settle("Estimating effects", progress)
    return regression


def _tried(schema: Schema, batches: list[SeriesBatch], search: Search) -> list[FittedValues]:
    model = DeepARModel(schema, 0, search.completed([]))
    regression = Regression(model, some_series(batches, _COMPARED_CELLS))
    for _ in range(4):
        regression.step()
        model.dispersion = usual_dispersion(regression.fits)
    return [FittedValues(fit) for fit in regression.fits]


def _adds_up(logged: list[FittedValues], plain: list[FittedValues]) -> bool:
    """Whether the target is clearly likelier with noise and effects that add than that multiply."""
    gains, times = [], []
    for log, line in zip(logged, plain, strict=True):
        batch = line.fit.batch
        gain = _likelihood(line) - _likelihood(log) + np.log(batch.target / batch.scale)
        gains.append(gain[batch.scored])
        times.append(batch.times[batch.scored])
    # Series that share their luck are one witness at each time.
    _, places = np.unique(np.concatenate(times), return_inverse=True)
    by_time = np.bincount(places, np.concatenate(gains))
    return by_time.sum() > 3 + 2 * np.linalg.norm(by_time - by_time.mean())


def _likelihood(fitted: FittedValues) -> np.ndarray:
    """Of each step's residual under Laplace's law, which outliers sway less than the normal one."""
    scored = fitted.fit.batch.scored
    errors = np.abs(fitted.residual) * scored
    usual = errors.sum(1, keepdims=True) / np.maximum(scored.sum(1, keepdims=True), 1) + 1e-9
    return -errors / usual - np.log(usual)
