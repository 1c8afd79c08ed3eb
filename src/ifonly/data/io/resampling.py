"""Putting irregular readings on a regular grid, without ever filling a long gap."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data import limits
from ifonly.data.io.signals import hertz, is_continuous
from ifonly.data.roles import parting_columns
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

_FILLED_STEPS = 3
_FEWEST_FOR_A_RATE = 10


def resample(
    table: pd.DataFrame,
    info: TableInfo,
    unit: Any,
    time: Any,
    step: str | float,
    max_gap: str | float | None,
) -> pd.DataFrame:
    """Average the readings within each step, and hold the last one across a short gap.

    Holding, unlike interpolating, puts nothing from the future into a row. Text, and states
    such as on and off, take the last value of a step in place of the mean.
    """
    if time is None:
        raise IfonlyError("--resample needs times. Name their column with --time.")
    if parting := parting_columns(table, unit, time, kinds="O"):
        raise IfonlyError(
            f"Resampling would average the series that {listing(parting)} tells apart. Give "
            f"--unit {','.join(name for name in (unit, *parting) if name is not None)}."
        )
    placed = table.dropna(subset=[name for name in (unit, time) if name is not None])
    if placed.empty:
        raise IfonlyError(f"No row has a time in {time!r}. Name another column with --time.")
    placed = placed.sort_values(time, kind="stable")
    dated = placed[time].dtype.kind == "M"
    in_seconds = dated or info.physical_units.get(time) == "s"
    size = _span(step, in_seconds, "--resample")
    longest = None if max_gap is None else _span(max_gap, in_seconds, "--max-gap") / size
    stamps, origin = placed[time], 0
    if dated:
        stamps = stamps.dt.tz_localize(None) if size >= 86_400 else stamps  # Days follow the clock.
        origin = stamps.min().normalize()
        stamps = (stamps - origin).dt.total_seconds()
    steps = stamps.to_numpy(float) / size
    if not np.abs(steps).max() < 2**40:
        raise IfonlyError(f"The times in {time!r} do not fit steps of {step}. Choose a longer one.")
    codes, ids = pd.factorize(placed[unit], sort=True) if unit else (np.zeros(len(steps), int), [])
    # A reading that comes a little early belongs to the step that it was meant for.
    slots = np.floor(steps + min(_usual_step(steps, codes), 1) / 4).astype(int)
    # One line of slots holds all units, spaced so widely that nothing is held between them.
    first, spacing = slots.min(), 2 * (np.ptp(slots) + 1)
    slots = slots - first + codes * spacing

    readings, reach = {}, {}
    for name in placed.columns.difference([unit, time], sort=False):
        present = placed[name].notna().to_numpy()
        grouped = placed[name][present].groupby(slots[present])
        readings[name] = grouped.mean() if is_continuous(placed[name]) else grouped.last()
        regular = present.sum() >= _FEWEST_FOR_A_RATE
        own_step = _usual_step(steps[present], codes[present]) if regular else 1
        allowed = _FILLED_STEPS * max(own_step, 1) if longest is None else longest
        reach[name] = min(allowed + 1e-6, spacing / 2)
    grid = _grid(np.unique(slots), max(reach.values(), default=0), table.shape[1])
    columns = {name: _held(readings[name], grid, reach[name]) for name in readings}
    held = sum(columns[name].count() - len(readings[name]) for name in readings)

    offsets = (grid % spacing + first) * size
    if dated:
        offsets = origin + pd.to_timedelta(np.round(offsets * 1e6), unit="us").as_unit("us")
    keys = {time: offsets.astype(int) if not dated and size % 1 == 0 else offsets}
    if unit is not None:
        keys[unit] = ids[grid // spacing]
    result = pd.DataFrame(columns | keys)[table.columns]
    result = result.dropna(how="all", subset=list(columns)).reset_index(drop=True)
    empty = result.isna().sum().sum()
    info.notes.append(
        f"Resampled {counted(len(table), 'row')} to {len(result):,}, one every {step}: averaged "
        f"within steps, and held the last reading in {counted(held, 'cell')} of short gaps."
        + (f" Longer gaps stay, with {counted(empty, 'cell')} empty." if empty else "")
    )
    return result


def _span(text: str | float, in_seconds: bool, option: str) -> float:
    """A stretch of time in seconds, or in the time column's own numbers."""
    text = str(text).strip()
    try:
        if not in_seconds:
            span = float(text)
        elif rate := hertz(text):
            span = 1 / rate
        elif re.fullmatch(r"[\d. ]*(ms|us|s|sec|min|h|d|D|days?|w|W)", text):
            spelt = re.sub("[dw]$", lambda letter: letter[0].upper(), text)
            span = pd.Timedelta(spelt if text[0].isdigit() else f"1{spelt}") / pd.Timedelta("1s")
        else:
            span = 0
    except (ValueError, ArithmeticError):
        span = 0
    if not 0 < span < np.inf:
        form = (
            "such as 500ms, 10min, 1h, 7D or 12kHz"
            if in_seconds
            else "as a plain number, like the times"
        )
        raise IfonlyError(f"Cannot use {text!r} for {option}. Give a span {form}.")
    return span


def _usual_step(steps: np.ndarray, codes: np.ndarray) -> float:
    apart = pd.Series(steps).groupby(codes).diff()
    return float(apart[apart > 0].median()) if (apart > 0).any() else 1.0


def _grid(slots: np.ndarray, reach: float, width: int) -> np.ndarray:
    """The slots that have a reading, and those in gaps no longer than `reach`."""
    apart = np.diff(slots, append=slots[-1] + 1)
    counts = np.where(apart <= reach, apart, 1)
    limits.check_size(8.0 * width * counts.sum(), "Resampling takes", "Choose a longer step.")
    return np.repeat(slots - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def _held(readings: pd.Series, grid: np.ndarray, reach: float) -> pd.Series:
    slots = readings.index.to_numpy()
    if not len(slots):
        return pd.Series(np.nan, range(len(grid)))
    latest = np.searchsorted(slots, grid, "right") - 1
    bridged = np.diff(slots, append=np.inf) <= reach
    known = (latest >= 0) & ((slots[latest] == grid) | bridged[latest])
    cells = readings.iloc[latest].reset_index(drop=True)
    return (cells.astype(float) if cells.dtype == bool and not known.all() else cells).where(known)
