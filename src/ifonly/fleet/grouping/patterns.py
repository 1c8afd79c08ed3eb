"""Keeps the patterns of a study's cases up to date."""

from collections.abc import Callable

import numpy as np

from ifonly.data.regimes import Regimes
from ifonly.fleet.digests import window_digests
from ifonly.fleet.grouping.departures import Departures
from ifonly.fleet.store.groups import GroupStore


def measure_patterns(store: GroupStore, departures: Callable[[], Departures]) -> None:
    """Within a transaction, for the cases whose strongest window or baseline has changed."""
    for case, life, _ in store.stale_patterns():
        store.set_pattern(case, departures()(store.strongest_window(case), store.baseline(life)))


def measure_version_2_patterns(store: GroupStore) -> None:
    """For a study of version 2, without its model. Its reference is often all of its data."""
    manifest = store.manifest()
    if not (manifest and manifest.data and store.stale_patterns()) or store.machines():
        return
    reference, alarms = store.reference(), store.alarm_digests()
    rows = {digest: row for row, digest in enumerate(window_digests(reference))}
    last = {case: rows[digest] for case, digest in alarms if digest in rows}
    healthy = np.ones(len(reference), bool)
    healthy[[rows[digest] for _, digest in alarms if digest in rows]] = False
    departures = Departures(reference, healthy, Regimes.fit(reference, reference.settings))
    ids = reference.unit_ids
    with store.transaction() as store:
        for case, *_ in store.stale_patterns():
            window, baseline = store.window(case), None
            if case in last:
                own = np.flatnonzero(healthy & (ids is None or ids == ids[last[case]]))
                window, baseline = reference[last[case]], reference[own[0]] if len(own) else None
            store.set_pattern(case, departures(window, baseline))
