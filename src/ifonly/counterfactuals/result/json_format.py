"""The stored form of an explanation, version 2. Every array comes back bit for bit.

Version 1 lacks fields that have defaults, so it opens as it is.
"""

from typing import Any

import msgspec
import numpy as np

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.clearance import Clearance
from ifonly.counterfactuals.result.counterfactual import Counterfactual, Scores
from ifonly.report.result import Provenance
from ifonly.storage import records
from ifonly.storage.files import PathLike

FORMAT, VERSION = "ifonly-explanation", 2
_ROLES = ("best", "smallest", "firm", "blind_spot")


class _Stretch(msgspec.Struct):
    channel: int
    start: int
    values: list[Any]


class _Member(msgspec.Struct):
    verdict: Any
    scores: Scores
    words: tuple[str, ...]
    weights: np.ndarray | None
    stretches: list[_Stretch]

    @classmethod
    def of(cls, member: Counterfactual) -> "_Member":
        changed = member.window != member.case.window
        edges = np.argwhere(np.diff(changed, prepend=False, append=False)).reshape(-1, 4).tolist()
        stretches = [
            _Stretch(channel, start, member.window[channel, start:stop].tolist())
            for channel, start, _, stop in edges
        ]
        return cls(member.verdict, member.scores, member.words, member.weights, stretches)

    def restored(self, case: Case) -> Counterfactual:
        window = case.window.copy()
        for part in self.stretches:
            window[part.channel, part.start : part.start + len(part.values)] = part.values
        return Counterfactual(case, window, self.verdict, self.scores, self.weights, self.words)


class _Stored(msgspec.Struct):
    """An explanation's fields, with its edits as positions in `counterfactuals`."""

    method: str
    rows: int
    calls: int
    status: str
    reason: str | None
    donor_name: str
    best: int | None
    smallest: int | None
    firm: int | None
    blind_spot: int | None
    front: list[int]
    counterfactuals: list[_Member]
    case: Case
    donor: np.ndarray | None
    provenance: Provenance = Provenance(version="", date="")  # early files have none
    aim: str = "smallest"
    clearance: Clearance | None = None


def encode(fields: dict[str, Any]) -> dict[str, Any]:
    """An explanation's fields as plain values."""
    members = [*dict.fromkeys(filter(None, (*fields["front"], *map(fields.get, _ROLES))))]
    places: dict[str, Any] = {role: members.index(fields[role]) for role in _ROLES if fields[role]}
    places["front"] = [members.index(member) for member in fields["front"]]
    stored = _Stored(**fields | places, counterfactuals=[_Member.of(one) for one in members])
    return msgspec.to_builtins(stored, enc_hook=records.packed)


def decode(source: PathLike) -> dict[str, Any]:
    """An explanation's fields, from JSON or from the path of a file of it."""
    return records.read(source, FORMAT, VERSION, _fields)


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    stored = msgspec.convert(record, _Stored, dec_hook=records.unpacked)
    fields = msgspec.structs.asdict(stored)
    members = [member.restored(stored.case) for member in fields.pop("counterfactuals")]
    roles = {role: members[fields[role]] for role in _ROLES if fields[role] is not None}
    return fields | roles | {"front": tuple(members[place] for place in stored.front)}
