"""A linear mixed model: weights that all series share, and how far each series departs from them.

The spread between series is estimated too. So series that respond alike are pooled, and one with
little history borrows from the rest.
"""

from dataclasses import dataclass, replace

import numpy as np

from ifonly.forecasting.responses.shared_luck import discounted
from ifonly.forecasting.responses.terms import NEVER

_SAMPLE = 1000  # series that suffice to estimate the spread


@dataclass(frozen=True)
class Evidence:
    """Each series' log-likelihood in its weights w, as `score @ w - w @ curvature @ w / 2`."""

    curvature: np.ndarray  # (series, weights, weights)
    score: np.ndarray  # (series, weights)
    static: np.ndarray  # (series, static)

    @classmethod
    def of(cls, slopes: np.ndarray, working: np.ndarray, static: np.ndarray) -> "Evidence":
        """Of `working` (series, steps) = `slopes` @ w + standard noise."""
        return cls(slopes.swapaxes(1, 2) @ slopes, (working[:, None] @ slopes)[:, 0], static)

    @classmethod
    def joined(cls, parts: list["Evidence"]) -> "Evidence":
        rows = [(part.curvature, part.score, part.static) for part in parts]
        return cls(*map(np.concatenate, zip(*rows, strict=True)))


@dataclass(frozen=True)
class Priors:
    """What is assumed of each weight. The masks run over all of them."""

    prior_mean: np.ndarray
    prior_deviation: np.ndarray
    local: np.ndarray  # positions of those that differ between series
    hurdle: np.ndarray  # the squared z-score below which a weight is dropped; 0 to keep it
    same_step: np.ndarray  # mask: the controls' effect on their own step
    expected: np.ndarray  # mask: what the control head expected of each control
    confounders: np.ndarray  # mask: those, and all else that is only there to be allowed for


@dataclass(frozen=True)
class MixedModel:
    """What all the series together say."""

    shared: np.ndarray
    doubt: np.ndarray  # covariance of `shared`
    spread: np.ndarray  # covariance of the local weights between series
    confounding: np.ndarray  # allowed for when the past is read, and no part of any effect
    kinship: np.ndarray  # (static, local): how static columns foretell a series' local weights
    usual_static: np.ndarray

    @classmethod
    def prior(cls, priors: Priors, static: int) -> "MixedModel":
        doubt, spread = np.diag(priors.prior_deviation**2), 0.05**2 * np.eye(len(priors.local))
        mean, kinship = priors.prior_mean, np.zeros((static, len(priors.local)))
        return cls(mean, doubt, spread, np.zeros_like(mean), kinship, np.zeros(static))

    def rearranged(
        self, before: Priors, priors: Priors, sources: np.ndarray, factors: np.ndarray
    ) -> "MixedModel":
        """For weights that are the present ones at `sources` times `factors`, or new at -1."""
        fresh = MixedModel.prior(priors, len(self.usual_static))
        stay = np.flatnonzero(np.isin(sources[priors.local], before.local))
        old, by = (
            np.searchsorted(before.local, sources[priors.local[stay]]),
            factors[priors.local[stay]],
        )
        fresh.spread[np.ix_(stay, stay)] = self.spread[np.ix_(old, old)] * np.outer(by, by)
        fresh.kinship[:, stay] = self.kinship[:, old] * by
        return replace(fresh, shared=self.shared[sources] * factors, usual_static=self.usual_static)

    def by_kinship(self, static: np.ndarray, priors: Priors) -> np.ndarray:
        """How series with these static columns tend to depart from the shared weights."""
        departures = np.zeros((len(static), len(self.shared)))
        departures[:, priors.local] = (static - self.usual_static) @ self.kinship
        return departures

    def individual(self, evidence: Evidence, priors: Priors) -> np.ndarray:
        """Each series' own weights, as (series, weights)."""
        weights = self.shared + self.by_kinship(evidence.static, priors)
        pull = evidence.score - _times(evidence.curvature, weights + self.confounding)
        weights[:, priors.local] += _times(self.own_doubt(evidence, priors), pull[:, priors.local])
        return weights

    def own_doubt(self, evidence: Evidence, priors: Priors) -> np.ndarray:
        """The covariance of each series' local weights, given the shared ones."""
        own = evidence.curvature[:, priors.local[:, None], priors.local]
        return np.linalg.inv(np.linalg.inv(self.spread) + own)

    def beyond_local(self, slopes: np.ndarray, evidence: Evidence, priors: Priors) -> np.ndarray:
        """What is left of `slopes` to inform the shared weights, once each series has its own."""
        taken = self.own_doubt(evidence, priors) @ evidence.curvature[:, priors.local]
        return slopes - slopes[..., priors.local] @ taken

    def update(self, evidence: Evidence, priors: Priors, excess: np.ndarray | None) -> "MixedModel":
        """The shared weights given the spread, then the spread given them."""
        return self.recentred(evidence, priors, excess)._with_likeliest_spread(evidence, priors)

    def recentred(
        self, evidence: Evidence, priors: Priors, excess: np.ndarray | None = None
    ) -> "MixedModel":
        """With new shared weights. `excess` is what shared luck adds to the score's covariance."""
        link = evidence.curvature[:, priors.local]
        taken = (self.own_doubt(evidence, priors) @ link).reshape(-1, link.shape[-1])
        curvature = evidence.curvature.sum(0) - link.reshape(taken.shape).T @ taken
        scores = evidence.score - _times(
            evidence.curvature, self.by_kinship(evidence.static, priors)
        )
        score = scores.sum(0) - scores[:, priors.local].ravel() @ taken
        curvature, score = discounted(curvature, score - curvature @ self.shared, excess)
        score = score + curvature @ self.shared
        # With the expected controls in the regression, only the controls' surprises inform the
        # same-step effect. Whatever the other columns can say of them is left to those columns.
        rest = ~priors.same_step & ~priors.expected & (priors.hurdle < NEVER)
        turn = np.eye(len(score))
        ridge = curvature + np.diag(priors.prior_deviation**-2)
        turn[np.ix_(rest, priors.expected)] = -np.linalg.solve(
            ridge[np.ix_(rest, rest)], curvature[np.ix_(rest, priors.expected)]
        )
        mean, doubt = _sparse_posterior(turn.T @ curvature @ turn, turn.T @ score, priors)
        shared = np.where(priors.confounders, 0, mean)
        return replace(self, shared=shared, doubt=doubt, confounding=turn @ mean - shared)

    def _with_likeliest_spread(self, evidence: Evidence, priors: Priors) -> "MixedModel":
        some, local = slice(None, None, 1 + len(evidence.score) // _SAMPLE), priors.local
        curvature, static = evidence.curvature[some][:, local], evidence.static[some]
        pull = evidence.score[some][:, local] - curvature @ (self.shared + self.confounding)
        own, spread, kinship = curvature[..., local], self.spread, self.kinship
        usual = static.mean(0)
        static = static - usual
        regress = np.linalg.solve(static.T @ static + np.eye(len(usual)), static.T)
        left_out = 1 - (static * regress.T).sum(1, keepdims=True)  # or kinship would flatter itself
        for _ in range(25):  # expectation-maximisation, with one imagined series to keep it open
            doubt, kin = np.linalg.inv(np.linalg.inv(spread) + own), static @ kinship
            departures = kin + _times(doubt, pull - _times(own, kin))
            kinship = regress @ departures
            rest = (departures - static @ kinship) / left_out
            spread = (rest.T @ rest + doubt.sum(0) + 0.01**2 * np.eye(len(local))) / (len(own) + 1)
        return replace(self, spread=spread, kinship=kinship, usual_static=usual)


def _sparse_posterior(
    curvature: np.ndarray, score: np.ndarray, priors: Priors
) -> tuple[np.ndarray, np.ndarray]:
    """Mean and covariance, with MacKay's relevance updates on the weights that have a hurdle."""
    widest = variance = priors.prior_deviation**2
    for _ in range(40):
        doubt = np.linalg.inv(curvature + np.diag(1 / variance))
        mean = doubt @ (score + priors.prior_mean / variance)
        determined = np.maximum(1 - np.diag(doubt) / variance, 1e-9)
        wanted = np.clip(mean**2 / determined / np.maximum(priors.hurdle, 1), 1e-10, widest)
        variance = np.where(priors.hurdle > 0, np.sqrt(variance * wanted), variance)
    # A dropped weight is small, not known to be zero.
    unsure = np.maximum(variance, (0.1 * np.abs(mean[priors.same_step]).max()) ** 2)
    doubt = np.linalg.inv(curvature + np.diag(1 / unsure))
    if (barred := priors.hurdle == NEVER).any():
        # The expected squared error also holds how far these weights would have moved the mean.
        free = np.where(barred, unsure, variance)
        shift = np.linalg.solve(curvature + np.diag(1 / free), score + priors.prior_mean / free)
        doubt += np.outer(shift - mean, shift - mean)
    return mean, doubt


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]
