"""The study's groups as the page needs them, and their naming."""

from collections.abc import Sequence
from typing import Any

from ifonly.fleet.grouping.groups import Mode, fault_modes
from ifonly.review.session import ReviewSession

_NOTES = 8  # for each group, so that some are left beside a case's own


class Groups:
    """Cases are grouped again only when a pattern or a name has changed."""

    def __init__(self, session: ReviewSession) -> None:
        self._session = session
        self._known: tuple[int, list[Mode]] = (0, [])

    def view(self) -> list[dict[str, Any]]:
        """The largest first, each with the latest notes on its cases."""
        store = self._session.store
        rows, notes, views = store.patterns(), store.case_notes(), []
        machines = {row["id"]: row["machine"] for row in rows}
        for mode in self._modes(rows):
            own = set(mode.members)
            told = [{"case": n, "name": name, "text": text} for n, name, text in notes if n in own]
            views.append(
                {key: getattr(mode, key) for key in ("name", "named", "new", "pattern", "cause")}
                | {"members": mode.members, "notes": told[:_NOTES]}
                | {"machines": len({machines.get(case) for case in own})}
            )
        return views

    def members(self, case: int) -> list[int]:
        """The cases in the same group as this one."""
        modes = self._modes(self._session.store.patterns())
        return next((mode.members for mode in modes if case in mode.members), [])

    def name(self, cases: Sequence[int], name: str) -> dict[str, list[int]]:
        """Name some cases, and give their earlier names. One that is taken keeps its spelling."""
        earlier = self._session.store.group_names(cases)
        modes = self._modes(self._session.store.patterns())
        taken = {mode.name.casefold(): mode.name for mode in modes if mode.named}
        spelt = taken.get(" ".join(name.split()).casefold(), name)
        self._session.study.name_group(cases, name if spelt in earlier else spelt)
        return earlier

    def _modes(self, patterns: list[Any]) -> list[Mode]:
        mark = hash(tuple(map(tuple, patterns)))
        if mark != self._known[0]:
            with self._session.store.snapshot() as store:
                self._known = mark, fault_modes(store)
        return self._known[1]
