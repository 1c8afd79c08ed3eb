"""What an expert can say of a case."""

from typing import Any, Literal

import msgspec

from ifonly.errors import IfonlyError, match_name
from ifonly.fleet.manifest import Manifest
from ifonly.models.card import Label

LONGEST_NOTE = 10_000
_LARGEST_LIMIT = 1e300


class Agreed(msgspec.Struct, tag_field="kind", tag="agreed"):
    """The alarm is real."""


class Wrong(msgspec.Struct, tag_field="kind", tag="wrong"):
    """The verdict should have been `label`. A model that gives numbers has no label."""

    label: Label | None = None
    scope: Literal["episode", "window"] = "episode"


class Impossible(msgspec.Struct, tag_field="kind", tag="impossible"):
    """A constraint on one channel, named as in `Constraints`."""

    channel: str
    rule: Literal["frozen", "max_change", "max_step"] = "frozen"
    limit: float | None = None


class Note(msgspec.Struct, tag_field="kind", tag="note"):
    text: str


Answer = Agreed | Wrong | Impossible | Note


def decode(record: str) -> Any:
    return msgspec.json.decode(record, type=Answer)


def checked(answer: Answer, manifest: Manifest, verdict: Any) -> Answer:
    """An answer on a case with this verdict, with classes and channels as the study spells them."""
    match answer:
        case Wrong() if manifest.goal.is_class:
            others = [label for label in manifest.shape.classes if label != verdict]
            label = manifest.goal.target if answer.label is None else answer.label
            return Wrong(others[match_name(label, others, "right verdict")], answer.scope)
        case Wrong() if answer.label is not None:
            raise IfonlyError("The model gives numbers, so there is no label to give.")
        case Impossible():
            channel = manifest.channels[match_name(answer.channel, manifest.channels, "channel")]
            if answer.rule == "frozen" and answer.limit is not None:
                raise IfonlyError("A channel that cannot be changed takes no limit. Leave it out.")
            if answer.rule != "frozen" and not 0 < (answer.limit or 0) < _LARGEST_LIMIT:
                raise IfonlyError(
                    "The limit must be a number above 0. For a channel that cannot move, choose "
                    '"It cannot be changed at all".'
                )
            return Impossible(channel, answer.rule, answer.limit)
        case Note(text) if not text.strip():
            raise IfonlyError("The note is empty. Write something, or cancel.")
        case Note(text) if len(text) > LONGEST_NOTE:
            raise IfonlyError(f"The note is too long. Keep it to {LONGEST_NOTE:,} letters.")
        case Note(text):
            return Note(text.strip())
    return answer
