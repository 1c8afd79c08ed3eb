"""An edited window as a list of edits, each with its numbers and its clause."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.stretches import Change, name_change
from ifonly.counterfactuals.result.vibration import Finding
from ifonly.data.angles import wrapped
from ifonly.text import counted, last_digit, quantity

_HOLE = 2  # unchanged samples that still lie within one edit
_MOST_OF_WINDOW = 0.8  # an edit of a frequency that spans this much needs no times


@dataclass(frozen=True)
class Edit:
    """One changed stretch of one channel: the steps from `start` up to, not including, `stop`."""

    channel: str
    start: int
    stop: int
    when: str
    kind: str  # level, trend, amplitude, spike, frequency band, impacts, line or shape
    measure: str  # what `before` and `after` are, such as "mean" or "peak"
    before: float
    after: float
    unit: str
    largest_change: float  # of any one sample, in the channel's unit
    share: float  # of the whole counterfactual's effect
    clause: str  # completes "Had ..."
    shown: tuple[str, str]  # `before` and `after` as the clause has them
    frequency: float | None = None  # in hertz: of impacts, a line, or the middle of a band
    order: str = ""  # its name, where the shaft's speed is known

    def __repr__(self) -> str:
        return f"Edit({self.kind}: {self.clause})"


def find_edits(
    case: Case, window: np.ndarray, weights: np.ndarray | None, findings: dict[int, Finding]
) -> tuple[Edit, ...]:
    """The edits that turn the case into `window`, most important first.

    `weights` is each channel's share of the effect; without it, larger edits count for more.
    A channel with a finding has one edit, however many impacts it touches.
    """
    real = case.directions.unwrapped(case.window.astype(float))
    edited = case.directions.beside(window.astype(float), real)
    energy = np.square(case.offsets(window))
    if weights is not None:
        energy *= (weights / energy.sum(1).clip(min=1e-300))[:, None]
    edits = []
    for channel in np.flatnonzero((window != case.window).any(1)).tolist():
        steps = np.flatnonzero(window[channel] != case.window[channel])
        hole = len(case.times) if channel in findings else _HOLE
        for run in np.split(steps, np.flatnonzero(np.diff(steps) > hole + 1) + 1):
            start, stop = int(run[0]), int(run[-1]) + 1
            old, new = real[channel, start:stop], edited[channel, start:stop]
            name, when = case.channels[channel], case.when(start, stop)
            if finding := findings.get(channel):
                told = _of_frequency(case, channel, finding)
            else:
                rest = np.delete(real[channel], slice(start, stop))
                change = name_change(old, new, rest, case.physical_units[channel], *case.clock)
                told = _of_stretch(case, channel, _on_the_scale(change, case, channel), when)
            largest = float((new - old)[np.abs(new - old).argmax()])
            share = float(energy[channel, start:stop].sum() / energy.sum())
            edits.append(Edit(name, start, stop, when, **told, largest_change=largest, share=share))
    return tuple(sorted(edits, key=lambda edit: -edit.share))


def _on_the_scale(change: Change, case: Case, channel: int) -> Change:
    """A direction turns, and its readings are told as its own scale has them."""
    for own, turn, low, _ in case.directions:
        if own == channel and (change.kind in ("level", "shape", "spike") or change.bound):
            before, after = wrapped(np.array([change.before, change.after]), turn, low).tolist()
            words = "pointed to {after} {when} (instead of {before})"
            words = words if change.kind == "level" else change.words
            return change._replace(before=before, after=after, words=words)
    return change


def _of_stretch(case: Case, channel: int, change: Change, when: str) -> dict[str, Any]:
    after, gap = change.after, abs(change.after - change.before)
    # A slope or a band's RMS is no reading, so the noise of one sample does not limit it.
    fine = gap if change.kind in ("trend", "frequency band") else case.resolution(channel, gap)
    if change.bound and gap:
        # "Stayed below 1.3" must be true of the returned signal, so round away from it.
        digit = min(last_digit(fine), 1)
        after = change.bound * (np.floor(change.bound * after / digit) + 1) * digit
    elif change.kind == "level" and gap:
        # The two figures differ by just what the sentence says, at the cost of a last digit.
        digit = min(last_digit(fine), 1)
        after = (round(change.before / digit) + round((after - change.before) / digit)) * digit
    shown = quantity(change.before, change.unit, fine), quantity(after, change.unit, fine)
    words = change.words.format(when=when, before=shown[0], after=shown[1])
    told = {name: getattr(change, name) for name in ("kind", "measure", "before", "after", "unit")}
    return told | {"clause": f"{case.channels[channel]} {words}", "shown": shown}


def _of_frequency(case: Case, channel: int, found: Finding) -> dict[str, Any]:
    hertz, unit = found.frequency / case.clock[0], case.physical_units[channel]
    order = case.shaft.name(hertz) if case.shaft and found.kind != "frequency band" else ""
    at = f"at {quantity(hertz, 'Hz')}" + (f" ({order})" if order else "")
    gap = abs(found.after - found.before)
    before, after = (quantity(size, unit, gap) for size in (found.before, found.after))
    if found.kind == "impacts":
        what, measure, sizes = f"impacts {at}", "typical peak", f"peaks of {after}"
    elif found.band:
        at = f"at {case.hertz(found.band)}"
        what, measure, sizes = f"band {at}", "RMS", f"{after} RMS"
    else:
        what, measure, sizes = f"line {at}", "RMS", f"{after} RMS"
        if found.harmonics > 0:
            what += f" and {counted(found.harmonics, 'harmonic')}"
    ways = ("weaker in", "absent from"), ("stronger in", "present in")
    where = f"{ways[found.added][found.whole]} {case.channels[channel]}"
    if found.stop - found.start < _MOST_OF_WINDOW * len(case.times):
        where += f" {case.when(found.start, found.stop)}"
    article = "the "
    if found.added and found.whole:
        article = "a " if found.kind == "line" else ""
    return {
        "kind": found.kind,
        "measure": f"{measure} {at}",
        "before": found.before,
        "after": found.after,
        "unit": unit,
        "clause": f"{article}{what} been {where} ({sizes} instead of {before})",
        "shown": (before, after),
        "frequency": hertz,
        "order": order,
    }
