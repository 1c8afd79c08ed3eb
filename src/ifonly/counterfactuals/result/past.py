"""How the unit ran before the window, and when it last ran as an edit would have it."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from ifonly.counterfactuals.reference import Reference
from ifonly.data.clock import show_time
from ifonly.data.windows import Windows
from ifonly.numerics.spectra import oscillates

_MOST_POINTS, _FEWEST_POINTS = 100, 5
_CLOSE = 0.5  # of the edit's own length: how near the past must come to it
_AS_CLOSE = 1.1  # times the best match: a plateau is told by its end
_NOT_MACHINES = {"file", "id", "record", "series", "name", "tag", "serial", "number"}


@dataclass(frozen=True, eq=False)
class Past:
    """The unit's earlier readings, averaged in blocks and corrected to this window's regime."""

    unit_name: str
    times: np.ndarray  # (points,) the middle of each block
    levels: np.ndarray  # (channels, points) in the channels' own units
    block: int  # samples in each point
    correction: np.ndarray | None = None  # (channels, time) to add to a window of several regimes

    @property
    def subject(self) -> str:
        """Such as "the engine"."""
        name = self.unit_name.lower()
        return f"the {name if name.isalpha() and name not in _NOT_MACHINES else 'unit'}"

    def corrected(self, window: np.ndarray) -> np.ndarray:
        return window if self.correction is None else window + self.correction

    def closest(
        self,
        channels: list[int],
        levels: np.ndarray,
        shifts: np.ndarray,
        scales: np.ndarray,
        span: int,
    ) -> int | None:
        """The latest point at which `channels`, over `span` samples, stood at about `levels`.

        None unless that is far nearer to them than the recorded window, which is `shifts` away.
        """
        smooth = uniform_filter1d(self.levels[channels], max(3, span // self.block), mode="nearest")
        misses = (smooth - levels[:, None]) / scales[:, None]
        apart = np.linalg.norm(misses, axis=0) / np.linalg.norm(shifts / scales)
        point = int(np.flatnonzero(apart <= _AS_CLOSE * apart.min())[-1])
        named = np.abs(misses[:2, point]) < np.abs(shifts / scales)[:2]
        return point if apart[point] < _CLOSE and named.all() else None

    def when(self, point: int, time_name: str, time_unit: str) -> str:
        """Such as "cycle 150": no more exactly than a match of slow levels can tell."""
        time, reach = self.times[point], self.times[-1] - self.times[0]
        if self.times.dtype.kind == "M":
            days = reach >= np.timedelta64(14, "D")
            return show_time(time.astype("M8[D]" if days else "M8[m]"))
        if self.times.dtype.kind in "iu" and reach >= 50:
            time = np.clip(round(time / 5) * 5, self.times[0], self.times[-1])
        return f"{show_time(time)} {time_unit}" if time_unit else f"{time_name} {show_time(time)}"


def past_of(window: Windows, reference: Reference) -> Past | None:
    """From the rows that the window was picked from, or the reference if it goes further."""
    raw = window.values[0]
    if window.times is None or (~reference.fixed).sum() < 2:
        return None
    if window.sample_rate and any(map(oscillates, raw)):
        return None
    positions, earlier = _in_reference(window, reference), window.earlier
    if earlier and len(earlier) >= len(positions) and {*window.channels} <= {*earlier.channels}:
        standard = reference.standardise(earlier.with_channels(window.channels).values)
    else:
        earlier, standard = reference.windows[positions], reference.standard[positions]
    if not len(earlier) or earlier.times is None:
        return None
    times, first = np.unique(earlier.times, return_index=True)
    count = int(np.searchsorted(times, window.times[0, 0]))
    block = max(1, -(-count // _MOST_POINTS))
    if count // block < _FEWEST_POINTS:
        return None
    kept = np.arange(count % block, count).reshape(-1, block)
    readings = standard.swapaxes(0, 1).reshape(len(raw), -1)[:, first[kept]].mean(2, dtype=float)
    centres, scales = reference.regimes.centre_and_scale(raw)
    centre, scale = centres.mean(1, keepdims=True), scales.mean(1, keepdims=True)
    correction = None
    if np.ptp(centres[~reference.fixed], axis=1).any():
        correction = _rounded(centre + scale * reference.standardise(raw) - raw, scale)
    levels = _rounded(centre + scale * readings, scale)
    return Past(window.unit_name, times[kept[:, block // 2]], levels, block, correction)


def _in_reference(window: Windows, reference: Reference) -> np.ndarray:
    """Another file may use the same ids, so the unit must share readings with the window."""
    windows, none = reference.windows, np.zeros(0, int)
    starts, ends, times = windows.starts, windows.ends, window.times
    if starts is None or ends is None or times is None:
        return none
    if (ends.dtype.kind == "M") != (times.dtype.kind == "M"):
        return none
    shared = windows.of_unit(window) & (ends >= times[0, 0]) & (starts <= times[0, -1])
    if not shared.any():
        return none
    twin = int(shared.argmax())
    steps = np.asarray(windows[twin].times)[0]
    theirs, own = np.isin(steps, times[0]), np.isin(times[0], steps)
    readings = reference.standardise(window.values[0])[:, own]
    alike = (
        own.any()
        and theirs.sum() == own.sum()
        and np.allclose(reference.standard[twin][:, theirs], readings, atol=1e-3)
    )
    return windows.leading_to(window) if alike else none


def _rounded(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """To a few thousandths of each channel's spread, which keeps the stored form short."""
    per_unit = 10.0 ** (2 - np.floor(np.log10(scale)))
    return np.rint(values * per_unit) / per_unit
