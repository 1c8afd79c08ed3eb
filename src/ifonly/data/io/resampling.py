"""Putting irregular readings on a regular grid, without ever filling a long gap."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data import limits
from ifonly.data.clock import read_duration
from ifonly.data.io import aggregates
from ifonly.data.io.signals import hertz
from ifonly.data.names import time_unit
from ifonly.data.roles import parting_columns
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

_FILLED_STEPS = 3
_FEWEST_FOR_A_RATE = 10
_IN_WORDS = {
    "mean": "the mean",
    "sum": "the sum",
    "max": "the highest",
    "min": "the lowest",
    "last": "the last value",
    "event": "any unusual value",
}


def resample(
    table: pd.DataFrame,
    info: TableInfo,
    unit: Any,
    time: Any,
    step: str | float,
    max_gap: str | float | None,
    aggregate: aggregates.Aggregates | None,
) -> pd.DataFrame:
    """Make one value of the readings within each step, and hold the last across a short gap.

    Holding, unlike interpolating, puts nothing from the future into a row.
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
    tick = "s" if dated else info.physical_units.get(time) or time_unit(time)
    size = _span(step, tick, dated, "--resample")
    longest = None if max_gap is None else _span(max_gap, tick, dated, "--max-gap") / size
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
    usual = _usual_step(steps, codes)
    slots = np.floor(steps + (1e-9 if info.held else min(usual, 1) / 4)).astype(int)
    # One line of slots holds all units, spaced so widely that nothing is held between them.
    first, spacing = slots.min(), 2 * (np.ptp(slots) + 1)
    slots, places = (each - first + codes * spacing for each in (slots, steps))
    order = np.argsort(slots, kind="stable")
    placed, slots, places, codes = placed.iloc[order], slots[order], places[order], codes[order]

    names = list(placed.columns.difference([unit, time], sort=False))
    rules = aggregates.rules(placed, names, aggregate, info.held)
    reach = {}
    for name in names:
        present = placed[name].notna().to_numpy()
        regular = present.sum() >= _FEWEST_FOR_A_RATE
        own_step = _usual_step(places[present], codes[present]) if regular else 1
        allowed = np.inf if info.held else _FILLED_STEPS * max(own_step, 1)
        reach[name] = min((allowed if longest is None else longest) + 1e-6, spacing / 2)
    grid = _grid(np.unique(slots), max(reach.values(), default=0), table.shape[1])
    # Rows that come at no set times are events, and a step without any adds up to nothing.
    events = np.mean(np.abs(np.diff(places) / usual - 1) < 0.2) < 0.5 if len(places) > 1 else False
    columns, held = {}, 0
    for name, rule in rules.items():
        cells = placed[name].reset_index(drop=True)
        turn = aggregates.turn_of(cells, info.physical_units.get(name, ""))
        if turn and aggregate is None and not info.held:  # Whole degrees are no states.
            rule = rules[name] = "mean"
        if info.held and rule != "sum":
            columns[name] = _while_held(cells, slots, places, grid, rule, turn)
            continue
        own, cells = slots[cells.notna()], cells.dropna()
        within = aggregates.combine(cells, own, rule, turn).reindex(grid).reset_index(drop=True)
        latest = _held(cells.groupby(own).last(), grid, reach[name])
        if rule == "sum":  # To hold a total would count it twice.
            latest = latest * 0 if events else within
        held += latest.count() - within.count()
        columns[name] = _like(within.where(within.notna(), latest), cells, rule)

    if "sum" in rules.values() and not (events or info.held):
        counts = pd.Series(slots).value_counts(sort=False).sort_index()
        own = counts.groupby(counts.index // spacing)
        if (np.minimum(own.first(), own.last()) < own.median()).any():
            info.notes.append("A first or last step is covered only in part, so its sum is low.")
    offsets = (grid % spacing + first) * size
    if dated:
        offsets = origin + pd.to_timedelta(np.round(offsets * 1e6), unit="us").as_unit("us")
    keys = {time: offsets.astype(int) if not dated and size % 1 == 0 else offsets}
    if unit is not None:
        keys[unit] = ids[grid // spacing]
    result = pd.DataFrame(columns | keys)[table.columns]
    # A unit's last row stays even if it is blank, or its record would seem to end well.
    last = np.diff(grid // spacing, append=-1) != 0
    result = result[result[list(columns)].notna().any(axis=1) | last].reset_index(drop=True)
    empty = result.isna().sum().sum()
    by_rule = {how: [name for name in names if rules[name] == how] for how in _IN_WORDS}
    taken = [f"{_IN_WORDS[how]} of {listing(own, 3)}" for how, own in by_rule.items() if own]
    info.notes.append(
        f"Resampled {counted(len(table), 'row')} to {len(result):,}, one every {step}. Each step "
        f"has {'; '.join(taken) or 'no readings'} (see --aggregate)."
        + (f" Filled {counted(held, 'cell')} of short gaps from the past." if held else "")
        + (f" Longer gaps stay, with {counted(empty, 'cell')} empty." if empty else "")
    )
    return result


def _like(values: pd.Series, cells: pd.Series, rule: aggregates.Rule) -> pd.Series:
    """Whole numbers and truth values keep their type, where no gap or mean stands in the way."""
    if cells.dtype.kind not in "biu" or rule == "mean":
        return values
    return values.astype(float if values.hasnans else int if rule == "sum" else cells.dtype)


def _while_held(
    cells: pd.Series,
    slots: np.ndarray,
    places: np.ndarray,
    grid: np.ndarray,
    rule: aggregates.Rule,
    turn: float | None,
) -> pd.Series:
    """For a log of changes: each step starts at the value before it, and a mean is over time."""
    before = np.searchsorted(slots, grid) - 1
    opens = (before >= 0) & np.isin(grid - 1, grid)
    order = np.argsort(np.r_[grid[opens], slots], kind="stable")
    rows = np.r_[before[opens], np.arange(len(slots))][order]
    slots, places = np.r_[grid[opens], slots][order], np.r_[grid[opens], places][order]
    lasting = np.minimum(np.r_[places[1:], np.inf], slots + 1) - places
    cells = cells.iloc[rows].reset_index(drop=True)
    # A value that is replaced as its step begins has no part in that step.
    kept = cells.notna().to_numpy() & ((lasting > 1e-9) | (places > slots + 1e-9))
    weights = np.maximum(lasting[kept], 1e-12)
    values = aggregates.combine(cells[kept], slots[kept], rule, turn, weights)
    return values.reindex(grid).reset_index(drop=True)


def _span(text: str | float, tick: str | None, dated: bool, option: str) -> float:
    """A stretch of time in the time column's own numbers, each of which is one `tick`."""
    text = str(text).strip()
    try:
        if rate := hertz(text):
            span = pd.Timedelta(1, "s") / pd.Timedelta(f"1{tick}") / rate
        elif re.fullmatch(r"[\d. ]*(ms|us|s|sec|min|h|d|D|days?|w|W)", text):
            whole = read_duration(text if text[0].isdigit() else f"1{text}")
            span = whole / pd.Timedelta(f"1{tick}")
        else:
            span = 0 if dated else float(text)
    except (ValueError, ArithmeticError):
        span = 0
    if not 0 < span < np.inf:
        form = (
            "such as 500ms, 10min, 1h, 7D or 12kHz" if tick else "as a plain number, like the times"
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
