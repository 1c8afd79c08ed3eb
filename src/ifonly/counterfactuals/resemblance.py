"""Does an edited window resemble the real windows on target, whatever the model says of it?

A model can be sure for a reason that no other observer shares, and a search finds just such
reasons. So an edit must also convince the reference. A linear rule on plain traits tells the target
from each other verdict, and so does one on each kind of trait alone, where that is enough. And the
edit must undo much of what put the window outside the target's range, which needs no other verdict.
"""

from typing import NamedTuple

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.trait_kernels import joint_swings, margins_of, traits_of

_PARTS, _LAGS, _MOST_PAIRED = 4, (1, 2, 4, 8), 16
_MOST_WINDOWS, _MOST_SAMPLES = 300, 2**20  # of each verdict
_FEWEST_WINDOWS = 4
_MOST_RIVALS = 8
_LEVEL, _SPREAD, _TEXTURE, _JOINT = range(4)


class Traits:
    """Describes standard windows as (n, traits). `views` has a mask for each kind of trait.

    The kinds are each channel's level over time; that with its spread and extremes in each
    quarter; its texture over the whole window; and how the channels vary together.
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
        self._pairs = (paired := min(channels, _MOST_PAIRED)) * (paired + 1) // 2 * (channels > 1)
        own = ([_LEVEL] * 2 + [_SPREAD] * 3) * parts + [_TEXTURE] * (4 + 3 * len(lags))
        kinds = np.array(own * channels + [_JOINT] * self._pairs)
        self.views = [kinds == _LEVEL, kinds <= _SPREAD, kinds == _TEXTURE, kinds == _JOINT]

    def __call__(self, changes: np.ndarray, base: np.ndarray | None = None) -> np.ndarray:
        base = np.zeros(changes.shape[1:], np.float32) if base is None else base
        base, changes = (np.ascontiguousarray(part, np.float32) for part in (base, changes))
        traits = np.empty((len(changes), len(self.views[0])), np.float32)
        traits_of(base, changes, self._edges, self._lags, traits)
        if self._pairs:
            if self._axes is not None:
                base, changes = self._axes @ base, self._axes @ changes
            joint_swings(base, changes, traits[:, -self._pairs :])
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

        own, rules = described(verdicts < 0), []
        groups, counts = np.unique(verdicts[verdicts >= 0], return_counts=True)
        rivals = [
            (described(verdicts == group), count / np.count_nonzero(verdicts < 0))
            for group, count in zip(groups, counts, strict=True)
            if min(count, len(own)) >= _FEWEST_WINDOWS
        ]
        rivals.sort(key=lambda rival: np.square(rival[0].mean(0) - own.mean(0)).sum())
        for rival, odds in rivals[:_MOST_RIVALS]:
            for view in (np.ones(own.shape[1], bool), *self.traits.views):
                if view.any() and (rule := _rule(own, rival, view, odds)):
                    rules.append(rule)
        self._terms = np.array([(rule.weights, rule.caps) for rule in rules], np.float32)
        self._terms = self._terms.reshape(len(rules), 2, own.shape[1])
        self._bars = np.array([*(rule.bar for rule in rules), 0])

        centre, spread = own.mean(0), np.maximum(own.std(0), tuning.SENSOR_NOISE)
        reach = np.maximum(np.abs(own - centre).max(0), tuning.USUAL_SPREADS * spread)
        self._range = np.array([centre, 1 / reach], np.float32)

    def margins(self, window: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """For edits of one window, (n, tests): 0 at a rule's bar; last, minus the excess."""
        return margins_of(self.traits(changes, window), self._terms, self._range) - self._bars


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


class _Rule(NamedTuple):
    """A sum of weighted traits, each up to its cap, and the least that it must reach.

    It is 1 higher for the target's median than for the rival's.
    """

    weights: np.ndarray
    caps: np.ndarray
    bar: float
    gap: float  # between the two verdicts' windows, but for strays; negative where they overlap


def _rule(own: np.ndarray, rival: np.ndarray, view: np.ndarray, odds: float) -> _Rule | None:
    """A ridge regression, or None where this view cannot tell the two apart.

    No edit can pass by overdoing a few traits: it is shrunk as hard as still tells the two apart,
    and no trait counts beyond what is typical of the target. `odds` is rivals to own windows.
    """
    both = np.concatenate([own, rival]).astype(float)
    is_own, centre = np.arange(len(both)) < len(own), both.mean(0)
    gains = 1 / np.maximum(both.std(0), tuning.SENSOR_NOISE)
    design, wanted = ((both - centre) * gains)[:, view], is_own - is_own.mean()
    values, vectors = _principal(design)
    along, rules = vectors.T @ wanted, []
    for shrinkage in tuning.SHRINKAGES:
        kept = values / (values + shrinkage * len(both))
        weights, leverage = np.zeros(len(view)), np.square(vectors) @ kept
        weights[view] = design.T @ (vectors @ (along * kept / values)) * gains[view]
        caps = np.quantile(own * weights, tuning.CAP, axis=0)
        # Each window is scored as by a rule that had not seen it.
        scores = (vectors @ (kept * along) - leverage * wanted) / (1 - leverage) + weights @ centre
        scores -= (both * weights - caps).clip(min=0).sum(1)
        low, middle = np.quantile(scores[is_own], [tuning.STRAYS * min(odds, 1), 0.5])
        their_middle, high = np.quantile(scores[~is_own], [0.5, 1 - tuning.STRAYS / max(odds, 1)])
        if middle > high:
            border, unit = (low + high) / 2, middle - their_middle
            bar = border + tuning.DEPTH * (middle - border)
            rules.append(_Rule(weights / unit, caps / unit, bar / unit, (low - high) / unit))
            if low > high:
                return rules[-1]
    return max(rules, key=lambda rule: rule.gap) if rules and view.all() else None


def _principal(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values and left vectors, from the smaller of the two Gram matrices."""
    wide = design.shape[1] > design.shape[0]
    values, vectors = np.linalg.eigh(design @ design.T if wide else design.T @ design)
    values, vectors = values[real := values > 1e-9 * max(values[-1], 1)], vectors[:, real]
    return values, vectors if wide else design @ vectors / np.sqrt(values)
