"""How the readings of one column within one step become one value."""

import re
from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from ifonly.data import angles, roles
from ifonly.data.io.columns import MOST_STATES
from ifonly.data.names import pairs_in, plays
from ifonly.errors import IfonlyError, listing

Aggregate = Literal["mean", "sum", "max", "min", "last"]
Aggregates = Mapping[Any, str] | str
"""One for all numeric columns, or one for each that is named, also as "sales=sum,fault=max"."""
Rule = Aggregate | Literal["event"]
"""An "event" keeps any departure from the column's resting value."""

_FLAG = re.compile(r"(?i)fault|fail|alarm|anomal|error|trip|warn|flag|st(ö|oe)rung")
_STATE = re.compile(r"(?i)mode|state|status|gear|code|phase|stage|step|recipe|season|day|month")
_COUNT = re.compile(r"(?i)count|sales|sold|orders|qty|quantity|visit|^n(um)?_")
_RESTING_SHARE = 0.9


def rules(
    table: pd.DataFrame, names: list[Any], given: Aggregates | None, held: bool
) -> dict[Any, Rule]:
    """For each of these columns, what the user chose, or else what suits its values."""
    if isinstance(given, str):
        given = {name or "*": how for name, how in pairs_in(given)}
    chosen: dict[Any, Any] = {}
    for name, how in (given or {}).items():
        if (how := str(how).strip().lower()) not in get_args(Aggregate):
            raise IfonlyError(
                f"--aggregate has {how!r}. Choose from {listing(get_args(Aggregate))}, "
                "as in sales=sum,fault=max."
            )
        name = name if name == "*" else roles.column(table[names], name, "column in --aggregate")
        if name != "*" and how != "last" and table[name].dtype.kind not in "biuf":
            raise IfonlyError(f"{name!r} holds no numbers, so it has no {how}. Choose last.")
        chosen[name] = how
    for name in [name for name in names if name not in chosen]:
        usual = _usual_rule(table[name])
        if held:  # The mean of two set points was never set.
            usual = usual if usual == "event" and _FLAG.search(str(name)) else "last"
        chosen[name] = chosen.get("*", usual) if table[name].dtype.kind in "biuf" else usual
    return {name: chosen[name] for name in names}


def is_continuous(cells: pd.Series) -> bool:
    """Whether these are readings or counts, and not text or states such as on and off."""
    return _usual_rule(cells) == "mean"


def turn_of(cells: pd.Series, physical_unit: str) -> float | None:
    """A full turn, if these are angles."""
    if cells.dtype.kind not in "iuf":
        return None
    return angles.full_turn(str(cells.name), physical_unit, cells.dropna().to_numpy(float))


def combine(
    cells: pd.Series, slots: np.ndarray, rule: Rule, turn: float | None, weights: Any = 1.0
) -> pd.Series:
    """One value for each slot. No cell is missing, and a mean takes the `weights`."""
    if cells.empty:
        return cells.set_axis(slots)
    if rule == "event":
        resting = _resting(cells)
        return (
            cells.where(cells != resting).groupby(slots).last().fillna(resting).astype(cells.dtype)
        )
    if rule != "mean":
        return cells.groupby(slots).agg(rule)
    weights = pd.Series(weights, cells.index)

    def mean(values: pd.Series) -> pd.Series:
        return (values * weights).groupby(slots).sum() / weights.groupby(slots).sum()

    if turn is None:
        return mean(cells.astype(float))
    radians = cells * (2 * np.pi / turn)
    heading = np.arctan2(mean(np.sin(radians)), mean(np.cos(radians))) * turn / (2 * np.pi)
    return angles.wrapped(heading.round(10), turn, angles.scale_start(cells.min(), turn))


def _usual_rule(cells: pd.Series) -> Rule:
    name, cells = str(cells.name), cells.dropna()
    numeric = cells.dtype.kind in "iuf"
    if cells.dtype.kind == "M" or cells.empty:
        return "last"
    if numeric and (cells % 1 != 0).any():
        return "mean"
    shares = cells.value_counts(normalize=True)
    flagged = bool(_FLAG.search(name))
    if numeric and (_COUNT.search(name) or plays(name, "target")) and not flagged:
        return "mean"
    if len(shares) > MOST_STATES and not (flagged and _STATE.search(name)):
        return "mean" if numeric else "last"
    if flagged or plays(name, "label"):
        return "event"
    if numeric and len(shares) > 2 and not _STATE.search(name):
        # Counts fill their range and seldom repeat; a state stays for a while.
        lasting = (cells == cells.shift(-1))[cells != shares.index[0]].mean() >= 0.6
        if not lasting and cells.min() >= 0 and cells.max() - cells.min() < 2 * len(shares):
            return "mean"
    return "event" if shares.iloc[0] >= _RESTING_SHARE else "last"


def _resting(cells: pd.Series) -> Any:
    """The value at which nothing is the matter."""
    counts = cells.value_counts()
    for value in counts.index:
        if str(value).lower() in ("ok", "normal", "healthy", "good", "none"):
            return value
    flagged = _FLAG.search(str(cells.name)) or plays(cells.name, "label")
    return next((value for value in counts.index if flagged and value == 0), counts.index[0])
