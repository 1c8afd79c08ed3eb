"""The stored form of an explanation, version 2. Every array comes back bit for bit.

Version 1 lacks fields that have defaults, so it opens as it is.
"""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.clearance import Clearance
from ifonly.counterfactuals.result.counterfactual import Counterfactual, Scores
from ifonly.errors import IfonlyError
from ifonly.report.result import Provenance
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
    return msgspec.to_builtins(stored, enc_hook=_packed)


def decode(source: PathLike) -> dict[str, Any]:
    """An explanation's fields, from JSON or from the path of a file of it."""
    inline = isinstance(source, str) and source.lstrip().startswith("{")
    name = "The text" if inline else source
    try:
        record = msgspec.json.decode(str(source) if inline else Path(source).read_bytes())
        if record["format"] != FORMAT:
            raise KeyError("format")
        if record["version"] <= VERSION:
            return _fields(msgspec.convert(record, _Stored, dec_hook=_unpacked))
    except OSError as error:
        raise IfonlyError(f"Cannot read {source}: {error.strerror}. Check the path.") from error
    except (msgspec.MsgspecError, ValueError, LookupError, TypeError) as error:
        raise IfonlyError(
            f"{name} is not a whole ifonly explanation. Give what to_json or --json wrote."
        ) from error
    raise IfonlyError(f"{name} was written by a newer ifonly. Upgrade to open it.")


def _fields(stored: _Stored) -> dict[str, Any]:
    fields = msgspec.structs.asdict(stored)
    members = [member.restored(stored.case) for member in fields.pop("counterfactuals")]
    roles = {role: members[fields[role]] for role in _ROLES if fields[role] is not None}
    return fields | roles | {"front": tuple(members[place] for place in stored.front)}


def _packed(value: np.ndarray | np.generic) -> Any:
    plain = (value.astype(str) if value.dtype.kind == "M" else value).tolist()
    return {"dtype": value.dtype.name, "values": plain} if value.ndim else plain


def _unpacked(_: type, record: dict[str, Any]) -> np.ndarray:
    return np.array(record["values"], record["dtype"])
