"""Takes one delivery into a study, at a cost that depends only on what it changes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.grid import LONGEST_BRIDGE
from ifonly.data.panel import Panel
from ifonly.data.windows import Windows
from ifonly.fleet.digests import plain_ids, window_digests
from ifonly.fleet.growth.episodes import Change, Episodes
from ifonly.fleet.growth.incidents import settle_incidents
from ifonly.fleet.growth.judge import ANSWER, Judge
from ifonly.fleet.growth.lives import Lives, Overlap, compared
from ifonly.fleet.growth.rows import Cutter, Stretch, merged
from ifonly.fleet.sources.delivery import Delivery
from ifonly.fleet.store.episodes import EpisodeStore
from ifonly.fleet.store.machines import Machine
from ifonly.fleet.store.series import VERDICT, Series
from ifonly.fleet.timebase import Timebase

_SLACK = 1.1  # so that old readings are dropped now and then, and not with every delivery


@dataclass(frozen=True)
class Terms:
    """How a study judges whatever it is given."""

    judge: Judge
    reference: Windows
    stride: int
    pick: str
    model: str  # the name that its cases record


@dataclass
class _Offer:
    """A machine's windows from a delivery, which take the place of those that `replaces` spans."""

    machine: Machine
    rows: np.ndarray  # positions among the delivery's windows, in time order
    replaces: tuple[float, float] = (np.inf, np.inf)
    trouble: str | None = None  # None where the machine's last row is not concerned


class Intake:
    """Use one for each delivery, on a store that is within a transaction."""

    def __init__(self, store: EpisodeStore, terms: Terms, delivery: Delivery) -> None:
        self._store, self._terms, self._delivery = store, terms, delivery
        self._source = store.mark(delivery.name, delivery.bookmark, delivery.note)
        self._settings, self._like = store.settings(), terms.reference[0]
        settled = self._like.length // (2 * terms.stride)
        self._episodes = Episodes(store, terms.pick, terms.model, settled)

    def run(self) -> None:
        data, settings = self._delivery.data, self._settings
        if data is None or not len(data):
            return
        if isinstance(data, Windows) and data.ends is None:
            self._take_untimed(data)
            return
        settings.timebase = self._timebase = settings.timebase or Timebase.of(
            data, self._terms.reference
        )
        self._cutter = Cutter(self._like, self._timebase, self._terms.stride)
        self._readings = self._store.readings(len(self._like.channels))
        self._lives = Lives(
            self._store, self._delivery.name, self._source, self._timebase.clock.dated
        )
        before = {machine.id: replace(machine) for machine in self._lives.all}
        self._met: dict[int, Machine] = {}
        if not settings.reading:
            settings.runs, settings.reading = settings.runs + 1, True
        settings.deliveries += 1
        if isinstance(data, Panel):
            self._take_table(data)
        else:
            self._take_windows(data)
        self._note_the_absent(before)
        self._store.save_machines([m for m in self._lives.all if m != before.get(m.id)])
        self._store.add_origins(self._source, set(self._met))
        self._store.set_settings(settings)

    def _take_table(self, panel: Panel) -> None:
        cutter, delivery, stretches = self._cutter, self._delivery, []
        sparse = panel.info.tags is not None
        for unit, new in cutter.units(panel, self._source, sparse):
            machine = self._machine(unit, str(panel.unit or "machine"), self._readings, new)
            old = self._readings.load(
                machine.id, new["key"][0], new["key"][-1], 2 * cutter.reach + 1
            )
            rows, changed = merged(old, new, delivery.how)
            if len(changed):
                stretches.append(cutter.around(machine, rows, changed))
                self._readings.replace(machine.id, old, rows)
        if not stretches:
            return
        cut, offers = cutter.cut(stretches), []
        for place, (machine, rows, low, high) in enumerate(stretches):
            if machine.kept is not None and rows["key"][0] <= machine.kept:
                # Windows over rows that were dropped cannot be cut again, and keep their verdicts.
                known = rows["key"][np.searchsorted(rows["key"], machine.kept) + cutter.reach :]
                low = max(low, known[0]) if len(known) else np.inf
            trouble = cut.troubles.get(place, "") if high == np.inf else None
            offers.append(
                _Offer(machine, np.arange(*cut.bounds[place : place + 2]), (low, high), trouble)
            )
        if cut.windows is not None:
            cut.verdicts["digest"] = window_digests(cut.windows)
        self._settle(offers, cut.windows, cut.verdicts, "key")
        for machine, *_ in stretches:
            steps = (machine.last - (machine.kept or machine.first)) / self._timebase.step
            if steps > _SLACK * cutter.kept:
                machine.kept = self._readings.trim(machine.id, cutter.kept) or machine.kept

    def _take_windows(self, windows: Windows) -> None:
        verdicts, offers = self._blank_verdicts(windows), []
        verdicts["key"] = self._timebase.keys(windows.ends)
        stopped = {str(unit.unit_id): unit for unit in windows.unjudged}
        ids = pd.Series(
            np.zeros(len(windows)) if windows.unit_ids is None else plain_ids(windows.unit_ids)
        )
        for rows in ids.groupby(ids, sort=False).indices.values():
            rows = rows[np.argsort(verdicts["key"][rows], kind="stable")]
            keys = verdicts["key"][rows]
            # Windows that end at the same time are told apart by the last digits of their keys.
            keys += (np.arange(len(keys)) - np.searchsorted(keys, keys)) * np.spacing(keys)
            verdicts["key"][rows] = keys
            unit = None if windows.unit_ids is None else ids.iloc[rows[:1]].tolist()[0]
            machine = self._machine(unit, windows.unit_name, self._store.verdicts, verdicts[rows])
            verdicts["joined"][rows] = self._joined(machine, windows, rows, keys)
            trouble = stopped.pop(str(unit)).why if str(unit) in stopped else ""
            offers.append(
                _Offer(machine, rows, trouble=trouble if keys[-1] >= machine.last else None)
            )
        for record in stopped.values():
            if record.last_judged is None:
                last = np.zeros(1, VERDICT)
                last["key"] = self._timebase.keys([record.last_row])
                unit = np.asarray(record.unit_id).tolist()
                machine = self._machine(unit, windows.unit_name, self._store.verdicts, last)
                machine.trouble = record.why
        self._settle(offers, windows, verdicts, "position")

    def _joined(
        self, machine: Machine, windows: Windows, rows: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        """Which of a machine's windows keep its rhythm, with no reading left out before them."""
        known = self._store.verdicts.load(machine.id, keys[0], keys[-1], 1)["key"]
        every = np.union1d(known, keys)
        moves = np.diff(self._timebase.steps(every), prepend=-np.inf)[np.searchsorted(every, keys)]
        if len(keys) > 1:
            machine.stride = float(np.sort(moves[1:])[(len(keys) - 2) // 2])
        longest = min(windows.length + 0.5, 1.5 * (machine.stride or np.inf))
        joined = moves <= longest
        for place in np.flatnonzero(~joined & (moves <= longest + LONGEST_BRIDGE)):
            filled = windows[rows[place]].filled  # a row that was bridged ends no window
            joined[place] = filled is not None and filled[0, :, -LONGEST_BRIDGE - 1 :].all(0).any()
        return joined

    def _take_untimed(self, windows: Windows) -> None:
        verdicts = self._blank_verdicts(windows)
        given = {place: row for row, place in enumerate(verdicts[["position", "digest"]].tolist())}
        for case, file, *place in self._store.untimed_cases(self._delivery.name):
            if given.pop(tuple(place), None) is None and file:
                self._store.drop_alarms(case, -np.inf)
                self._store.sum_up(case)
        rows = np.array(list(given.values()), int)
        self._terms.judge(windows[rows], verdicts, rows)
        self._episodes.settle_untimed(windows[rows], verdicts[rows])

    def _blank_verdicts(self, windows: Windows) -> np.ndarray:
        verdicts = np.zeros(len(windows), VERDICT)
        verdicts["digest"], verdicts["position"] = window_digests(windows), range(len(windows))
        verdicts["source"] = self._source
        return verdicts

    def _machine(self, unit: Any, noun: str, series: Series, new: np.ndarray) -> Machine:
        """The machine that has these rows or verdicts, moved on to the last of them."""
        first, last = new["key"][[0, -1]].tolist()

        def overlap(machine: Machine) -> Overlap:
            if len(old := series.load(machine.id, first, last)):
                return compared(old, new)
            # Either they fill a hole in its record, or its readings of that time are gone.
            judged = self._store.verdicts.load(machine.id, first, last)["key"]
            return "other" if ((judged >= first) & (judged <= last)).any() else "none"

        machine, name = self._lives.find(unit, noun, new["key"], overlap), self._delivery.name
        if machine.phase is None:
            machine.phase = self._phase(unit, first)
        machine.first = min(machine.first, first)
        if last > machine.last:
            machine.advance = last - machine.last if machine.last > -np.inf else None
            machine.last, machine.source, machine.heard = last, name, self._delivery.arrived
            machine.run, machine.delivery = self._settings.runs, self._settings.deliveries
            machine.missed = machine.retired = False
        self._met[machine.id] = machine
        return machine

    def _phase(self, unit: Any, first: float) -> int:
        """So that the first rows end a window or, in a study of version 2, its cases' rows do."""
        if (stride := self._terms.stride) == 1:
            return 0
        timebase, time = self._timebase, self._store.version_2_time(unit)
        if time is not None and isinstance(time, str) == timebase.clock.dated:
            return int(timebase.step_numbers(timebase.stored_keys([time]))[0])
        return int(self._timebase.step_numbers([first])[0] + self._like.length - 1) % stride

    def _note_the_absent(self, before: dict[int, Machine]) -> None:
        """Cycle numbers do not tell how late a machine is. Those that used to come with it do."""
        now = self._settings
        moved = [
            before[m.id]
            for m in self._met.values()
            if m.id in before and m.delivery == now.deliveries
        ]
        deliveries, runs = {m.delivery for m in moved}, {m.run for m in moved} - {now.runs}
        for machine in self._lives.all:
            machine.missed = machine.missed or machine.delivery in deliveries or machine.run in runs

    def _settle(
        self, offers: list[_Offer], windows: Windows | None, verdicts: np.ndarray, order: str
    ) -> None:
        """Ask the model about the windows that are new or changed, and follow its answers."""
        series, lasts = self._store.verdicts, self._settings.lasts
        unknown, olds = np.ones(len(verdicts), bool), []
        for offer in offers:
            new = verdicts[offer.rows]
            low = min(offer.replaces[0], new["key"].min(initial=np.inf))
            olds.append(old := series.load(offer.machine.id, low, margin=2 * lasts + 1))
            _, ours, theirs = np.intersect1d(old["key"], new["key"], True, return_indices=True)
            same = (old["digest"][ours] == new["digest"][theirs]) & ~np.isnan(old["lead"][ours])
            rows = offer.rows[theirs[same]]
            for name in (*ANSWER, "source", "position"):
                verdicts[name][rows] = old[name][ours[same]]
            undecided = old["key"][ours] < offer.replaces[0]
            verdicts["joined"][offer.rows[theirs]] |= undecided & old["joined"][ours]
            unknown[rows] = False
        if windows is not None:
            self._terms.judge(windows[unknown], verdicts, np.flatnonzero(unknown))
        changes, adopting = [], self._store.has_version_2_cases()
        for offer, old in zip(offers, olds, strict=True):
            machine, new, (low, high) = offer.machine, verdicts[offer.rows], offer.replaces
            if adopting:
                self._store.adopt(machine, new, self._timebase)
            gone = ((old["key"] >= low) & (old["key"] <= high)) | np.isin(old["key"], new["key"])
            every = np.concatenate([old[~gone], new])
            every = every[np.argsort(every["key"], kind="stable")]
            if order == "key":
                every["position"] = np.arange(len(every)) + (old["position"][0] if len(old) else 0)
            window = partial(self._window, machine, windows, offer.rows, new["key"])
            if (since := _first_difference(old, every)) is not None:
                series.replace(machine.id, old, every)
                machine.stretches += int((~every["joined"]).sum() - (~old["joined"]).sum())
                changes.append(Change(machine, every, since, window))
                self._find_baseline(changes[-1])
            self._sum_up(offer, every)
        self._episodes.settle(changes, self._timebase, order)
        for machine, every, since, _ in changes:
            settle_incidents(self._store, machine, every, since, lasts)

    def _sum_up(self, offer: _Offer, verdicts: np.ndarray) -> None:
        machine, answered = offer.machine, verdicts["key"][~np.isnan(verdicts["lead"])]
        machine.judged = float(answered[-1]) if len(answered) else None
        if offer.trouble is not None:
            failed = len(verdicts) and np.isnan(verdicts["lead"][-1])
            machine.trouble = offer.trouble or ("the model fails on them." if failed else "")

    def _find_baseline(self, change: Change) -> None:
        machine, calm = change.machine, change.verdicts["key"][change.verdicts["lead"] > 0]
        settled = machine.calm is not None and machine.calm < change.since
        if len(calm) and not settled and (first := change.window(calm[0])):
            machine.calm = float(calm[0])
            self._store.set_baseline(machine.id, first)

    def _window(
        self,
        machine: Machine,
        windows: Windows | None,
        rows: np.ndarray,
        keys: np.ndarray,
        key: float,
        with_past: bool = False,
    ) -> Windows | None:
        """One of the delivery's windows, or else one that is cut from the study's readings."""
        place, cutter = np.searchsorted(keys, key), self._cutter
        window = windows[rows[place]] if windows and key in keys[place : place + 1] else None
        if window and isinstance(self._delivery.data, Windows):
            return window
        if with_past or not window:
            stored = self._readings.load(machine.id, key, key, cutter.looks_back)
            if not len(stored := stored[stored["key"] <= key]):
                return None
        if not (window := window or cutter.cut([Stretch(machine, stored, key, key)]).windows):
            return None
        window = window.replace(unit_ids=None if machine.unit is None else np.array([machine.unit]))
        return window.replace(earlier=cutter.earlier(window, stored)) if with_past else window


def _first_difference(old: np.ndarray, new: np.ndarray) -> float | None:
    """The key from which two series of verdicts differ."""
    shared, raw = min(len(old), len(new)), f"V{old.dtype.itemsize}"
    place = int(np.r_[old[:shared].view(raw) != new[:shared].view(raw), True].argmax())
    keys = [float(series["key"][place]) for series in (old, new) if place < len(series)]
    return min(keys, default=None)
