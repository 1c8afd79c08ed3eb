"""The shaft's speed during each window of a sampled signal."""

import numpy as np

from ifonly.data.panel import Panel


def shaft_speeds(panel: Panel, ends: np.ndarray, length: int) -> np.ndarray | None:
    """In rpm, for the windows that end at these rows of the panel; NaN where it is not known.

    It is the mean of the one column in rpm, or else what each window's file states.
    """
    if not panel.sample_rate:
        return None
    units, stated = panel.physical_units, panel.info.rpm
    columns = [n for n in panel.channels if units.get(n, str(n)).lower() in ("rpm", "r/min")]
    if len(columns) == 1:
        speeds = panel.numbers(columns)[:, 0]
        known = np.isfinite(speeds)
        sums, counts = (np.r_[0, part.cumsum()] for part in (np.where(known, speeds, 0), known))
        starts = (ends + 1 - length).clip(min=0)
        with np.errstate(invalid="ignore"):
            return (sums[ends + 1] - sums[starts]) / (counts[ends + 1] - counts[starts])
    if stated and "file" in panel.table:
        return panel.series("file").map(stated).to_numpy(float, na_value=np.nan)[ends]
    return np.full(len(ends), next(iter(stated.values()))) if len(stated) == 1 else None
