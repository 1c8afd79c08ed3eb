"""How a person would find a window."""

import numpy as np

from ifonly.data.clock import show_time
from ifonly.data.windows import Windows


def name_of(window: Windows) -> str:
    """For Windows of one, such as "engine 7, up to cycle 259"; empty where neither is known."""
    unit, end = (None if part is None else part[0] for part in (window.unit_ids, window.ends))
    parts = [] if unit is None else [f"{window.unit_name} {unit}"]
    if end is not None:
        when = f"{window.time_name} {show_time(end)}"
        if window.time_unit or isinstance(end, np.datetime64):
            when = f"{show_time(end)} {window.time_unit}"
        parts.append(f"{'' if parts else 'the window '}up to {when.strip()}")
    return ", ".join(parts)
