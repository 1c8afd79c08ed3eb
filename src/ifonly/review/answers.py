"""What an expert can say of a case."""

from typing import Annotated, Any, Literal

import msgspec

from ifonly.errors import IfonlyError, match_name
from ifonly.fleet.manifest import Manifest
from ifonly.models.card import Label

LONGEST_NOTE = 10_000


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
    limit: Annotated[float, msgspec.Meta(gt=0, lt=1e300)] | None = None


class Note(msgspec.Struct, tag_field="kind", tag="note"):
    text: Annotated[str, msgspec.Meta(pattern=r"\S", max_length=LONGEST_NOTE)]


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
            if (answer.rule == "frozen") != (answer.limit is None):
                raise IfonlyError("Give a limit for how far or how fast, and none to freeze.")
            return Impossible(channel, answer.rule, answer.limit)
    return answer
