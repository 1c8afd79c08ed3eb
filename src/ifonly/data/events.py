"""How many separate events stand behind the labels of overlapping windows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ifonly.text import counted, joined, quoted_class

FEWEST_EVENTS = 3


def count_events(labels: Any, unit_ids: Any = None) -> dict[Any, int]:
    """For each label, its unbroken runs within units. Each unit's labels are in order of time."""
    labels = np.asarray(labels)
    units = np.zeros(len(labels), int) if unit_ids is None else pd.factorize(unit_ids)[0]
    order = np.argsort(units, kind="stable")
    labels, begins = labels[order], np.diff(units[order], prepend=-1) != 0
    begins[1:] |= labels[1:] != labels[:-1]
    return pd.Series(labels[begins]).value_counts(sort=False).to_dict()


def few_events(counts: Mapping[Any, int]) -> str:
    """A warning about the classes that were tested on one or two events; empty if none was."""
    few = [
        f"{counted(count, 'event')} of {quoted_class(label)}"
        for label, count in counts.items()
        if 0 < count < FEWEST_EVENTS
    ]
    if not few:
        return ""
    few = few if len(few) <= 4 else [*few[:3], f"as few of {len(few) - 3} more classes"]
    return (
        f"These scores rest on only {joined(few)}. The windows of one event are much alike, so "
        "the next event may go very differently."
    )
