"""A fitted Causal DeepAR, as the questions ask for it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from ifonly.forecasting.deepar.batches import SeriesBatch, make_batches
from ifonly.forecasting.deepar.inference import bounded, weigh
from ifonly.forecasting.deepar.model import DeepARModel
from ifonly.forecasting.deepar.sampling import DeepARRollout, Posterior
from ifonly.forecasting.deepar.schema import encode
from ifonly.forecasting.inputs.dataset import History
from ifonly.forecasting.responses.held_out import Misfit
from ifonly.forecasting.responses.rivals import Rivalry


class DeepARSimulator:
    def __init__(self, model: DeepARModel) -> None:
        self.model, schema = model, model.schema
        self.names, self.clock, self.controls = schema.names, schema.clock, schema.controls
        self.season = next(iter(schema.seasons), 1)
        weights = model.response.constrain(model.pool.shared)
        self.reach = model.response.reach(weights, np.sqrt(np.diag(model.pool.doubt)))
        notes = map(Misfit.note, model.misfits, schema.names.controls)
        self.notes = [note for note in notes if note]
        if model.early:
            self.notes.append(
                "This model was saved by ifonly 0.1, which knew no slow, late or seasonal effects "
                "and no luck that series share: fit it again before you trust a sum's interval."
            )

    def rivals(self, history: History, plan: np.ndarray, steps: np.ndarray) -> np.ndarray | None:
        groups = self.model.schema.groups
        return Rivalry(history, self.controls, groups).planned(plan, steps) if groups else None

    def states(self, history: History, most: int) -> Iterator["DeepARState"]:
        for batch in make_batches(history, self.model.schema):
            for start in range(0, len(batch.rows), most):
                yield DeepARState(self.model, batch[start : start + most], history)


class DeepARState(Posterior):
    def __init__(self, model: DeepARModel, batch: SeriesBatch, history: History) -> None:
        super().__init__(model, batch, history.ids)
        self.rows, self.last = batch.rows, history.last[batch.rows]

    def rollout(self, covariates: np.ndarray, paths: int, draw: int = 0) -> DeepARRollout:
        schema = self.model.schema
        steps = np.arange(1, covariates.shape[1] + 1)
        given = encode(schema.covariates, covariates).astype(np.float32)
        known = np.dstack([schema.calendar(self.last, steps), given])
        return DeepARRollout(self, known, schema.clock.phases(self.last, steps), paths, draw)

    def surprises(self, control: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fit, fitted = self.fit, self.fitted
        unexpected = np.nan_to_num(fit.doses - fit.usual - fit.expected)[..., control]
        weights = fit.weights[:, self.model.layout.effects] * self.model.response.own(control)
        # A slow effect is far larger than the noise, so it is taken as the averages leave it.
        own = fitted.unabsorbed(
            (weigh(fitted.columns, weights) * fitted.corrections.gain)[..., None]
        )[..., 0]
        # Weights must not depend on this step's control, or they alone would make a correlation.
        linear, scale = fitted.linear, self.batch.scale
        _, counting = self.model.distribution.residual(0 * linear, linear, scale)
        weight = self.batch.scored / np.sqrt(counting + fitted.corrections.dispersion)
        return unexpected, fitted.residual + own, weight

    def replay(
        self, plan: np.ndarray, actual: np.ndarray, paths: int, rivals: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        samples = np.full((len(plan), paths, plan.shape[1]), np.nan)
        supported = np.ones(actual.shape, bool)
        held = np.s_[-self.batch.target.shape[1] :]  # the series may be shorter than the replay
        others = self.batch.rivals.copy()
        if rivals is not None:
            others[:, -plan.shape[1] :] = rivals[:, held]
        outcome = self._replay(plan[:, held], actual[:, held], paths, others)
        samples[..., held], supported[:, held] = outcome
        return samples, supported

    @torch.no_grad()
    def _replay(
        self, plan: np.ndarray, actual: np.ndarray, paths: int, rivals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        model, batch, fit, fitted = self.model, self.batch, self.fit, self.fitted
        distribution, steps, scale = model.distribution, plan.shape[1], batch.scale[..., None]
        plan = np.where(batch.present[:, -steps:, None], plan / batch.sizes[:, None], np.nan)
        controls, last = batch.controls.copy(), np.s_[:, None, -steps:]
        controls[:, -steps:] = np.where(np.isnan(plan), controls[:, -steps:], plan)
        doses = model.response.standardise(controls)
        drivers = replace(fit.drivers, doses=doses, rivals=rivals)
        moved = (model.response.columns(drivers) - fitted.columns)[:, -steps:]
        push = self.drawn_weights(paths)[..., model.layout.effects] @ moved.swapaxes(1, 2)
        push = bounded(fitted.corrections.gain[last] * push)
        # The dispersion is held, so that the luck keeps its meaning.
        dispersion = fitted.corrections.dispersion_at(fitted.effect)[last]
        location, tie = fitted.location[last], self.uniforms((0, 1), paths, steps)
        luck = distribution.luck(np.nan_to_num(actual)[:, None], location, dispersion, scale, tie)
        change = distribution.draw(luck, location + push, dispersion, scale)
        change -= distribution.draw(luck, location, dispersion, scale)

        context = fit.control_context(model.tensor(fitted.inputs), controls)[0]
        tails = model.control_network.tails(context, model.tensor(np.nan_to_num(doses)))
        changed = np.where(plan == batch.controls[:, -steps:], np.nan, plan)
        supported = self.supported(changed, tails[:, -steps:].cpu().numpy())
        return distribution.tidy(actual[:, None] + change, batch.target), supported
