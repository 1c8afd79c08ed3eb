"""Whether stated probabilities and intervals come true as often as they say."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ifonly.validation.findings import Finding

LEAST_SLACK = 0.05


def reliability(
    stated: np.ndarray, happened: np.ndarray, counted: str
) -> tuple[pd.DataFrame, float]:
    """For each tenth of probability, how often the thing happened; and the mean gap between."""
    tenths = np.minimum(stated * 10, 9).astype(int)
    counts = np.bincount(tenths)
    used = np.flatnonzero(counts)
    sides = {"stated": stated, "observed": happened}
    means = {name: np.bincount(tenths, side)[used] / counts[used] for name, side in sides.items()}
    table = pd.DataFrame(means | {counted: counts[used]}, pd.Index(used, name="tenth"))
    return table, float(
        np.average(np.abs(means["stated"] - means["observed"]), weights=counts[used])
    )


def probability_findings(error: float, cases: int) -> Iterator[Finding]:
    """`error` is the mean gap."""
    if error > 0.1 and cases >= 100:
        yield Finding(
            "calibration",
            "note",
            f"Its probabilities are off by {error:.0%} on average.",
            "Use them only to rank, or calibrate them on held-out data.",
        )


def coverage_findings(
    held: str, promised: float, coverage: float, strict: float, margin: float
) -> Iterator[Finding]:
    """`held` is a clause that says what the coverage was. `strict` leaves the ends out."""
    slack = max(margin, LEAST_SLACK)
    if coverage < promised - slack:
        advice = "Widen them before you plan with them."
        yield Finding("coverage", "bad", f"{held}: it is too sure of itself.", advice)
    # Counts often equal an end of the interval, which is then no wider than it must be.
    elif strict > promised + slack:
        advice = "Plans made with them keep more reserve than they need."
        yield Finding("coverage", "note", f"{held}: they are wider than they need be.", advice)
