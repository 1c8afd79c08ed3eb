"""A model's errors, summed for each time: all that breaks and the present state are read from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.validation.inference import MOST_BINS, Uncertainty
from ifonly.validation.skill import Skill, measure_skill, moving_stretches, skill_over_time

LARGEST = 6  # times the usual error: any larger one counts as this in the search for breaks
_WILD = 30  # and as this in the measure of how much errors grew
ALL = slice(None)


@dataclass(frozen=True)
class Track:
    """Arrays have an entry for each time with a prediction. Slices select such times.

    `sums` holds "rows", "loss", "naive_loss" and "size", the error without its sign. In units of
    each series' usual size there are "scaled" and its tamed logarithm "strain", and the same for
    the naive forecast. Errors with a sign add "error" and "lean", the same in those units.
    """

    times: pd.Index
    ticks: np.ndarray
    horizon: int
    sums: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        moments: np.ndarray,
        times: pd.Index,
        horizon: int,
        *,
        loss: np.ndarray,
        naive_loss: np.ndarray,
        size: np.ndarray,
        naive_size: np.ndarray,
        error: np.ndarray | None = None,
        groups: tuple[np.ndarray, ...] = (),
        more: Mapping[str, np.ndarray] | None = None,
    ) -> "Track":
        """From rows in any order, whose `moments` are positions in `times`.

        `groups` number the rows by what sets their usual error, such as their series. Rows with
        a naive loss of NaN count for everything but the skill. `more` is summed as well.
        """
        rows = np.bincount(moments, minlength=len(times))
        ticks = np.flatnonzero(rows)
        in_order = len(ticks) == len(moments) and (moments[1:] > moments[:-1]).all()

        def summed(values: np.ndarray) -> np.ndarray:
            return values if in_order else np.bincount(moments, values, len(times))[ticks]

        if (alone := np.isnan(naive_loss)).any():
            loss, naive_loss = np.where(alone, 0, loss), np.where(alone, 0, naive_loss)
            naive_size = np.where(alone, size, naive_size)
        columns = {"loss": loss, "naive_loss": naive_loss, "size": size, **(more or {})}
        sums = {"rows": rows[ticks]} | {name: summed(part) for name, part in columns.items()}
        usual = usual_sizes(size, groups)
        for prefix, sizes in (("", size), ("naive_", naive_size)):
            scaled = np.divide(sizes, usual, dtype=np.float32)
            sums[f"{prefix}scaled"] = summed(np.minimum(scaled, _WILD))
            sums[f"{prefix}strain"] = summed(np.log1p(np.minimum(scaled, LARGEST, out=scaled)))
        if error is not None:
            lean = np.divide(error, usual, dtype=np.float32)
            sums |= {"error": summed(error), "lean": summed(lean.clip(-LARGEST, LARGEST, lean))}
        return cls(times if len(ticks) == len(times) else times[ticks], ticks, horizon, sums)

    def __len__(self) -> int:
        return len(self.ticks)

    def during(self, span: slice) -> "Track":
        """Only some times."""
        sums = {name: values[span] for name, values in self.sums.items()}
        return Track(self.times[span], self.ticks[span], self.horizon, sums)

    def mean(self, name: str, span: slice = ALL) -> float:
        """Over the rows of some times."""
        return float(self.sums[name][span].sum(dtype=float) / max(self.sums["rows"][span].sum(), 1))

    def starts(self, span: slice = ALL, most: int = MOST_BINS) -> np.ndarray:
        """Where each of at most `most` even runs of the times in `span` begins."""
        start, stop, _ = span.indices(len(self))
        width = -(-(stop - start) // most)
        return np.r_[start, np.arange(stop - width, start + width - 1, -width)[::-1]]

    def binned(self, name: str, span: slice = ALL, most: int = MOST_BINS) -> np.ndarray:
        """The sums of those runs."""
        starts = self.starts(span, most)
        return np.add.reduceat(self.sums[name][span], starts - starts[0], dtype=float)

    def means(self, name: str, span: slice = ALL, most: int = MOST_BINS) -> np.ndarray:
        """The means of those runs."""
        return self.binned(name, span, most) / self.binned("rows", span, most)

    def skill(self, span: slice = ALL) -> Skill:
        """Over some times."""
        losses = self.binned("loss", span), self.binned("naive_loss", span)
        return measure_skill(*losses, self.ticks[self.starts(span)], self.horizon)

    def margin(self, name: str, span: slice = ALL) -> float:
        """Half the width of the 95% interval of `mean`."""
        rows = self.binned("rows", span)
        terms = (self.binned(name, span) - self.mean(name, span) * rows) / rows.sum()
        spread = Uncertainty.of_sums(terms[:, None], self.ticks[self.starts(span)], self.horizon)
        return float(spread.margins[0])

    @property
    def latest(self) -> slice:
        """The last of the moving stretches."""
        starts = self.starts()
        return slice(int(starts[moving_stretches(starts)[-1].start]), None)

    def over_time(self, **shown: str) -> pd.DataFrame:
        """Skill in moving stretches, and under each keyword the mean of the sum that it names."""
        starts = self.starts()
        ends = self.times[np.r_[starts[1:], len(self)] - 1]
        losses = self.binned("loss"), self.binned("naive_loss")
        table = skill_over_time(*losses, self.ticks[starts], ends, self.horizon)
        rows, stretches = self.binned("rows"), moving_stretches(starts)
        for column, name in shown.items():
            sums = self.binned(name)
            table[column] = [sums[part].sum() / rows[part].sum() for part in stretches]
        return table


def usual_sizes(sizes: np.ndarray, groups: tuple[np.ndarray, ...]) -> np.ndarray | float:
    """The mean size of each row's groups, which one wild error does not set.

    Without it, a large series that joins a log would pass for a break.
    """
    usual: np.ndarray | float = 1.0
    varied: list[Any] = [codes for codes in groups if codes.any()]
    for codes in varied or [None]:
        scaled = sizes if isinstance(usual, float) else sizes / usual
        counts = len(sizes) if codes is None else np.maximum(np.bincount(codes), 1)
        for _ in range(8):
            if codes is None:
                means = float(scaled.mean()) or 1.0
            else:
                totals = np.bincount(codes, scaled)
                means = np.where(totals > 0, totals / counts, 1.0)[codes]
            if scaled.max() <= 2 * _WILD * np.min(means):
                break
            # Where most errors are zero, the others are not wild but all there is.
            if not 0 < np.count_nonzero(scaled > 2 * _WILD * means) < np.count_nonzero(scaled) / 4:
                break
            scaled = np.minimum(scaled, _WILD * means)
        usual = means if isinstance(usual, float) else usual * means
    return usual
