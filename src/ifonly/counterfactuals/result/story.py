"""Tells many edits as one: the frequency that they share, or the channels that move together."""

from dataclasses import dataclass

import numpy as np

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.edits import Edit
from ifonly.text import counted, joined, quantity

_MOST_CLAUSES, _NAMED_CHANNELS = 3, 2
_ENOUGH_SHARE = 0.8
_ONE_WAY = 0.6  # of a channel's movement that does not cancel out
_TOGETHER = 0.5  # of the shorter of two edits lies within the other
_MOVEMENT_SHARE = 0.6
_SAME_SPAN = 0.8  # of a movement's span: a channel that is edited for less gets its own times


@dataclass(frozen=True)
class Movement:
    """Channels that an edit shifts at the same time, most important first."""

    channels: list[int]
    shifts: np.ndarray  # the mean change of each one's edited samples
    spans: np.ndarray  # (channels, 2): the start and stop of those samples
    anchor: int | None  # the point of the unit's past at which they stood so


def find_movement(case: Case, window: np.ndarray, edits: tuple[Edit, ...]) -> Movement | None:
    """The shift that makes up most of an edit of several channels, if there is one."""
    change = window.astype(float) - case.window
    edited, shares = change != 0, np.zeros(len(change))
    for edit in edits:
        shares[case.channels.index(edit.channel)] += edit.share * (edit.frequency is None)
    counts = edited.sum(1)
    shifted = (np.abs(change.sum(1)) >= _ONE_WAY * np.abs(change).sum(1)) & (counts > 2)
    shifted[[channel for channel, *_ in case.directions]] = False  # none is higher or lower
    ranked = [c for c in np.argsort(-shares, kind="stable").tolist() if shifted[c] and shares[c]]
    if not ranked:
        return None
    overlaps = (edited & edited[ranked[0]]).sum(1)
    channels = [c for c in ranked if overlaps[c] >= _TOGETHER * min(counts[c], counts[ranked[0]])]
    if len(channels) < 2 or shares[channels].sum() < _MOVEMENT_SHARE:
        return None
    edited, counts, anchor = edited[channels], counts[channels], None
    shifts = change[channels].sum(1) / counts
    if case.past is not None:
        levels = (case.past.corrected(window)[channels] * edited).sum(1) / counts
        span = int(counts.mean())
        anchor = case.past.closest(channels, levels, shifts, case.scales[channels], span)
    spans = np.c_[edited.argmax(1), edited.shape[1] - edited[:, ::-1].argmax(1)]
    return Movement(channels, shifts, spans, anchor)


def condition(case: Case, edits: tuple[Edit, ...], movement: Movement | None) -> str:
    """What completes "Had ...": the edits that matter in words, and a count of the rest."""
    if told := of_one_frequency(edits):
        lead = told[0]
        change = lead.clause
        if others := [edit.channel for edit in told[1:]]:
            change += f", and likewise in {_channels(others)}"
        if weighty := [
            edit for edit in edits if edit not in told and edit.share > max(e.share for e in told)
        ]:
            change, told = f"{change}, and {weighty[0].clause}", [*told, weighty[0]]
    elif movement:
        names = [case.channels[channel] for channel in movement.channels]
        change, told = _moved(case, movement), [edit for edit in edits if edit.channel in names]
    else:
        shares = np.cumsum([edit.share for edit in edits])
        count = min(_MOST_CLAUSES, int(np.searchsorted(shares, _ENOUGH_SHARE)) + 1)
        count += len(edits) == count + 1 and count < _MOST_CLAUSES
        told = list(edits[:count])
        change = joined([edit.clause for edit in told]) or "nothing changed"
    if rest := [edit.channel for edit in edits if edit not in told]:
        change += f", with {counted(len(rest), 'lesser edit')} in {_channels(rest)}"
    return change


def of_one_frequency(edits: tuple[Edit, ...]) -> list[Edit]:
    """The edits about the frequency that matters most, led by the one that changes it most."""
    named = [edit for edit in edits if edit.frequency is not None]
    alike = [edit for edit in named if _alike(edit, named[0])]
    return sorted(
        alike, key=lambda edit: min(edit.before, edit.after) / max(edit.before, edit.after)
    )


def _moved(case: Case, movement: Movement) -> str:
    count = len(movement.channels)
    named = count if count <= _MOST_CLAUSES else _NAMED_CHANNELS
    parts = []
    for channel, shift in zip(movement.channels[:named], movement.shifts, strict=False):
        size = quantity(abs(shift), case.physical_units[channel], case.resolution(channel, shift))
        parts.append((case.channels[channel], f"{size} {'higher' if shift > 0 else 'lower'}"))
    listed, more = [" ".join(part) for part in parts], count - named
    start, stop = int(movement.spans.min()), int(movement.spans.max())
    whole, when = stop - start == len(case.times), case.when(start, stop)
    if case.past is not None and movement.anchor is not None:
        then = case.past.when(movement.anchor, case.time_name, case.time_unit)
        if more:
            listed.append(f"{more} more moving with them")
        run = "run" if whole else f"run {when}"
        return f"{case.past.subject} {run} as it did around {then} ({', '.join(listed)})"
    listed[0] = " been ".join(parts[0])
    others = f", with {more} more channels moving with them" if more else ""
    spans = movement.spans[:named]
    if np.diff(spans).min() >= _SAME_SPAN * (stop - start):
        return f"{joined(listed)} {when}{others}"
    each = zip(listed, spans.tolist(), strict=True)
    return joined(f"{part} {case.when(*span)}" for part, span in each) + others


def _alike(edit: Edit, lead: Edit) -> bool:
    same_way = (edit.after > edit.before) == (lead.after > lead.before)
    near = abs((edit.frequency or 0) / (lead.frequency or 1) - 1) < 0.02
    return edit.kind == lead.kind and near and same_way


def _channels(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return " and ".join(names) if len(names) < 3 else f"{len(names)} channels"
