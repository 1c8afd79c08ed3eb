"""An estimator's figures as a few plain sentences, each with what to do."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.text import number
from ifonly.validation.estimators.jumps import Jump
from ifonly.validation.estimators.leaks import Leak
from ifonly.validation.estimators.report import AuditReport
from ifonly.validation.findings import Finding, history_findings, present_break
from ifonly.validation.skill import signed

MOST_OF_A_KIND = 3


def estimator_findings(
    report: AuditReport, shifting: pd.DataFrame, least_squares: pd.Series, bias: float
) -> Iterator[Finding]:
    """All that is wrong with a backtest.

    `shifting` has slopes by third of the data, `least_squares` has the slopes that the data
    supports with the weightiest first, and `bias` is the mean error if it is no chance.
    """
    yield from map(leak_finding, report.leaks[:MOST_OF_A_KIND])
    fit = report.scores["R2"]
    yield from history_findings(
        report.test,
        report.present,
        report.breaks,
        report.baseline,
        f"Use {report.baseline} instead, or find inputs that lead the target.",
        f" The R² of {fit:.2f} only shows that the series is smooth." if fit > 0.5 else "",
    )
    own = [jump for jump in report.jumps if jump.column == report.target]
    for jumps in (own, [jump for jump in report.jumps if jump.column != report.target]):
        if jumps:
            yield _jump(jumps, jumps is own)
    cause = present_break(report.present, report.breaks)
    if not (cause and cause.reasons and cause.reasons[0].is_feed):  # no training mends a feed
        yield from _drift(report, bias)
        yield from _shifting(shifting)
    yield from _coefficients(report, least_squares)
    if (split := report.shuffled) and split.shuffled > max(split.in_order, 0) + 0.1:
        yield Finding(
            "shuffle",
            "note",
            f"A shuffled split would flatter this model: a skill of {signed(split.shuffled)} "
            f"on rows where the honest one is {signed(split.in_order)}.",
            "Tune and test it in time order only, as ForwardSplit does.",
        )


def leak_finding(leak: Leak) -> Finding:
    share = f"{min(leak.share, 0.999):.1%}"
    if leak.derived:
        return Finding(
            "leak",
            "bad",
            f"The input {leak.column} leaks the target: it is made from the target's present or "
            f"future, which explains {share} of its moves.",
            "If it is a rolling mean or the like, shift it so that it ends before the forecast "
            "is made. Until then, trust none of these scores.",
        )
    return Finding(
        "leak",
        "bad",
        f"The input {leak.column} may leak the target: {leak.feature} removes {share} of the "
        "error that the target's own past leaves.",
        "Check that its values are really known by then; if not, leave it out.",
    )


def _jump(jumps: list[Jump], in_target: bool) -> Finding:
    def place(jump: Jump) -> str:
        return show_time(jump.time) + ("" if jump.unit is None else f" in unit {jump.unit}")

    first, others = jumps[0], jumps[1 : 1 + MOST_OF_A_KIND]
    before, after = (
        number(value, first.after - first.before) for value in (first.before, first.after)
    )
    low, high = sorted([first.before, first.after])
    factor = high / low if low > 0 else 0
    cause = ""
    if first.returns:
        cause = " It returns at once, as a bad reading does."
    elif factor > 1.5 and abs(factor / _round(factor) - 1) < 0.04:
        cause = (
            f" That is a factor of about {_round(factor):,}, as in a share split or a change of "
            "units."
        )
    also = ", ".join(f"{jump.column} at {place(jump)}" for jump in others)
    more = f" and {len(jumps) - 1 - len(others)} more" if len(jumps) > 1 + len(others) else ""
    return Finding(
        "jump",
        "caution" if in_target else "note",
        f"A jump looks like a data fault: at {place(first)}, {first.column} goes from {before} to "
        f"{after}, {first.size:.0f} times a large step of that period.{cause}"
        + (f" Others: {also}{more}." if also else ""),
        "Check the source, and correct it there"
        + (": it weighs on every score." if in_target else "."),
    )


def _round(factor: float) -> int:
    return int(float(f"{factor:.1g}"))


def _drift(report: AuditReport, bias: float) -> Iterator[Finding]:
    tests, choice = report.stationarity, report.windows
    if choice and choice.gain.proven and choice.gain.value > 0.02:
        shorter = choice.shorter
        yield Finding(
            "drift" if shorter else "window",
            "caution",
            f"{'The series drifts' if shorter else 'The window is too short'}: training on "
            f"{choice.chosen}, which did best in the earlier folds, also cuts the squared error "
            f"of the later ones by {choice.gain.value:.0%}.",
            f"Train on {choice.chosen}.",
        )
    elif abs(bias) > 0.25 * report.scores["RMSE"]:
        yield Finding(
            "drift",
            "caution",
            f"The predictions drift away: on average they are {number(abs(bias))} too "
            f"{'high' if bias > 0 else 'low'}.",
            "Refit more often, or predict the change instead of the level.",
        )
    elif tests.loc["target", "ADF"] > 0.05 and tests.loc["target", "KPSS"] < 0.05:
        yield Finding(
            "drift",
            "note",
            f"The target drifts, with no level to return to (ADF p "
            f"{tests.loc['target', 'ADF']:.2f}, KPSS p below 0.05).",
            "Judge by skill and not by R², and consider predicting its change.",
        )


def _shifting(shifting: pd.DataFrame) -> Iterator[Finding]:
    if len(shifting):
        moves = "; ".join(
            f"{name} goes {' → '.join(number(slope) for slope in slopes)}"
            for name, slopes in shifting.head(MOST_OF_A_KIND).iterrows()
        )
        yield Finding(
            "unstable",
            "caution",
            f"Coefficients are unstable: over the three thirds of the data, {moves}.",
            "Do not read them as fixed effects, and refit on recent data.",
        )


def _coefficients(report: AuditReport, least_squares: pd.Series) -> Iterator[Finding]:
    table = report.coefficients
    if table.empty:
        return
    # Where an interval ends at the estimate, it was stretched to reach it.
    name = least_squares.index[0]
    estimate, low, high = table.loc[name]
    shrunk = estimate in (low, high) and abs(estimate) < 0.8 * abs(least_squares[name])
    if shrunk and not report.test.proven:
        yield Finding(
            "penalty",
            "caution",
            f"The model holds {name} at {number(estimate)}, where the data "
            f"supports {number(least_squares[name])}.",
            "If it has a penalty, weaken it or scale the features.",
        )
    if len(alike := table.index[np.isinf(table["high"])]):
        more = f" and {len(alike) - 4} more" if len(alike) > 4 else ""
        yield Finding(
            "redundant",
            "note",
            f"Some features are constant or follow exactly from others ({', '.join(alike[:4])}"
            f"{more}), so their coefficients mean nothing alone.",
            "Leave one of each such set out.",
        )
