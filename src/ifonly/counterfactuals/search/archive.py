"""The few trials worth keeping out of the thousands that a search makes."""

import moocore
import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.search.aims import Aim, Gauge
from ifonly.counterfactuals.search.candidates import Trials

_ROOMY_SAMPLES = 2**19  # thinning a smaller archive costs more than it saves


class Archive:
    """Keeps the plausible trials that reach the goal, and the smallest implausible one."""

    def __init__(self, progress: Gauge, aims: tuple[Aim, ...]) -> None:
        self._progress, self.aims = progress, aims
        self._batches: list[Trials] = []
        self._met: set[Aim] = set()
        self.implausible: Trials | None = None
        self.tried = 0

    def add(self, trials: Trials) -> None:
        self.tried += len(trials)
        reached = trials.lead > 0
        turned = self._progress(trials, Aim(confidence=self.aims[0].confidence)) >= 1
        odd = np.flatnonzero(~trials.plausible & turned)
        if len(odd):
            smallest = trials[[odd[trials.turning_size[odd].argmin()]]]
            if self.implausible is None or smallest.turning_size < self.implausible.turning_size:
                self.implausible = smallest
        if (reached & trials.plausible).any():
            self._batches.append(trials[reached & trials.plausible])
            if sum(batch.changes.size for batch in self._batches) > _ROOMY_SAMPLES:
                pool = Trials.joined(self._batches)
                ladders = [self.ladder(pool, aim) for aim in self.aims]
                ladders.append(np.array([self._progress(pool, self.aims[0]).argmax()]))
                kept = np.unique(np.concatenate([front(pool, tuning.KEPT_FRONT), *ladders]))
                self._batches = [pool[kept]]

    @property
    def sound(self) -> Trials | None:
        """The plausible trials that reach the goal, if there are any."""
        if len(self._batches) > 1:
            self._batches = [Trials.joined(self._batches)]
        return self._batches[0] if self._batches else None

    def meets(self, aim: Aim) -> bool:
        """Whether some plausible trial meets an aim."""
        if aim in self._met or any((self._progress(b, aim) >= 1).any() for b in self._batches):
            self._met.add(aim)
        return aim in self._met

    def ladder(self, trials: Trials, aim: Aim) -> np.ndarray:
        """The smallest trials that meet an aim, then the firmest of each larger size, in order.

        If the smallest prove too close to the boundary, the next rung is the next best thing.
        """
        progress = self._progress(trials, aim)
        met = np.flatnonzero(progress >= 1)
        sizes, first = np.unique(aim.size(trials)[met], return_index=True)
        smallest, rest = np.split(met[first], [tuning.KEPT_SMALLEST])
        if not len(rest):
            return smallest
        rungs = (np.log2(sizes[len(smallest) :] / sizes[0] - 1 + 1e-2) * 2).astype(int)
        order = np.lexsort((-progress[rest], rungs))
        return np.r_[smallest, rest[order][np.unique(rungs[order], return_index=True)[1]]]


def objectives(trials: Trials) -> np.ndarray:
    """The share changed, the distance and the lack of firmness of each, as (n, 3)."""
    firmness = np.where(np.isnan(trials.confidence), trials.lead, trials.confidence)
    return np.c_[trials.changed, trials.distance, -firmness]


def front(trials: Trials, most: int) -> np.ndarray:
    """Positions of up to `most` trials that no other beats at once on share, distance, firmness."""
    if not len(trials):
        return np.zeros(0, int)
    merits = objectives(trials)
    best = np.flatnonzero(moocore.is_nondominated(merits))
    if len(best) <= most:
        return best
    # Spread them: each next one is the farthest from those already chosen.
    points = merits[best].argsort(0).argsort(0)
    apart = np.abs(points[:, None] - points).sum(2)
    chosen = [int(trials.size[best].argmin())]
    gaps = apart[chosen[0]]
    while len(chosen) < most:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, apart[chosen[-1]])
    return best[chosen]
