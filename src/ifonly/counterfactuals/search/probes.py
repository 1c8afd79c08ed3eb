"""Asks the model again about finalists: as delivered, nudged back, rounded and with noise."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.search.aims import Aim
from ifonly.counterfactuals.search.candidates import Drafts, Trials
from ifonly.counterfactuals.search.problem import Problem

PROBES = 3  # as it is, nudged back, and rounded
_DRAWS = 4  # of noise, in pairs of opposite sign
_REAL, _LOUDNESS = 2, np.array([2, 1, 0.5])


class Probes:
    """Spends the rows that are left on telling which edits hold."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._kept = min(len(problem.bundles), (problem.budget - problem.rows) // 5)

    @property
    def rows(self) -> int:
        """Those that may be spent. A few are kept to weigh the answer's channels."""
        return max(0, self._problem.budget - self._problem.rows - self._kept)

    def again(self, drafts: Drafts) -> tuple[Trials, Trials]:
        """The first drafts with fresh answers, and with the weakest answer over the probes."""
        problem, drafts = self._problem, drafts[: self.rows // PROBES]
        exact, resolution = drafts.windows.astype(float), problem.scale * tuning.NUDGE
        nudged = exact - (exact - problem.raw).clip(-resolution, resolution)
        step = 10.0 ** np.floor(np.log10(2 * resolution))
        rounded = np.where(problem.reference.fixed[:, None], exact, np.rint(exact / step) * step)
        # A sample on the sensor's own grid comes through an export as it is.
        probes = np.concatenate([exact, np.where(problem.gridded[:, None], exact, nudged), rounded])
        probed = problem.grade(
            replace(drafts[np.tile(np.arange(len(drafts)), PROBES)], windows=probes)
        )
        trials = replace(probed[: len(drafts)], windows=drafts.windows)
        lead, confidence = (
            part.reshape(PROBES, -1).min(0) for part in (probed.lead, probed.confidence)
        )
        return trials, replace(trials, lead=lead, confidence=confidence)

    def holding(self, trials: Trials, weakest: Trials, aim: Aim) -> np.ndarray:
        """The positions of those that meet an aim, smallest first."""
        met = weakest.lead > 0
        if aim.confidence is not None:
            met &= weakest.confidence >= aim.confidence
        if aim.clear:
            met &= self._problem.progress(trials, aim) >= 1
        elif (safe := met & (trials.lead >= self._problem.region.safe_lead)).any():
            met = safe
        places = np.flatnonzero(met)[np.argsort(aim.size(trials)[met], kind="stable")]
        if not aim.clear or aim.slack or not len(places):
            return places
        if (noise := self._noise) is None:
            return places[:0]
        places = places[: self.rows // _DRAWS]
        return places[self._survive(trials.windows[places], noise)]

    @cached_property
    def _noise(self) -> np.ndarray | None:
        """Draws of the sensors' noise, in raw units; None if the budget has no room for the test.

        It comes on top of the noise that a window has, which may itself upset the model. So it is
        at most half as loud as what real windows bear, of those that are only just ordinary.
        """
        problem = self._problem
        if self.rows < _DRAWS * (_REAL * len(_LOUDNESS) + 1):
            return None
        draws = np.random.default_rng(0).standard_normal((_DRAWS // 2, *problem.raw.shape))
        draws = np.r_[draws, -draws] * problem.scale * problem.noise[:, None]
        surplus = problem.donor_leads - problem.region.usual_lead
        barely = np.argsort(np.where(surplus < 0, np.inf, surplus), kind="stable")[:_REAL]
        real = problem.as_recorded(problem.donors[barely])
        levels = np.concatenate([loudness * draws for loudness in _LOUDNESS])
        leads = problem.leads((real[:, None] + levels).reshape(-1, *problem.raw.shape))
        borne = (leads > 0).reshape(len(real), len(_LOUDNESS), _DRAWS).all((0, 2))
        return draws * _LOUDNESS[borne].max(initial=0) / 2

    def _survive(self, windows: np.ndarray, noise: np.ndarray) -> np.ndarray:
        if not len(windows) or not noise.any():
            return np.ones(len(windows), bool)
        noisy = (windows[:, None] + noise).reshape(-1, *windows.shape[1:])
        return self._problem.leads(noisy).reshape(-1, _DRAWS).min(1) > 0
