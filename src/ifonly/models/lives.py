"""How long each unit has left, where some have failed and others still run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.regimes import Regimes
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.models.signature import as_numbers
from ifonly.numerics.thinning import thinned
from ifonly.text import counted

Marks = str | Iterable[Any] | None

_YES, _NO = {"1", "1.0", "true", "yes", "y"}, {"0", "0.0", "false", "no", "n"}
_RUNNING = {"running", "run", "active", "censored", "suspended", "alive", "in service"}
_FAILED = {"failed", "failure", "fail", "broken", "dead"}
_TOO_MANY_UNWORN = 0.25  # of the units, to take them all for failures unasked
_FOLDS = 5
_EARLY_WINDOWS, _EARLY_SAMPLES = 2000, 2**22


@dataclass(frozen=True)
class Lives:
    """For each window, the steps to its unit's last row, and whether the unit still ran there.

    A unit that still runs is censored: it has at least `steps` left, and nobody knows how many.
    """

    steps: np.ndarray
    running: np.ndarray
    note: str  # what was assumed, for a report
    column: str | None = None  # the channel that marked the units, which no model may read

    @classmethod
    def of(
        cls, windows: Windows, running: Marks = None, failed: Marks = None, skip: Sequence[str] = ()
    ) -> "Lives":
        """`running` or `failed` marks units: by their ids, "all", "none", or a column.

        A column is a channel, or "label" for the windows' labels. It is read at each unit's last
        window. With neither, all units failed, and it is refused if many show no wear in the
        channels other than `skip`.
        """
        steps, name = steps_to_last_row(windows), windows.unit_name
        unit, ids = pd.factorize(np.asarray(windows.unit_ids))
        last = pd.Series(steps).groupby(unit).idxmin().to_numpy()
        note = "Each unit is taken to fail on its last row."
        if running is not None and failed is not None:
            raise IfonlyError("Give either --running or --failed: the other units are the rest.")
        if running is None and failed is None:
            sensors = [channel for channel in windows.channels if channel not in skip]
            unworn = ids[_unworn(windows.with_channels(sensors), steps, unit, last)].tolist()
            found = f"{len(unworn):,} of {len(ids):,} ({name} {listing(unworn, 5)})"
            if len(unworn) >= np.clip(_TOO_MANY_UNWORN * len(ids), 3, len(ids)):
                raise IfonlyError(
                    f"Many records end with no sign of wear, so they may not end in failure: "
                    f"{found}. Mark the units that still run with --running, by their ids, a "
                    "column or 'all'. If each did fail on its last row, give --running none."
                )
            if unworn:
                note += f" No wear shows at the end of {found}: mark any that still --running."
            return cls(steps, np.zeros(len(steps), bool), note)
        marks = failed if running is None else running
        runs, column = _still_running(marks, running is not None, windows, ids.tolist(), last)
        if runs.any():
            note = (
                f"Of {counted(len(ids), 'unit')}, {runs.sum():,} still ran on the last row. Their "
                "latest windows are left out, as nobody knows what followed."
            )
        return cls(steps, runs[unit], note, column)

    def known(self, horizon: int) -> np.ndarray:
        """The windows for which it is known whether the unit lasts more than `horizon` steps."""
        return ~self.running | (self.steps >= horizon)

    def fails_within(self, horizon: int) -> np.ndarray:
        return ~self.running & (self.steps <= horizon)


def steps_to_last_row(windows: Windows) -> np.ndarray:
    """From each window's last sample to its unit's last."""
    lasts, units = windows.last_times, windows.unit_ids
    if windows.ends is None or lasts is None or units is None or len(pd.unique(units)) < 2:
        raise IfonlyError(
            "Time to failure needs a table of several units that each run until they fail. "
            "Name the column of their ids with --unit, or use --label."
        )
    return steps_until(windows, lasts)


def steps_until(windows: Windows, times: np.ndarray) -> np.ndarray:
    """From each window's last sample to a time of its own. Closed hours and days do not count."""
    ends: Any = windows.ends
    if (clock := windows.clock) and (clock.hours or clock.kind in ("workday", "month")):
        return np.round((clock.ticks(pd.Index(times)) - clock.ticks(pd.Index(ends))) / clock.step)
    step = as_numbers(ends - windows.starts).mean() / max(windows.length - 1, 1)
    return np.round(as_numbers(times - ends) / (step or 1))


def _still_running(
    marks: Any, marks_running: bool, windows: Windows, ids: list[Any], last: np.ndarray
) -> tuple[np.ndarray, str | None]:
    """For each unit, and the channel that told."""
    word = marks.casefold() if isinstance(marks, str) else None
    column = next((name for name in windows.channels if name.casefold() == word), None)
    if column is not None:
        cells = windows.last_values[last, windows.channels.index(column)]
        return _read(cells, marks_running), column
    if word == "label" and windows.labels is not None:
        return _read(windows.labels[last], marks_running), None
    marked = np.full(len(ids), word == "all")
    if word not in ("all", "none"):
        known = [str(one) for one in ids]
        for one in marks if isinstance(marks, Iterable) and word is None else [marks]:
            what = f"{windows.unit_name} or column to mark"
            marked[ids.index(one) if one in ids else match_name(str(one), known, what)] = True
    return marked == marks_running, None


def _read(cells: np.ndarray, yes_is_running: bool) -> np.ndarray:
    words = pd.Series(cells).astype(str).str.strip().str.casefold()
    if len(odd := words[~words.isin(_YES | _NO | _RUNNING | _FAILED)]):
        raise IfonlyError(
            f"The column that marks the units holds {listing(odd.unique(), 4)} on a last row. "
            "Write 1 and 0, yes and no, or running and failed."
        )
    return words.isin(_RUNNING | (_YES if yes_is_running else _NO)).to_numpy()


def _unworn(windows: Windows, steps: np.ndarray, unit: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The units whose last window would pass for one from the first third of a record."""
    if len(windows.channels) == len(windows.settings):
        return np.zeros(len(last), bool)
    early = np.flatnonzero(steps >= pd.Series(steps).groupby(unit).transform("max") * 2 / 3)
    room = np.clip(_EARLY_SAMPLES // (windows.shape[1] * windows.length), 100, _EARLY_WINDOWS)
    early = thinned(early, room)
    sample = windows[np.r_[early, last]]
    regimes = Regimes.fit(sample[: len(early)], sample.settings)
    standard = np.delete(regimes.standardise(sample.values), regimes.settings, axis=1)
    if not np.ptp(standard, axis=(0, 2)).any():
        return np.zeros(len(last), bool)  # nothing is measured, so nothing can be said
    spreads = [np.sqrt(part.std(axis=2)) for part in (standard, np.diff(standard, axis=2))]
    features = np.hstack([standard.mean(axis=2), *spreads])
    # Each unit is measured against others, or its own early windows would flatter it.
    fold, distances = unit[np.r_[early, last]] % _FOLDS, np.empty((len(features), 4))
    is_end = np.arange(len(features)) >= len(early)
    for own in (fold == number for number in np.unique(fold)):
        if not (others := ~own & ~is_end).any():
            return np.zeros(len(last), bool)
        distances[own] = _distances(features, others, ~own & is_end)[own]
    usual = np.quantile(distances[~is_end], 0.95, axis=0)
    return np.all(distances[is_end] <= usual, axis=1)


def _distances(features: np.ndarray, early: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """From the `early` windows: in one feature, in all, in their links, and towards the `ends`."""
    standard = (features - features[early].mean(axis=0)) / (features[early].std(axis=0) + 1e-9)
    _, strengths, axes = np.linalg.svd(standard[early], full_matrices=False)
    apart = standard @ axes.T / np.sqrt(strengths**2 / early.sum() + 1e-8)
    worn = apart[ends].mean(axis=0)
    towards = apart @ worn / (np.linalg.norm(worn) + 1e-9)
    return np.c_[np.abs(standard).max(1), (standard**2).sum(1), (apart**2).sum(1), towards]
