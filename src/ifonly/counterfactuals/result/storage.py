"""Explanations as versioned JSON. Every array comes back bit for bit."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ifonly.counterfactuals.goals import Band
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.explanation import Counterfactual, Explanation, Scores
from ifonly.errors import IfonlyError
from ifonly.storage.files import PathLike

FORMAT, VERSION = "ifonly-explanation", 1
_ROLES = ("best", "smallest", "firm", "blind_spot")
_PLAIN = ("method", "rows", "calls", "status", "reason", "donor_name")
_CASE_ARRAYS = ("original", "times", "scales", "normal")


def dump(result: Explanation) -> str:
    """The sentence and the edits are there for other programs; `load` works them out again."""
    named = {role: getattr(result, role) for role in _ROLES}
    members = list(dict.fromkeys(m for m in (*result.front, *named.values()) if m is not None))
    case = vars(result.case) | {name: _pack(getattr(result.case, name)) for name in _CASE_ARRAYS}
    if isinstance(case["target"], Band):
        case["target"] = asdict(case["target"])
    record = {
        "format": FORMAT,
        "version": VERSION,
        "found": result.found,
        "sentence": result.sentence,
        "edits": [asdict(edit) for edit in result.edits],
        "scores": result.scores and asdict(result.scores),
        **{name: getattr(result, name) for name in _PLAIN},
        **{role: member and members.index(member) for role, member in named.items()},
        "front": [members.index(member) for member in result.front],
        "counterfactuals": [_pack_member(member) for member in members],
        "case": case,
        "donor": _pack(result.donor),
    }
    return json.dumps(record, allow_nan=False)


def load(source: PathLike) -> Explanation:
    inline = isinstance(source, str) and source.lstrip().startswith("{")
    name = "The text" if inline else source
    try:
        record = json.loads(str(source) if inline else Path(source).read_bytes())
        if record["format"] != FORMAT:
            raise KeyError("format")
        if record["version"] > VERSION:
            raise IfonlyError(f"{name} was written by a newer ifonly. Upgrade to open it.")
        return _unpack_record(record)
    except OSError as error:
        raise IfonlyError(f"Cannot read {source}: {error.strerror}. Check the path.") from error
    except IfonlyError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise IfonlyError(
            f"{name} is not a whole ifonly explanation. Give what to_json or --json wrote."
        ) from error


def _unpack_record(record: dict[str, Any]) -> Explanation:
    fields = record["case"] | {name: _unpack(record["case"][name]) for name in _CASE_ARRAYS}
    fields |= {name: tuple(fields[name]) for name in ("channels", "physical_units")}
    if isinstance(fields["target"], dict):
        fields["target"] = Band(**fields["target"])
    case = Case(**fields)
    members = [_unpack_member(case, member) for member in record["counterfactuals"]]
    return Explanation(
        case=case,
        front=tuple(members[index] for index in record["front"]),
        donor=_unpack(record["donor"]),
        **{name: record[name] for name in _PLAIN},
        **{role: members[record[role]] for role in _ROLES if record[role] is not None},
    )


def _pack_member(member: Counterfactual) -> dict[str, Any]:
    stretches = []
    for channel, (real, edited) in enumerate(zip(member.case.window, member.window, strict=True)):
        edges = np.flatnonzero(np.diff(real != edited, prepend=False, append=False)).tolist()
        stretches += [
            {"channel": channel, "start": start, "values": edited[start:stop].tolist()}
            for start, stop in zip(edges[::2], edges[1::2], strict=True)
        ]
    return {
        "verdict": member.verdict,
        "scores": asdict(member.scores),
        "words": member.words,
        "weights": _pack(member.weights),
        "stretches": stretches,
    }


def _unpack_member(case: Case, record: dict[str, Any]) -> Counterfactual:
    window = case.window.copy()
    for stretch in record["stretches"]:
        start, values = stretch["start"], stretch["values"]
        window[stretch["channel"], start : start + len(values)] = values
    scores, weights = Scores(**record["scores"]), _unpack(record["weights"])
    return Counterfactual(case, window, record["verdict"], scores, weights, tuple(record["words"]))


def _pack(array: np.ndarray | None) -> dict[str, Any] | None:
    if array is None:
        return None
    values = array.astype(str) if array.dtype.kind == "M" else array
    return {"dtype": array.dtype.name, "values": values.tolist()}


def _unpack(record: dict[str, Any] | None) -> np.ndarray | None:
    return None if record is None else np.array(record["values"], record["dtype"])
