"""Is an edited window one that the sensors could have recorded?

Four checks each give a window a strangeness. Their limits come from real windows, each compared
only with windows that it does not overlap. An edit is plausible when no place that it touches is
stranger than the limit, or than that place already was.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct
from scipy.sparse import csr_array

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.neighbours import NeighbourCache, NeighbourIndex

CHECKS = ("seams", "shapes", "agreement", "course")
_CALIBRATION_WINDOWS = 256
_CALIBRATION_SAMPLES = 2**21
_ROUNDING = 1.0002  # float32 distances differ this much from one batch to the next
_INDEXED, _POOL = 4096, 16384
_COURSE_TERMS = 6


class Plausibility:
    """The checks, calibrated on standardised real windows (n, channels, time).

    seams: the largest step or kink from one sample to the next.
    shapes: the distance from a short stretch to the nearest real stretch of its channel.
    agreement: how far a sample is from what the other channels imply at that moment.
    course: the distance from the slow course of all channels together to the nearest real one.
    """

    def __init__(self, real: np.ndarray, groups: np.ndarray, channels: np.ndarray) -> None:
        rng = np.random.default_rng(0)
        usable = np.flatnonzero(groups >= 0)
        if len(np.unique(groups[usable])) < 2:
            usable = groups = np.arange(len(real))
        usable = rng.permutation(usable)
        self.channels, length = channels, real.shape[2]
        self.stretch = min(length, int(np.clip(round(length**0.5), 8, 32)))
        self.starts = np.unique(
            np.r_[0 : length - self.stretch : max(1, self.stretch // 4), length - self.stretch]
        )
        steps = (self.starts[:, None] + np.arange(self.stretch)).ravel()
        edges = np.arange(len(self.starts) + 1) * self.stretch
        self._covers = csr_array((np.ones(len(steps), np.float32), steps, edges))
        self._cosines = dct(np.eye(length, _COURSE_TERMS).T, type=3, norm="ortho").T
        self._cosines = (self._cosines / length**0.5).astype(np.float32)

        rows = rng.choice(usable, _POOL)
        places = rng.integers(length - self.stretch + 1, size=_POOL)
        rows, places = rng.permutation(np.unique(np.c_[rows, places], axis=0)).T
        stretches = sliding_window_view(real, self.stretch, axis=2)
        self._shapes = [
            NeighbourIndex.covering(stretches[rows, channel, places], groups[rows], _INDEXED)
            for channel in channels
        ]
        courses = [
            self._course(real[part][:, channels]) for part in np.array_split(usable[:_POOL], 32)
        ]
        self._courses = NeighbourIndex.covering(
            np.concatenate(courses), groups[usable[:_POOL]], _INDEXED
        )
        moments = real[rows, :, places + rng.integers(self.stretch, size=len(rows))][:, channels]
        self._implied = _unexplained(moments)
        self._range = moments.min(0)[:, None] - 0.5, moments.max(0)[:, None] + 0.5

        count = int(np.clip(_CALIBRATION_SAMPLES // real[0].size, 40, _CALIBRATION_WINDOWS))
        held_out = usable[:count]
        peaks = self._peaks(real[held_out][:, channels], groups[held_out])
        noise = tuning.SENSOR_NOISE
        floors = (1e-5, noise * self.stretch**0.5, noise, noise)
        # Each channel is measured in its own usual peak.
        self._usual = [
            np.maximum(np.quantile(peak, tuning.USUAL_QUANTILE, axis=0), floor)
            for peak, floor in zip(peaks, floors, strict=True)
        ]
        self.real = self._combine(peaks)
        self._limits = self._levels(peaks, tuning.REAL_SHARE)
        # Few windows may overstate a quantile, so the margin starts from a lower bound of it.
        share = tuning.COMFORTABLE_SHARE
        share -= 1.645 * (share * (1 - share) / len(held_out)) ** 0.5
        self._comfortable = [tuning.MARGIN * level for level in self._levels(peaks, share)]

    def _levels(self, peaks: list[np.ndarray], share: float) -> list[np.ndarray]:
        """Per check and channel, a strangeness that about `share` of real windows stay within."""
        jointly = np.quantile(self.real, share, axis=0)
        # Taken jointly only, a channel with long tails would get limits that it never reached.
        alone = (np.quantile(peak, 1 - (1 - share) / 3, axis=0) for peak in peaks)
        return [
            np.maximum(np.minimum(joint * usual, own), usual)[:, None]
            for joint, usual, own in zip(jointly, self._usual, alone, strict=True)
        ]

    def rank(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of real windows that are less strange: overall (n,) and by check (n, 4)."""
        strangeness = self._combine(self._peaks(windows[:, self.channels]))
        by_check, of_real = ((self.real < s[:, None]).mean(1) for s in (strangeness, self.real))
        return (of_real.max(1) < by_check.max(1)[:, None]).mean(1), by_check

    def allowance(self, window: np.ndarray) -> list["Allowance"]:
        """For each check, how strange each place of an edit of `window` may be."""
        own = window[None, self.channels]
        stretches = self._stretches(own)[0]
        shapes = [
            index.distances(part) for index, part in zip(self._shapes, stretches, strict=True)
        ]
        course = self._courses.distances(self._course(own))[:, None]
        places = (_seams(own)[0], np.array(shapes), self._disagreement(own)[0], course)
        caches: tuple[list[NeighbourCache], ...] = (
            [],
            list(map(NeighbourCache, self._shapes)),
            [],
            [NeighbourCache(self._courses, self._course(own))],
        )
        allowances = []
        for check, place in enumerate(places):
            place = place * _ROUNDING
            slack = tuning.COURSE_SLACK if CHECKS[check] == "course" else 1
            limit = np.maximum(self._limits[check], place * slack)
            parts = np.broadcast_arrays(place, self._comfortable[check], limit)
            recorded, comfortable, limit = (part.astype(np.float32) for part in parts)
            allowances.append(Allowance(recorded, comfortable, limit, caches[check]))
        return allowances

    def strain(
        self, window: np.ndarray, changes: np.ndarray, allowed: list["Allowance"]
    ) -> np.ndarray:
        """For each edit and check: 0 within the margin, rising to 1 at the limit and on beyond it.

        An edit that fails one check is spared the costlier ones.
        """
        if len(self.channels) < len(window):
            window, changes = window[self.channels], changes[:, self.channels]
        windows, strain = window + changes, np.zeros((len(changes), len(CHECKS)))
        seams, shapes, agreement, course = allowed
        strain[:, 0] = seams.strain_everywhere(_seams(windows))
        strain[:, 2] = agreement.strain_everywhere(self._disagreement(windows) * (changes != 0))

        rows = np.flatnonzero(strain.max(1, initial=0) <= 1)
        moved = np.linalg.norm(self._course(changes[rows]), axis=1)
        only = np.zeros(len(rows), int)
        found, amounts = course.strain_near(self._course(windows[rows]), only, only, moved)
        strain[rows[found], 3] = amounts

        energy = self._covers @ np.square(changes).reshape(-1, changes.shape[2]).T
        energy = energy.reshape(len(self.starts), *changes.shape[:2]).transpose(2, 1, 0)
        channels, rows, places = np.nonzero((energy > 0) & (strain.max(1, initial=0) <= 1)[:, None])
        stretches = sliding_window_view(windows, self.stretch, axis=2)
        queries = stretches[rows, channels, self.starts[places]]
        moved = np.sqrt(energy[channels, rows, places])
        found, amounts = shapes.strain_near(queries, channels, places, moved)
        np.maximum.at(strain[:, 1], rows[found], amounts)
        return strain

    def handicap(self, strain: np.ndarray) -> np.ndarray:
        """How many times smaller an edit near the limits must be to be preferred.

        The course of one channel adds little to its shapes; that of many is easily misjudged.
        """
        weights = [tuning.STRAIN_POWER] * 3 + [
            min(len(self.channels) / 2, tuning.MOST_COURSE_POWER)
        ]
        factors = 1 + tuning.STRAIN_STEP * (strain > 0) + strain.clip(max=1)
        return np.prod(factors**weights, axis=1)

    def _peaks(self, windows: np.ndarray, groups: np.ndarray | None = None) -> list[np.ndarray]:
        stretches = self._stretches(windows)
        shapes = [index.farthest(stretches[:, i], groups) for i, index in enumerate(self._shapes)]
        return [
            _seams(windows).max(2),
            np.stack(shapes, axis=1),
            self._disagreement(windows).max(2),
            self._courses.distances(self._course(windows), groups)[:, None],
        ]

    def _combine(self, peaks: list[np.ndarray]) -> np.ndarray:
        return np.stack(
            [(p / usual).max(1) for p, usual in zip(peaks, self._usual, strict=True)], 1
        )

    def _stretches(self, windows: np.ndarray) -> np.ndarray:
        return sliding_window_view(windows, self.stretch, axis=2)[:, :, self.starts]

    def _course(self, windows: np.ndarray) -> np.ndarray:
        terms = windows.reshape(-1, windows.shape[2]) @ self._cosines
        return terms.reshape(len(windows), windows.shape[1] * _COURSE_TERMS)

    def _disagreement(self, windows: np.ndarray) -> np.ndarray:
        # One wild channel must not put all the others in the wrong; `shapes` sees to the wild one.
        return np.abs(self._implied @ windows.clip(*self._range))


@dataclass(frozen=True)
class Allowance:
    """One check's strangeness by channel and place: as recorded, within the margin, and at most."""

    recorded: np.ndarray
    comfortable: np.ndarray
    limit: np.ndarray
    caches: list[NeighbourCache]  # by channel, for a check that measures distances

    def strain_everywhere(self, strangeness: np.ndarray) -> np.ndarray:
        easy = np.maximum(self.comfortable, self.recorded)
        strangeness -= easy
        strangeness /= np.maximum(self.limit - easy, 1e-9)
        return strangeness.reshape(-1, easy.size).max(1, initial=0)

    def strain_near(
        self, queries: np.ndarray, channels: np.ndarray, places: np.ndarray, moved: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which queries, sorted by channel, are strained and how much.

        What was strange already must head back towards normal.
        """
        where = channels, places
        easy = np.maximum(self.comfortable[where], self.recorded[where] - tuning.HOMEWARD * moved)
        distances = np.zeros_like(easy)
        limit = float(self.limit.max())
        edges = np.searchsorted(channels, np.arange(len(self.caches) + 1)).tolist()
        for cache, start, stop in zip(self.caches, edges, edges[1:], strict=False):
            if start < stop:
                distances[start:stop] = cache.bounds(queries[start:stop], easy[start:stop], limit)
        found = np.flatnonzero(distances > easy)
        room = np.maximum(self.limit[where] - easy, 1e-9)
        return found, ((distances - easy) / room)[found]


def _seams(windows: np.ndarray) -> np.ndarray:
    """Steps and kinks as (n, 2 * channels, time)."""
    count, channels, length = windows.shape
    seams = np.zeros((count, 2, channels, length), np.float32)
    np.subtract(windows[..., 1:], windows[..., :-1], out=seams[:, 0, :, 1:])
    np.subtract(seams[:, 0, :, 2:], seams[:, 0, :, 1:-1], out=seams[:, 1, :, 2:])
    return np.abs(seams, out=seams).reshape(count, 2 * channels, length)


def _unexplained(moments: np.ndarray) -> np.ndarray:
    """The matrix that leaves, of each channel, what a regression on the others does not explain."""
    moments = moments.astype(float)
    ridge = 1e-4 * np.eye(moments.shape[1])
    precision = np.linalg.inv(moments.T @ moments / len(moments) + ridge)
    return (precision / np.diag(precision)[:, None]).astype(np.float32)
