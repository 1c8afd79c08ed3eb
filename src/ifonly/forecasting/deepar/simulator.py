"""A fitted Causal DeepAR, as the questions ask for it."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np
import torch

from ifonly.forecasting.deepar.batches import SeriesBatch, make_batches
from ifonly.forecasting.deepar.inference import bounded, weigh
from ifonly.forecasting.deepar.model import DeepARModel
from ifonly.forecasting.deepar.sampling import DeepARRollout, Posterior
from ifonly.forecasting.deepar.schema import encode
from ifonly.forecasting.inputs.dataset import History


class DeepARSimulator:
    def __init__(self, model: DeepARModel) -> None:
        self.model, schema = model, model.schema
        self.names, self.clock, self.controls = schema.names, schema.clock, schema.controls
        self.season = next(iter(schema.seasons), 1)
        self.reach, self.notes = 28, list[str]()

    def rivals(self, history: History, plan: np.ndarray, steps: np.ndarray) -> np.ndarray | None:
        return None

    def states(self, history: History, most: int) -> Iterator["DeepARState"]:
        for batch in make_batches(history, self.model.schema):
            for start in range(0, len(batch.rows), most):
                some = (getattr(batch, field.name)[start : start + most] for field in fields(batch))
                yield DeepARState(self.model, SeriesBatch(*some), history)


class DeepARState(Posterior):
    def __init__(self, model: DeepARModel, batch: SeriesBatch, history: History) -> None:
        super().__init__(model, batch, history.ids)
        self.rows, self.last = batch.rows, history.last[batch.rows]

    def rollout(self, covariates: np.ndarray, paths: int, draw: int = 0) -> DeepARRollout:
        schema = self.model.schema
        waves = schema.calendar(self.last, np.arange(1, covariates.shape[1] + 1))
        known = np.dstack([waves, encode(schema.covariates, covariates).astype(np.float32)])
        return DeepARRollout(self, known, paths, draw)

    def surprises(self, control: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fit, fitted, curve = self.fit, self.fitted, self.model.response.curves[control]
        unexpected = np.nan_to_num(fit.doses - fit.usual - fit.expected)[..., control]
        own = weigh(fitted.columns[..., curve], fit.weights[:, curve]) * fitted.corrections.gain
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
        samples[..., held], supported[:, held] = self._replay(plan[:, held], actual[:, held], paths)
        return samples, supported

    @torch.no_grad()
    def _replay(
        self, plan: np.ndarray, actual: np.ndarray, paths: int
    ) -> tuple[np.ndarray, np.ndarray]:
        model, batch, fit, fitted = self.model, self.batch, self.fit, self.fitted
        distribution, steps, scale = model.distribution, plan.shape[1], batch.scale[..., None]
        plan = np.where(batch.present[:, -steps:, None], plan / batch.sizes[:, None], np.nan)
        controls, last = batch.controls.copy(), np.s_[:, None, -steps:]
        controls[:, -steps:] = np.where(np.isnan(plan), controls[:, -steps:], plan)
        doses = model.response.standardise(controls)
        moved = (model.response.columns(doses, fit.usual) - fitted.columns)[last]
        push = bounded(fitted.corrections.gain[last] * weigh(moved, self.effect_weights(paths)))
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
