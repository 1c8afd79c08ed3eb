"""Follows one unit through the clusters, window by window."""

from typing import Any

import numpy as np
import pandas as pd

from ifonly.clusters.rule import Rule
from ifonly.clusters.surrogates import Surrogates
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.models.inputs import as_reference, matched
from ifonly.progress import Progress

_ROLES = ("factual", "counterfactual")


def one_life(windows: Any, unit_id: Any, reference: Windows, layout: str) -> Windows:
    """One unit's windows in order of time, with the reference's channels."""
    if windows is None:
        windows = reference
    elif not isinstance(windows, Windows):
        windows = as_reference(windows, layout, None).windows
    if not len(windows):
        raise IfonlyError("There are no windows to follow: give those of one unit.")
    last = windows.locate(unit_id)
    if windows.unit_ids is not None:
        windows = windows[windows.unit_ids == windows.unit_ids[last]]
    if windows.times is not None:
        windows = windows[np.argsort(windows.times[:, -1], kind="stable")]
    return matched(windows, reference)


def first_lasting(alarms: np.ndarray, lasting: int) -> int | None:
    """Where the first run of `lasting` alarms begins, or a shorter one that ends the record."""
    edges = np.flatnonzero(np.diff(alarms, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    long = starts[(ends - starts >= lasting) | (ends == len(alarms))]
    return int(long[0]) if len(long) else None


def follow(
    life: Windows,
    verdicts: np.ndarray,
    probabilities: np.ndarray | None,
    healthy: int,
    surrogates: Surrogates,
    progress: Progress,
) -> tuple[pd.DataFrame, tuple[Rule, ...]]:
    """Each window's clusters and rule. An alarm's target is `healthy`."""
    atlas, rows = surrogates.atlas, []
    distances, features = atlas.distances(life.values), surrogates.measure(life.values)
    rules: dict[tuple, tuple[int, Rule]] = {}
    for step, (verdict, away) in enumerate(zip(verdicts.tolist(), distances, strict=True)):
        progress("Following the life", step, len(life))
        target = atlas.nearest_verdict(away, verdict) if verdict == healthy else healthy
        row = {
            "time": step if life.times is None else life.times[step, -1],
            "verdict": atlas.classes[verdict],
            "probability": np.nan if probabilities is None else probabilities[step, healthy],
            "target": None if target is None else atlas.classes[target],
        }
        for role, side in zip(_ROLES, (verdict, target), strict=True):
            cluster, distance, purity = None, np.nan, np.nan
            if side is not None and atlas.has(side):
                cluster = atlas.nearest_cluster(away, side)
                distance, purity = away[cluster], atlas.purity(cluster, side)
            row |= {role: cluster, f"{role}_distance": distance, f"{role}_purity": purity}
        row["rule"], pair = None, (row["factual"], row["counterfactual"])
        if target is not None and None not in pair:
            rule = surrogates.rule(features[step], pair, verdict, target)
            if rule.holds:
                key = verdict, str(rule.branch)
                row["rule"] = rules.setdefault(key, (len(rules), rule))[0]
        rows.append(row)
    table = pd.DataFrame(rows).astype(dict.fromkeys([*_ROLES, "rule"], "Int64"))
    return table, tuple(rule for _, rule in rules.values())
