"""What is wrong with a model in production, or with its log."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ifonly.data.clock import show_time
from ifonly.errors import listing
from ifonly.text import counted, number, percent
from ifonly.validation.alarms import FEWEST_EVENTS, Alarms
from ifonly.validation.calibration import coverage_findings, probability_findings
from ifonly.validation.findings import PROMISING, Finding, history_findings, present_break
from ifonly.validation.logs.report import LogReport
from ifonly.validation.logs.scoring import MOST_EXAMINED, Scoring
from ifonly.validation.skill import signed

NOTABLE_BIAS = 0.3  # of the mean absolute error


def log_findings(report: LogReport, scoring: Scoring, has_inputs: bool) -> Iterator[Finding]:
    """All but `gaps_in`."""
    model, rows = scoring.model, scoring.rows
    if scoring.has_numbers and np.mean(model.size[rows] == 0) > 0.99 and report.skill > 0.99:
        evidence = (
            f"{report.model} equals {report.target} in nearly every row, as no forecast does."
        )
        advice = "Check that the log is not overwritten when the outcome arrives."
        yield Finding("leak", "bad", evidence, advice)
    advice = "Check its labels and inputs, and train it again."
    if scoring.has_numbers:
        advice = f"Use {report.baseline} instead."
        if report.horizon == 1:
            advice += f" But if it predicts further than one {report.step} ahead, give --horizon."
        advice = _wild_row(report, scoring) or advice
    cause = present_break(report.present, report.breaks)
    unexplained = cause and not cause.reasons and not has_inputs and not report.present.is_harder
    for finding in history_findings(
        report.test, report.present, report.breaks, report.baseline, advice
    ):
        hint = " Add its inputs to the log, and the audit can say why."
        is_decline = unexplained and finding.kind == report.present.state
        yield replace(finding, advice=finding.advice + hint) if is_decline else finding
    yield from _bias(report, scoring)
    yield from _coverage(report, scoring)
    yield from probability_findings(report.scores.get("calibration_error", 0), len(scoring.actual))
    yield from (*_beaten(report), *_horizon(report), *_series(report))
    if report.alarms:
        yield from _alarms(report.alarms)


def _wild_row(report: LogReport, scoring: Scoring) -> str | None:
    """Advice for a model that would clearly beat its rival but for one row."""
    if report.test.proven:
        return None
    own, naive = (side.loss[scoring.rows] for side in (scoring.model, scoring.task.naive))
    own = np.where(np.isnan(naive), 0, own)
    worst = int(own.argmax())
    rest, rival = np.delete(own, worst).sum(), np.nansum(np.delete(naive, worst))
    if not rest < min(own[worst], (1 - PROMISING) * rival):
        return None
    row = report.predictions.iloc[worst]
    whose = f" of {row['unit']}" if "unit" in row else ""
    return (
        f"Check the row{whose} at {show_time(row['time'])}, where it predicted "
        f"{number(row['predicted'])} for {number(row['actual'])}. Without that row its skill is "
        f"{signed(1 - rest / rival)}."
    )


def _bias(report: LogReport, scoring: Scoring) -> Iterator[Finding]:
    track, errors = scoring.track, scoring.model.error
    if errors is None:
        return
    span, when, margin = slice(None), "On average", scoring.margin("error", errors[scoring.rows])
    if report.breaks and not scoring.by_series:
        span = slice(int(track.times.searchsorted(report.breaks[-1].time)), None)
        when, margin = f"Since {show_time(report.breaks[-1].time)}", track.margin("error", span)
        since = min(report.present.since, report.breaks[-1].time)
        if any(r.is_feed for found in report.breaks if found.time >= since for r in found.reasons):
            return
    bias = track.mean("error", span)
    if abs(bias) > max(1.5 * margin, NOTABLE_BIAS * track.mean("size", span)):
        yield Finding(
            "bias",
            "caution",
            f"{when} it predicts {number(abs(bias))} too {'high' if bias > 0 else 'low'}.",
            "Correct for that, or train it on recent data.",
        )


def _coverage(report: LogReport, scoring: Scoring) -> Iterator[Finding]:
    if not (interval := scoring.interval):
        return
    track, now = scoring.track, report.present
    periods = [("Its", slice(None), scoring.margin("held", interval.held.astype(float)))]
    if not scoring.by_series:
        span = slice(int(track.times.searchsorted(now.since)), None)
        # The latest stretch is short and was not chosen in advance, so it needs clearer evidence.
        chance = 3.5 * np.sqrt(interval.promised * (1 - interval.promised) / len(track.ticks[span]))
        lately = (
            f"Since {show_time(now.since)} its",
            span,
            max(1.5 * track.margin("held", span), chance),
        )
        periods.insert(0 if now.has_declined else 1, lately)
    for opening, span, margin in periods:
        held, strictly = track.mean("held", span), track.mean("strictly", span)
        clause = f"{opening} {interval.name} hold {held:.0%} of what happened"
        if found := list(
            coverage_findings(clause, interval.promised, held, strictly, 1.2 * margin)
        ):
            yield from found
            return


def _beaten(report: LogReport) -> Iterator[Finding]:
    if better := report.better:
        name, gain, when = better
        evidence = f"{name} is better{when}: its {report.loss} is {percent(gain)} lower."
        yield Finding("beaten", "caution", evidence, f"Use {name} in place of {report.model}.")


def _horizon(report: LogReport) -> Iterator[Finding]:
    table = report.by_horizon
    if table.empty or not (table["low"] > 0).any() or not table["skill"].iloc[-1] <= 0:
        return
    useless = table.iloc[np.flatnonzero(table["skill"] > 0)[-1] + 1 :]
    if (useless["high"] < 0).any():
        first = useless["first"].iloc[0]
        yield Finding(
            "horizon",
            "caution",
            f"From {first} {report.step}s ahead it does no better than {report.baseline}, with a "
            f"skill of {signed(table['skill'].iloc[-1])} at {table.index[-1]}.",
            f"Trust it for up to {counted(first - 1, report.step)}.",
        )


def _series(report: LogReport) -> Iterator[Finding]:
    table = report.by_series
    if table.empty:
        return
    if len(stopped := table["stopped"].dropna()) and (
        report.present.state != "stopped" or len(stopped) < min(MOST_EXAMINED, len(table))
    ):
        dated = ", ".join(f"{name!s} since {show_time(time)}" for name, time in stopped.items())
        evidence = f"It has stopped working for some series: {dated}."
        yield Finding("series", "bad", evidence, "Audit the rows of each alone to see why.")
    if len(losing := table[table["loses"] & table["stopped"].isna()]) and report.skill > 0:
        yield Finding(
            "series",
            "caution",
            f"It does clearly worse than {report.baseline} for {listing(losing.index)}, with a "
            f"skill as low as {signed(losing['skill'].min())}.",
            "Find what sets them apart, or give them a model of their own.",
        )


def _alarms(alarms: Alarms) -> Iterator[Finding]:
    yield from alarms.threshold_findings()
    if (missed := alarms.failures - alarms.caught) and alarms.span > 1:
        first = alarms.by_event[~alarms.by_event["caught"]].iloc[0]
        yield Finding(
            "no_warning",
            "bad" if missed > alarms.caught else "caution",
            f"{missed:,} of {counted(alarms.failures, 'failure')} came with no alarm, the first "
            f"at {show_time(first['time'])}.",
            "See whether they failed in a way that the training data lacks.",
        )
    if alarms.span == 1 and alarms.caught < alarms.failures / 2:
        yield Finding(
            "no_warning",
            "caution",
            f"Only {alarms.caught:,} of {alarms.failures:,} events had an alarm on their own row.",
            "If its alarms are meant to come earlier, say how much with --fails-within.",
        )
    if alarms.failures < FEWEST_EVENTS:
        evidence = f"These scores rest on only {counted(alarms.failures, 'failure')}."
        yield Finding("few_events", "caution", evidence, "Expect the next to go differently.")
