"""Whether a column tells machines apart, or is a state of one machine, as a pump's on and off."""

import re

import numpy as np
import pandas as pd

_SURE = re.compile(r"(.*[\W_])?(unit|series|sku)|.*(id|no|nr|number|name)\W*", re.IGNORECASE)
_SWITCHED = re.compile(r"pump|motor", re.IGNORECASE)
_POSITIONS = {"0", "1", "0.0", "1.0", "true", "false", "on", "off", "yes", "no", "ein", "aus"}
_POSITIONS |= {"run", "running", "stop", "stopped", "idle", "standby"}
_LOOKED_AT = 500_000  # rows


def behaves_like_ids(column: pd.Series, times: pd.Series | None) -> bool:
    """Machines have the same times, take turns, or follow each other. A state comes and goes."""
    name = str(column.name)
    if _SURE.fullmatch(name):
        return True
    codes, values = pd.factorize(column)
    switch = {str(value).strip().lower() for value in values[:20]} <= _POSITIONS
    rows = pd.DataFrame({"code": codes, "time": np.arange(len(codes)) if times is None else times})
    rows = rows[(codes >= 0) & rows["time"].notna()].sort_values("time", kind="stable")
    if len(rows := rows.head(_LOOKED_AT).drop_duplicates()) < 2:
        return False
    # A clock change repeats an hour, and a logger may write a row of its own at each switching.
    changes = (np.diff(rows["code"]) != 0).sum()
    shared = rows["time"].duplicated()
    if (shared & shared.shift(2, fill_value=False)).sum() > 0.02 * len(rows) or (
        shared.sum() > max(2, changes / 3) and not switch
    ):
        return True
    whole, apart = rows["time"].diff(), rows.groupby("code")["time"].diff()
    if changes < rows["code"].nunique():  # no value comes back
        if times is None:
            return not (switch and _SWITCHED.fullmatch(name))
        return not switch or (whole[rows["code"].diff() != 0] > 3 * whole.median()).any()
    if changes > 0.9 * len(rows):
        return True
    if switch:
        return False
    if times is None:
        return column.dtype.kind not in "iuf" or changes > len(rows) / 3
    even = _evenness(whole)
    return even <= _evenness(apart) or (even < 0.8 and changes > len(rows) / 3)


def _evenness(steps: pd.Series) -> float:
    """The share of steps that are near the usual one."""
    steps = steps.dropna()
    usual = steps.median()
    return float(steps.between(0.5 * usual, 1.5 * usual, "neither").mean())
