"""Is an edited window one that the sensors could have recorded?

Four checks each give a window a strangeness. Their limits come from real windows, each compared
only with windows that it does not overlap. An edit is plausible when no place that it touches is
stranger than the limit, or than that place already was.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.neighbour_kernels import strain_of
from ifonly.counterfactuals.neighbours import NeighbourIndex, nearest

CHECKS = ("seams", "shapes", "agreement", "course")
FAULT_NAMES = (*CHECKS, "steady")  # the last needs no calibration, so `Problem` sees to it
_CALIBRATION_WINDOWS = 256
_CALIBRATION_SAMPLES = 2**21
_ROUNDING = 1.0002  # float32 distances differ this much from one batch to the next
_INDEXED, _POOL = 4096, 16384
_COURSE_TERMS = 6
_WHOLE = np.zeros(1, np.int64)  # the start of a course, which is one stretch
_AROUND = 32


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
        self._cosines = dct(np.eye(length, _COURSE_TERMS).T, type=3, norm="ortho").T
        self._cosines = (self._cosines / length**0.5).astype(np.float32)

        rows = rng.choice(usable, _POOL)
        places = rng.integers(length - self.stretch + 1, size=_POOL)
        rows, places = rng.permutation(np.unique(np.c_[rows, places], axis=0)).T
        stretches = sliding_window_view(real, self.stretch, axis=2)
        self._shapes = [
            NeighbourIndex(stretches[rows, channel, places], groups[rows], _INDEXED)
            for channel in channels
        ]
        courses = [
            self._course(real[part][:, channels]) for part in np.array_split(usable[:_POOL], 32)
        ]
        self._courses = NeighbourIndex(np.concatenate(courses), groups[usable[:_POOL]], _INDEXED)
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
        self._real_ranks = (self.real < self.real[:, None]).mean(1).max(1)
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
        by_check = (self.real < strangeness[:, None]).mean(1)
        return (self._real_ranks < by_check.max(1)[:, None]).mean(1), by_check

    def allowance(self, window: np.ndarray, ordinary: bool) -> list["Allowance"]:
        """For each check, how strange each place of an edit of `window` may be.

        An edit that is to be `ordinary` keeps a wider margin in its shapes.
        """
        own = window[None, self.channels]
        shapes = [
            index.distances(row, self.starts)
            for index, row in zip(self._shapes, own[0], strict=True)
        ]
        course = self._courses.distances(self._course(own)[0], _WHOLE)[None]
        places = (_seams(own)[0], np.array(shapes), self._disagreement(own)[0], course)
        allowances = []
        for check, place in enumerate(places):
            place = place * _ROUNDING
            slack = tuning.COURSE_SLACK if CHECKS[check] == "course" else 1
            limit = np.maximum(self._limits[check], place * slack)
            margin = tuning.CLEAR_SHAPE_MARGIN if ordinary and CHECKS[check] == "shapes" else 1
            levels = np.stack(
                np.broadcast_arrays(place, margin * self._comfortable[check], limit), 1
            )
            allowances.append(Allowance(levels.astype(np.float32)))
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

        by_channel = np.ascontiguousarray(changes.swapaxes(0, 1))
        failed = strain.max(1, initial=0) > 1
        strain[:, 1] = shapes.strain_near(self._shapes, window, by_channel, self.starts, failed)
        own, moves = self._course(window[None]), self._course(changes)[None]
        failed |= strain[:, 1] > 1
        strain[:, 3] = course.strain_near([self._courses], own, moves, _WHOLE, failed)
        return strain

    def course_handicap(
        self, window: np.ndarray, allowed: list["Allowance"], near: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A quick guess at the course's part in the handicap of edits that head for `near`."""
        recorded, comfortable, limit = allowed[3].levels.ravel()
        own = self._course(window[None, self.channels])[0]
        points = np.r_[self._course(near[:, self.channels]), self._courses.around(own, _AROUND)]

        def guess(changes: np.ndarray) -> np.ndarray:
            whole = len(self.channels) == len(window)
            moves = self._course(changes if whole else changes[:, self.channels])
            homeward = recorded - tuning.HOMEWARD * np.sqrt(np.einsum("ij,ij->i", moves, moves))
            easy, strain = np.maximum(comfortable, homeward), np.zeros((len(moves), len(CHECKS)))
            strain[:, 3] = (nearest(moves, points - own) - easy) / np.maximum(limit - easy, 1e-9)
            return self.handicap(strain.clip(min=0), True) * strain[:, 3].clip(1, 3)

        return guess

    def handicap(self, strain: np.ndarray, ordinary: bool) -> np.ndarray:
        """How many times smaller an edit near the limits must be to be preferred.

        The course of one channel adds little to its shapes; that of many is easily misjudged.
        An edit that is to be `ordinary` shuns the limits more.
        """
        course = min(len(self.channels) / 2, tuning.MOST_COURSE_POWER)
        weights, steps = [tuning.STRAIN_POWER] * 3 + [course], tuning.STRAIN_STEP * (strain > 0)
        if ordinary:
            weights[3], steps = tuning.MOST_COURSE_POWER, tuning.CLEAR_STRAIN_STEP * (strain > 0)
            steps[:, 1] += (tuning.CLEAR_SHAPE_STRAIN - 1) * np.minimum(strain[:, 1], 1)
            # Any edit strains a course that was odd already, if only a little.
            steps[:, 3] = np.minimum(steps[:, 3], strain[:, 3])
        factors = 1 + steps + np.minimum(strain, 1)
        return np.prod(factors**weights, axis=1)

    def _peaks(self, windows: np.ndarray, groups: np.ndarray | None = None) -> list[np.ndarray]:
        shapes = [
            index.farthest(windows[:, channel], self.starts, groups)
            for channel, index in enumerate(self._shapes)
        ]
        return [
            _seams(windows).max(2),
            np.stack(shapes, axis=1),
            self._disagreement(windows).max(2),
            self._courses.farthest(self._course(windows), _WHOLE, groups)[:, None],
        ]

    def _combine(self, peaks: list[np.ndarray]) -> np.ndarray:
        return np.stack(
            [(p / usual).max(1) for p, usual in zip(peaks, self._usual, strict=True)], 1
        )

    def _course(self, windows: np.ndarray) -> np.ndarray:
        terms = windows.reshape(-1, windows.shape[2]) @ self._cosines
        return terms.reshape(len(windows), windows.shape[1] * _COURSE_TERMS)

    def _disagreement(self, windows: np.ndarray) -> np.ndarray:
        # One wild channel must not put all the others in the wrong; `shapes` sees to the wild one.
        return np.abs(self._implied @ windows.clip(*self._range))


class Allowance:
    """One check's `levels`, (channels, 3, places): as recorded, within the margin, and at most."""

    def __init__(self, levels: np.ndarray) -> None:
        self.levels, self._easy = levels, levels[:, :2].max(1)
        self._room = np.maximum(levels[:, 2] - self._easy, 1e-9)
        self._served = np.full(self._easy.shape, -1)

    def strain_everywhere(self, strangeness: np.ndarray) -> np.ndarray:
        strangeness -= self._easy
        strangeness /= self._room
        return strangeness.reshape(-1, self._easy.size).max(1, initial=0)

    def strain_near(
        self,
        indices: list[NeighbourIndex],
        signals: np.ndarray,
        changes: np.ndarray,
        starts: np.ndarray,
        spared: np.ndarray,
    ) -> np.ndarray:
        """The strain of (channels, n, time) changes to `signals`, where the check is a distance.

        What was strange already must head back towards normal.
        """
        strain = 2.0 * spared
        parts = indices, np.ascontiguousarray(signals), changes, self.levels, self._served
        for index, signal, change, levels, served in zip(*parts, strict=True):
            strain_of(signal, change, starts, index.points, levels, tuning.HOMEWARD, served, strain)
        return strain * ~spared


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
