"""Does an edited window resemble the real windows on target, whatever the model says of it?

A model can be sure for a reason that no other observer shares, and a search finds just such
reasons. So an edit must also convince the reference, seen in three plain views: its levels, its
swings and its peaks. In each view, a linear rule tells the target from each other verdict. And the
edit must undo most of what put the window outside the target's range, which needs no other verdict.
"""

from dataclasses import dataclass

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.trait_kernels import joint_swings, traits_of

_PARTS, _LAGS, _MOST_PAIRED = 4, (1, 2, 4, 8), 16
_MOST_WINDOWS, _MOST_SAMPLES = 300, 2**21  # of each verdict
_FEWEST_WINDOWS = 4
_MOST_RIVALS = 8


class Traits:
    """Describes standard windows as (n, traits). `views` has a mask for each kind of trait.

    The outline is each channel's level, spread and extremes in each quarter; the texture is those
    of the whole window, with its rises and falls; and the third is how channels vary together.
    """

    def __init__(self, real: np.ndarray) -> None:
        channels, length = real.shape[1:]
        parts = int(np.clip(length // 4, length > 1, _PARTS))
        self._edges = np.linspace(0, length, 2 * parts + 1).astype(np.uint64)
        lags = [lag for lag in _LAGS if lag <= max(1, length // 4) < length]
        self._lags = np.array(lags, np.uint64)
        self._axes = None
        if channels > _MOST_PAIRED:  # then the main ways in which they move stand in for them
            moments = real[:: len(real) // 256 + 1].swapaxes(0, 1).reshape(channels, -1)
            self._axes = np.linalg.eigh(moments @ moments.T)[1][:, -_MOST_PAIRED:].T
        self._pairs = np.triu_indices(min(channels, _MOST_PAIRED), int(channels == 1))
        kinds = np.tile(np.arange(2).repeat([5 * parts, 4 + 3 * len(lags)]), channels)
        self.views = np.r_[kinds, np.full(len(self._pairs[0]), 2)] == np.arange(3)[:, None]

    def __call__(self, changes: np.ndarray, base: np.ndarray | None = None) -> np.ndarray:
        base = np.zeros(changes.shape[1:], np.float32) if base is None else base
        base, changes = (np.ascontiguousarray(part, np.float32) for part in (base, changes))
        traits = np.empty((len(changes), self.views.shape[1]), np.float32)
        traits_of(base, changes, self._edges, self._lags, traits)
        if pairs := len(self._pairs[0]):
            signals = base + changes if self._axes is None else self._axes @ (base + changes)
            joint_swings(signals, traits[:, -pairs:])
        return traits


class Resemblance:
    """What the real windows on target have in common, learnt once for a goal.

    `verdicts` numbers the groups of the other windows, and is negative for those on target.
    """

    def __init__(self, standard: np.ndarray, verdicts: np.ndarray) -> None:
        self.traits = Traits(standard)
        most = int(np.clip(_MOST_SAMPLES // standard[0].size, 32, _MOST_WINDOWS))

        def described(members: np.ndarray) -> np.ndarray:
            rows = np.flatnonzero(members)
            spread = np.unique(np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int))
            return self.traits(standard[rows[spread]])

        own = described(verdicts < 0)
        groups, counts = np.unique(verdicts[verdicts >= 0], return_counts=True)
        rivals = [
            (described(verdicts == g), n)
            for g, n in zip(groups, counts, strict=True)
            if n >= _FEWEST_WINDOWS
        ]
        rivals.sort(key=lambda rival: np.square(rival[0].mean(0) - own.mean(0)).sum())
        rules = []
        views = [self.traits.views.any(0), *self.traits.views]
        for rival, n in rivals[:_MOST_RIVALS] if len(own) >= _FEWEST_WINDOWS else []:
            rules += filter(
                None, (_rule(own, rival, view, n / (verdicts < 0).sum()) for view in views)
            )
        self._weights = np.array([r.weights for r in rules], np.float32).reshape(-1, own.shape[1]).T
        self._bars = np.array([rule.bar for rule in rules])

        self._centre, spread = own.mean(0), np.maximum(own.std(0), tuning.SENSOR_NOISE)
        self._reach = np.maximum(np.abs(own - self._centre).max(0), tuning.USUAL_SPREADS * spread)
        self._per_reach = 1 / self._reach

    def margins(self, window: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """For edits of one window, (n, tests): 0 at a rule's bar; last, minus the excess."""
        traits = self.traits(changes, window)
        by_rule = traits @ self._weights - self._bars
        traits -= self._centre
        outside = np.abs(traits, out=traits)
        outside *= self._per_reach
        outside -= 1
        np.maximum(outside, 0, out=outside)
        return np.c_[by_rule, -np.sqrt(np.einsum("nf,nf->n", outside, outside))]


class Homecoming:
    """How far the edits of one window have come in each test: 1 or more where they pass it."""

    def __init__(self, resemblance: Resemblance, window: np.ndarray) -> None:
        self._resemblance, self._window = resemblance, window
        start = resemblance.margins(window, np.zeros_like(window)[None])[0]
        self._bars = np.zeros_like(start)
        self._bars[-1] = min(tuning.EXCESS_LEFT * start[-1], -tuning.SLIGHT_EXCESS)
        self._way = np.maximum(self._bars - start, tuning.SHORTEST_WAY)

    def __call__(self, changes: np.ndarray) -> np.ndarray:
        return 1 + (self._resemblance.margins(self._window, changes) - self._bars) / self._way


@dataclass(frozen=True)
class _Rule:
    """A score that is 1 higher for the target's median than the rival's, and the least to reach."""

    weights: np.ndarray
    bar: float


def _rule(own: np.ndarray, rival: np.ndarray, view: np.ndarray, odds: float) -> _Rule | None:
    """A ridge regression, or None where this view cannot tell the two apart.

    It leaves out traits that differ by chance, so that they draw no edit, and is shrunk so hard
    that all the others count, so that no edit can pass by overdoing a few.
    """
    first, second = own[:, view].astype(float), rival[:, view].astype(float)
    both = np.concatenate([first, second])
    chance = first.var(0) / len(first) + second.var(0) / len(second)
    gap = np.square(first.mean(0) - second.mean(0))
    trust = (1 - tuning.TELLING**2 * chance / np.maximum(gap, 1e-12)).clip(min=0)
    gains = np.sqrt(trust) / np.maximum(both.std(0), tuning.SENSOR_NOISE)
    if not gains.any():
        return None
    centre, is_own = both.mean(0), np.arange(len(both)) < len(first)
    design, wanted = ((both - centre) * gains)[:, gains > 0], is_own - is_own.mean()
    values, vectors = _principal(design)
    kept = values / (values + tuning.SHRINKAGE * len(both))
    along = vectors.T @ wanted
    leverage = np.square(vectors) @ kept
    held_out = (vectors @ (kept * along) - leverage * wanted) / (1 - leverage)
    low, middle = np.quantile(held_out[is_own], [0.1 * min(odds, 1), 0.5])
    their_middle, their_high = np.quantile(held_out[~is_own], [0.5, 1 - 0.1 / max(odds, 1)])
    if middle <= their_high:
        return None
    bar = their_high + tuning.DEPTH * (low - their_high)
    if low < their_high:
        bar = their_high + tuning.OVERLAP * (low - their_high)
    if not view.all():
        if low < their_high:
            return None
        bar = min(
            np.quantile(held_out[is_own], 0.01), their_high + tuning.VIEW_DEPTH * (low - their_high)
        )
    weights = np.zeros(len(view))
    dual = vectors @ (along * kept / values)
    weights[np.flatnonzero(view)[gains > 0]] = design.T @ dual * gains[gains > 0]
    unit = middle - their_middle
    return _Rule(weights / unit, (bar + weights[view] @ centre) / unit)


def _principal(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values and left vectors, from the smaller of the two Gram matrices."""
    wide = design.shape[1] > design.shape[0]
    values, vectors = np.linalg.eigh(design @ design.T if wide else design.T @ design)
    values, vectors = values[real := values > 1e-9 * values[-1]], vectors[:, real]
    return values, vectors if wide else design @ vectors / np.sqrt(values)
