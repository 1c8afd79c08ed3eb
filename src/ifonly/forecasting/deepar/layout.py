"""Where each weight of the regression sits, and what is assumed of it."""

from collections.abc import Hashable

import numpy as np

from ifonly.forecasting.deepar.lags import lag_filters
from ifonly.forecasting.deepar.mixed_model import Priors
from ifonly.forecasting.deepar.schema import Schema
from ifonly.forecasting.responses.response import Response, place
from ifonly.forecasting.responses.terms import Term

MOST_LOCAL_COVARIATES = 8


class Layout:
    """The parts of a vector of weights, in order, for a response with these `terms`.

    With `own_memory`, series differ in how far they follow their latest value.
    """

    def __init__(self, schema: Schema, terms: list[Term], own_memory: bool) -> None:
        self.schema, self.response = schema, Response(schema.controls, terms)
        count, echoes = len(schema.controls), self.response.covariate_terms
        self.effects = slice(0, self.response.width)
        plain = self.effects.stop + schema.known_width
        self.known = slice(self.effects.stop, plain + sum(term.width for term in echoes))
        self.expected = slice(self.known.stop, self.known.stop + count)
        self.habit = slice(self.expected.stop, self.expected.stop + count)
        self.drift = self.habit.stop
        self.averages = slice(self.drift + 1, self.drift + len(lag_filters(schema.seasons)))
        self.placed = [pair for own in self.response.placed for pair in own] + place(echoes, plain)
        self.priors = self._priors(plain, own_memory)

    @property
    def searched(self) -> np.ndarray:
        """A mask of the weights that a search for terms may replace."""
        mask = np.zeros(self.averages.stop, bool)
        for term, columns in self.placed:
            mask[columns] = term.kind != "rivals" or term.lag > 0
        return mask

    def inherited(self, earlier: "Layout") -> tuple[np.ndarray, np.ndarray]:
        """For each weight, its position in an `earlier` layout (or -1), and the factor on it."""
        (names, scales), (old_names, old_scales) = self._names(), earlier._names()
        positions = {name: at for at, name in enumerate(old_names)}
        sources = np.array([positions.get(name, -1) for name in names])
        return sources, np.where(sources < 0, 0, old_scales[sources] / scales)

    def _names(self) -> tuple[list[Hashable], np.ndarray]:
        scales, of_terms = np.ones(self.averages.stop), {}
        for term, columns in self.placed:
            scales[columns] = term.scale
            for order, at in enumerate(range(columns.start, columns.stop)):
                of_terms[at] = term.identity, order - bool(term.lead)
        plain = iter(range(len(scales)))
        return [of_terms.get(at) or next(plain) for at in range(len(scales))], scales

    def _priors(self, plain: int, own_memory: bool) -> Priors:
        count, response = self.averages.stop, self.response
        mean, deviation, hurdle = np.zeros(count), np.ones(count), np.zeros(count)
        same_step, expected, confounders, local = np.zeros((4, count), bool)
        mean[self.averages.start + 2 : self.averages.start + 4] = 0.3
        confounders[self.expected] = confounders[self.habit] = True
        deviation[self.averages], deviation[confounders] = 0.25, 0.15
        hurdle[:plain] = hurdle[self.drift] = 3
        same_step[self.effects] = expected[self.expected] = True
        for curve in response.curves:
            hurdle[curve.start], local[curve.start] = 0, True
        for term, columns in self.placed:
            hurdle[columns], deviation[columns] = term.hurdle, term.shares * term.size / term.scale
            same_step[columns] &= term.lag == 0 and term.kind != "rivals"
            local[columns][: term.local] = True
        waves = 2 * len(self.schema.frequencies)
        local[self.known.start :][: min(waves, 4)] = True
        local[self.known.start + waves : plain][:MOST_LOCAL_COVARIATES] = True
        local[self.averages.start] = own_memory
        masks = same_step, expected, confounders
        return Priors(mean, deviation, np.flatnonzero(local), hurdle, *masks)
