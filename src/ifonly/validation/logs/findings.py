"""What is wrong with a model in production, or with its log."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ifonly.data.clock import show_time
from ifonly.errors import listing
from ifonly.text import counted, number, percent
from ifonly.validation.alarms import FEWEST_EVENTS, Alarms
from ifonly.validation.calibration import coverage_findings, probability_findings
from ifonly.validation.findings import Finding, history_findings, present_break
from ifonly.validation.logs.report import LogReport
from ifonly.validation.logs.rivals import OWN_MEAN, POOLED_MEAN
from ifonly.validation.logs.scoring import Scoring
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


def gaps_in(scoring: Scoring) -> tuple[list[str], list[Finding]]:
    """Notes on the rows that were not scored, and findings where they hide the present."""
    log, model, track = scoring.log, scoring.model, scoring.track
    target, until = log.keys.target, show_time(track.times[-1])
    notes, findings = [], []
    said, known = ~np.isnan(model.predicted), ~np.isnan(scoring.task.actual)
    if (pending := said & ~known).any():
        notes.append(
            f"The outcome of {counted(pending.sum(), 'prediction')} is not known, so they are not "
            f"scored. The last that is was for {until}."
        )
        waiting = log.moments[pending].max() - track.ticks[-1]
        allowed = max(log.horizon, scoring.task.alarms.span if scoring.task.alarms else 0)
        if waiting > allowed + max(0.1 * len(track), 3):
            evidence = (
                f"No outcome is known after {until}, though predictions go on for "
                f"{log.sample.clock.span(waiting)}: this audit says nothing of those."
            )
            findings.append(Finding("stale", "caution", evidence, f"Check the feed of {target}."))
    if (unsaid := ~said & (log.moments >= track.ticks[0])).any():
        notes.append(f"{model.name} is blank in {counted(unsaid.sum(), 'row')} since its first.")
        active = np.flatnonzero(np.bincount(log.moments[said]))
        silence = log.moments[unsaid & known].max(initial=0) - active[-1]
        if silence > 2 * np.diff(active).max(initial=1):
            evidence = (
                f"It has predicted nothing since {show_time(log.times[active[-1]])}, though "
                f"{target} goes on for {log.sample.clock.span(silence)}."
            )
            findings.append(Finding("unpredicted", "bad", evidence, "Check that it still runs."))
    alone = np.isnan(scoring.task.naive.loss[scoring.rows]).mean()
    if alone > 0.05 or scoring.task.naive.name in (OWN_MEAN, POOLED_MEAN):
        notes.append(
            f"The log holds no earlier {target} for {percent(alone) if alone else 'most'} of the "
            f"predictions, so {'the skill leaves those out' if alone else 'the rival is a mean'}. "
            "Give the history with --actuals."
        )
    if scoring.by_series:
        notes.append(
            "The log spans few forecasts, so the intervals are over its series and hold for these "
            "dates only."
        )
    return notes, findings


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
    if len(stopped := table["stopped"].dropna()) and report.present.state != "stopped":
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
