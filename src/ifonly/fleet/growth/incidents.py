"""Alarms that last. A machine's status and its messages follow these, and so do not flicker.

With `lasts` at 3, an incident is raised by 3 alarms among 5 consecutive windows, and cleared by 6
windows without one. A gap in the readings is no evidence either way.
"""

from typing import Any

import numpy as np

from ifonly.fleet.store.episodes import EpisodeStore
from ifonly.fleet.store.machines import Machine


def settle_incidents(
    store: EpisodeStore, machine: Machine, verdicts: np.ndarray, since: float, lasts: int
) -> None:
    """Follow `verdicts`, which have changed from the key `since` up to the machine's last."""
    verdicts = verdicts[~np.isnan(verdicts["lead"])]
    keys, alarms = verdicts["key"], verdicts["lead"] <= 0
    machine.unconfirmed = int(alarms[-(2 * lasts - 1) :].sum())
    known = store.incidents(machine.id, since)
    standing = known[0] if known and known[0]["raised"] < since else None
    found: list[Any] = [[standing["since"], standing["raised"], None]] if standing else []
    sums, place = np.r_[0, alarms.cumsum()], np.arange(len(keys))
    raising = alarms & (sums[1:] - sums[(place + 2 - 2 * lasts).clip(0)] >= lasts)
    clearing = sums[1:] == sums[(place + 1 - 2 * lasts).clip(0)]
    events = np.flatnonzero((raising | clearing) & (keys >= since))
    turns = events[np.diff(raising[events], prepend=standing is not None)]
    for turn in turns:
        if raising[turn]:
            start = max(turn + 2 - 2 * lasts, 0)
            found.append([keys[start + alarms[start:].argmax()], keys[turn], None])
        else:
            found[-1][2] = keys[turn]
    for first, raised, cleared in found:
        end = np.inf if cleared is None else cleared
        same = [
            old
            for old in known
            if old["since"] <= end and (old["cleared"] is None or old["cleared"] > first)
        ]
        store.set_incident(same[0]["id"] if same else None, machine.id, first, raised, cleared)
        if same:
            known.remove(same[0])
    for old in known:
        store.drop_incident(old["id"])
