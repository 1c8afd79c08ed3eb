"""Follows one unit through the clusters, window by window."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.clusters.features import RuleFeatures
from ifonly.clusters.rule import Condition, Rule
from ifonly.clusters.surrogates import Surrogates
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.models.outputs import Answers
from ifonly.models.sampling import stratified
from ifonly.numerics.thinning import thinned
from ifonly.progress import Progress

_ROLES = ("factual", "counterfactual")
_WHOLE_LIFE = 5000  # windows, up to which each gets its clusters and its rule
_LOOK_BACK = 200  # windows
_SAMPLE, _TURNS = 1200, 300  # of a longer life: windows, and changes of verdict


def split_unit(windows: Windows, unit_id: Any = None) -> tuple[Windows, Windows]:
    """One unit's windows in order of time, and those to compare it with.

    Those are the other units', or a lone unit's own. `unit_id` is needed where there are several.
    """
    if not len(windows):
        raise IfonlyError("There are no windows to follow: give those of one unit.")
    life, last, ids = windows, windows.locate(unit_id), windows.unit_ids
    if ids is not None and (others := ids != ids[last]).any():
        life, windows = windows[~others], windows[others]
    if (ends := life.ends) is not None:
        life = life[np.argsort(ends, kind="stable")]
    return life, windows


def first_lasting(alarms: np.ndarray, lasting: int) -> int | None:
    """Where the first run of `lasting` alarms begins, or a shorter one that ends the record."""
    edges = np.flatnonzero(np.diff(alarms, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    long = starts[(ends - starts >= lasting) | (ends == len(alarms))]
    return int(long[0]) if len(long) else None


def turns(verdicts: np.ndarray) -> np.ndarray:
    """The positions at which a verdict differs from the one before."""
    return np.flatnonzero(verdicts[1:] != verdicts[:-1]) + 1


def worth_examining(verdicts: np.ndarray, moment: int) -> np.ndarray:
    """Every position of a short life. Neighbours in a long one are much alike, so of that: the
    `moment`, both sides of its turns, and an even sample that keeps rare verdicts."""
    if len(verdicts) <= _WHOLE_LIFE:
        return np.arange(len(verdicts))
    changes = thinned(turns(verdicts), _TURNS)
    return np.unique(np.r_[stratified(verdicts, _SAMPLE), changes - 1, changes, moment])


@dataclass(frozen=True)
class Onset:
    """The window from which an alarm's rule has been met, and the cuts that were crossed last.

    Each cut's `value` is that of the window before.
    """

    position: int
    crossed: tuple[Condition, ...]


def onset(
    life: Windows, alarm: int | None, rule: Rule | None, features: RuleFeatures
) -> Onset | None:
    """When the rule at the alarm came to be met, if that was within the last `_LOOK_BACK`."""
    if not (alarm and rule and rule.holds):
        return None
    first = max(alarm - _LOOK_BACK, 0)
    table = features(life[first : alarm + 1].values)
    for row in range(len(table) - 2, -1, -1):
        if crossed := features.unmet(rule.branch.conditions, table[row]):
            return Onset(first + row + 1, crossed)
    return None


def follow(
    life: Windows,
    answers: Answers,
    examined: np.ndarray,
    healthy: int,
    surrogates: Surrogates,
    leading: Rule | None,
    progress: Progress,
) -> tuple[pd.DataFrame, tuple[Rule, ...]]:
    """Each window's verdict, and the clusters and rule of those `examined`.

    The `leading` rule, that of the alarm, serves every window in its clusters that meets it.
    """
    clustered = surrogates.clustered
    rows: list[dict[str, Any]] = []
    verdicts: Any = answers.verdicts
    rules: dict[tuple, tuple[int, Rule]] = {}
    measured = (
        pair
        for batch in life[examined].batches()
        for pair in zip(
            clustered.distances(batch.values), surrogates.features(batch.values), strict=True
        )
    )
    for verdict, (away, features) in zip(verdicts[examined].tolist(), measured, strict=True):
        progress("Following the life", len(rows), len(examined))
        target = clustered.nearest_verdict(away, verdict) if verdict == healthy else healthy
        row: dict[str, Any] = {"target": None if target is None else clustered.classes[target]}
        choices = clustered.nearest_cluster, clustered.contrasting_cluster
        for role, side, choose in zip(_ROLES, (verdict, target), choices, strict=True):
            cluster, distance, purity = None, np.nan, np.nan
            if side is not None and clustered.has(side):
                cluster = choose(away, side)
                distance, purity = away[cluster], clustered.purity(cluster, side)
            row |= {role: cluster, f"{role}_distance": distance, f"{role}_purity": purity}
        row["rule"] = None
        if target is not None and None not in (row["factual"], row["counterfactual"]):
            pair = row["factual"], clustered.nearest_cluster(away, target)
            rule = surrogates.rule(features, pair, verdict, target)
            if leading and leading.holds and row["factual"] in leading.clusters:
                met = not surrogates.features.unmet(leading.branch.conditions, features)
                rule = leading if met and leading.verdict == rule.verdict else rule
            if rule.holds:
                key = verdict, str(rule.branch)
                row["rule"] = rules.setdefault(key, (len(rules), rule))[0]
        rows.append(row)
    probabilities = answers.probabilities
    every = {
        "time": np.arange(len(life)) if life.ends is None else life.ends,
        "verdict": pd.Index(clustered.classes)[verdicts],
        "probability": np.nan if probabilities is None else probabilities[:, healthy],
    }
    if answers.scores is not None:
        every["score"] = answers.scores
    types = dict.fromkeys([*_ROLES, "rule"], "Int64") | {"target": "object"}
    table = pd.DataFrame(every).join(pd.DataFrame(rows, examined).astype(types))
    return table, tuple(rule for _, rule in rules.values())
