"""From attempts to scores with intervals, such that giving up never pays."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from ifonly.counterfactuals.scoreboard.attempts import Attempt

_RESAMPLES = 2000


class Metric(NamedTuple):
    title: str
    meaning: str
    form: str
    higher_is_better: bool = False

    @property
    def heading(self) -> str:
        return f"{self.title} {'↑' if self.higher_is_better else '↓'}"

    def show(self, value: float) -> str:
        return "∞" if np.isinf(value) else self.form.format(value)


METRICS = {
    "valid": Metric("Valid", "the goal is reached, within constraints and budget", "{:.0%}", True),
    "plausible": Metric("Plausible", "valid, and passes every plausibility check", "{:.0%}", True),
    "witness": Metric(
        "Witness", "plausible, and a second classifier that no method asks agrees", "{:.0%}", True
    ),
    "strangeness": Metric(
        "Strangeness", "the share of real windows that are less strange", "{:.0%}"
    ),
    "distance": Metric("Distance", "1 is as far as the nearest real window on target", "{:.2f}"),
    "changed": Metric("Changed", "the share of samples changed", "{:.1%}"),
    "segments": Metric("Segments", "unbroken runs of changed samples", "{:.1f}"),
    "seed_stability": Metric(
        "Seeds", "how alike the edit is with another seed, 0 to 1", "{:.2f}", True
    ),
    "noise_stability": Metric(
        "Noise", "how alike the edit is under sensor noise, 0 to 1", "{:.2f}", True
    ),
    "rows": Metric("Rows", "model rows spent for each plausible answer", "{:,.0f}"),
    "seconds": Metric("Seconds", "time spent for each plausible answer", "{:.2f}"),
}
_SIZES = ["strangeness", "distance", "changed", "segments"]
_COSTS = ["rows", "seconds"]


class Runs(NamedTuple):
    """One method's attempt at a case, and its repeats with other seeds and with noise."""

    attempt: Attempt
    reseeded: Sequence[Attempt]
    noisy: Sequence[Attempt]
    witness: float  # 1 where it agrees with the answer, 0 where not, NaN where it has no opinion


def by_case(entries: Mapping[str, Sequence[Runs]], channels: int) -> pd.DataFrame:
    """A row for each method and case. A failure scores as the worst that anyone did, or worse."""
    rows = []
    for method, own in entries.items():
        for case, entry in enumerate(own):
            attempt = entry.attempt
            answer = attempt.answer and attempt.answer.scores
            row: dict[str, object] = {"method": method, "case": case}
            row |= {"valid": attempt.valid, "plausible": bool(answer), "witness": entry.witness}
            row |= {name: getattr(answer, name, np.nan) for name in _SIZES}
            for name, repeats in (("seed", entry.reseeded), ("noise", entry.noisy)):
                alike = [_likeness(attempt, repeat) for repeat in repeats]
                row[f"{name}_stability"] = np.mean(alike) if alike else np.nan
            row["rows"] = np.nan if attempt.rows is None else attempt.rows
            rows.append(row | {"seconds": attempt.seconds, "failure": attempt.failure})
    table = pd.DataFrame(rows)
    # The least that a failure costs is what swapping the whole window for a real one would.
    whole_swap = pd.Series([1, 1, 1, channels], _SIZES)
    worst = table.groupby("case")[_SIZES].transform("max").fillna(0).clip(lower=whole_swap, axis=1)
    return table.fillna(worst)


def summary(cases: pd.DataFrame) -> pd.DataFrame:
    """Each method's scores with 95% intervals: Wilson's, or from a bootstrap of the cases."""
    rows = []
    for method, own in cases.groupby("method", sort=False):
        count = len(own)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        weights = np.vstack([np.ones(count), draws])
        for name in METRICS:
            values = own[name].to_numpy(float)
            known = ~np.isnan(values)
            if not known.any():
                continue
            per = own["plausible"].to_numpy(float) if name in _COSTS else known
            totals, shares = weights @ np.nan_to_num(values), weights @ per
            empty = np.full(len(weights), np.inf if name in _COSTS else np.nan)
            means = np.divide(totals, shares, out=empty, where=shares > 0)
            interval = np.nanquantile(means[1:], [0.025, 0.975], method="nearest")
            if name in ("valid", "plausible", "witness"):
                agreed = binomtest(int(np.nansum(values)), int(known.sum()))
                interval = agreed.proportion_ci(method="wilson")
            rows.append((method, name, means[0], *interval))
    table = pd.DataFrame(rows, columns=["method", "score", "value", "low", "high"])
    return table.set_index(["method", "score"])


def _likeness(one: Attempt, other: Attempt) -> float:
    """Twice the two edits' inner product over their summed squares: 1 if equal, 0 if unrelated."""
    if not one.answer or not other.answer:
        return 0.0
    a, b = (edit.case.offsets(edit.window) for edit in (one.answer, other.answer))
    return max(0.0, float(2 * (a * b).sum() / (a * a + b * b).sum()))
