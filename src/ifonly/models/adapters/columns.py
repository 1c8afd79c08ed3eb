"""Where in a window each named column of a model's input lies: its channel and its step."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ifonly.data.names import split_unit
from ifonly.errors import IfonlyError, listing
from ifonly.models.adapters.base import RECIPE, Frame
from ifonly.models.inputs import from_layout

Style = Literal["lag", "step"]

# A stem must end before a bare "t" or "l", or every "current3" would have a lag.
_APART, _GAP = r"(?:(?P<stem>.*?)[-_ .:@(\[]+)?", r"[-_ .:@(\[]*"
_BACK = r"(?:lag(?:ged)?|shift(?:ed)?|prev(?:ious)?|back|past)"
_MINUS = r"(?:t[ _]?(?:-|−|minus|m)|minus|l)[ _]?"
_PATTERNS: list[tuple[Style, re.Pattern[str]]] = [
    (style, re.compile(pattern, re.IGNORECASE))  # type: ignore[misc]
    for style, pattern in [
        ("lag", rf"(?P<stem>.*?){_GAP}{_BACK}[ _(\[=.]*(?P<number>\d+)[)\]]?"),
        ("lag", rf"{_BACK}[ _]*(?P<number>\d+)[\W_]+(?P<stem>.+)"),
        ("lag", rf"{_APART}{_MINUS}(?P<number>\d+)[)\]]?"),
        ("lag", rf"{_MINUS}(?P<number>\d+)[\W_]+(?P<stem>.+)"),
        ("lag", rf"{_APART}(?P<number>\d+){_GAP}(?:steps?{_GAP})?(?:ago|back|lag)"),
        ("lag", r"(?P<stem>.*?)[ _(\[]-(?P<number>\d+)[)\]]?"),
        ("lag", rf"{_APART}(?:t|now|current)(?P<number>)[)\]]?"),
        ("step", rf"{_APART}(?:t|s|step|time|sample)[ _+]?(?P<number>\d+)[)\]]?"),
        ("step", r"(?:t|step)[ _]?(?P<number>\d+)[\W_]+(?P<stem>.+)"),
        ("step", rf"(?P<stem>.*?){_GAP}(?P<number>\d+)[)\]]?"),
    ]
]
_COUNTER = re.compile(
    r"(|[cfvx]|col(umn)?|feat(ure)?|var|attr?|dim|in(put)?|val(ue)?)[ _]?(\d+)", re.IGNORECASE
)


class Columns(NamedTuple):
    """For each column, the position of its channel, and how many steps before the last it lies."""

    channels: np.ndarray
    lags: np.ndarray

    @classmethod
    def of_last_row(cls, frame: Frame) -> "Columns":
        return cls(np.arange(frame.channels), np.zeros(frame.channels, int))

    def take(self, batch: np.ndarray, layout: str) -> np.ndarray:
        """The model's table, with a row for each window."""
        return np.ascontiguousarray(from_layout(batch, layout)[:, self.channels, -1 - self.lags])


class _Reading(NamedTuple):
    stem: str
    style: Style | None = None  # None for a channel's plain name
    number: int = 0


def columns_named(features: Sequence[str], frame: Frame) -> Columns | None:
    """None where the names only count the columns, as x0, x1, … do. Unknown ones are refused."""
    names = frame.names
    if not features or (_are_counted(features) and not _are_channels(features, names)):
        return None
    if names is None:
        names = _channels_among(features, frame)
    found = _find(features, names)
    if unknown := [name for name, place in found.items() if place is None]:
        raise IfonlyError(
            f"The model was fitted on columns that are no readings of the channels "
            f"{listing(names, 6)}: {listing(unknown, 8)}. It needs channels of those names, alone "
            f"or with a step, as in '{names[0]}_lag0' or '{names[0]}_t-3'. {RECIPE}"
        )
    readings = [place[1] for place in found.values() if place]
    channels = np.array([place[0] for place in found.values() if place])
    lags = _lags(readings, channels, features, frame.length)
    if len({*zip(channels, lags, strict=True)}) < len(features):
        raise _unclear(features, "some name the same reading")
    return Columns(channels, lags)


def channels_named(features: Sequence[str], names: Sequence[str]) -> set[str]:
    """Those of `names` that the features are readings of; none unless all of them are."""
    places = list(_find(features, tuple(map(str, names))).values())
    return {names[place[0]] for place in places if place} if all(places) else set()


def length_named(features: Sequence[str]) -> int | None:
    """The window length that such names call for, if they tell of steps at all."""
    if not features or _are_counted(features):
        return None
    readings = [_likeliest(name) for name in features]
    if lags := [reading.number for reading in readings if reading.style == "lag"]:
        return max(lags) + 1 if max(lags) else None
    numbers, stems = {r.number for r in readings}, {r.stem for r in readings}
    # The numbers of one stem alone may well be those of sensors.
    is_grid = len(numbers) > 1 and len(stems) > 1 and len(numbers) * len(stems) == len(features)
    return len(numbers) if is_grid and all(r.style for r in readings) else None


def _find(
    features: Sequence[str], names: tuple[str, ...]
) -> dict[str, tuple[int, _Reading] | None]:
    """For each feature, its channel's position and the reading of its name that leads there."""
    folded = Counter(map(_fold, names))
    positions = {"": 0} if len(names) == 1 else {}
    positions |= {_fold(name): i for i, name in enumerate(names) if folded[_fold(name)] == 1}
    exact = {name: i for i, name in enumerate(names)}

    def places(feature: str) -> Iterator[tuple[int, _Reading]]:
        for reading in (readings := _readings(feature)):
            if (at := exact.get(reading.stem, positions.get(_fold(reading.stem)))) is not None:
                yield at, reading
        for reading in readings:  # last, since "(t-1)" could pass for a unit
            if (stem := _fold(split_unit(reading.stem.replace("_", " "))[0])) in positions:
                yield positions[stem], reading

    return {feature: next(places(feature), None) for feature in features}


def _lags(
    readings: list[_Reading], channels: np.ndarray, features: Sequence[str], length: int
) -> np.ndarray:
    numbers = np.array([reading.number for reading in readings])
    styles, first, last = {reading.style for reading in readings}, numbers.min(), numbers.max()
    if "step" not in styles:
        if last - first >= length or (last >= length and first != 1):
            furthest = features[int(numbers.argmax())]
            raise IfonlyError(
                f"The model's columns reach {last} steps back, to {furthest!r}, "
                f"but these windows have {length}. Give --length {last + 1}."
            )
        return numbers - 1 if last == length else numbers  # lags from 1 up can fill a window
    if len(styles) > 1:
        raise _unclear(features, "their numbers could count forwards or back")
    if length > 1 and all((np.diff(numbers[channels == c]) < 0).all() for c in set(channels)):
        raise _unclear(features, "their numbers fall, so they could be steps or lags")
    if first > 1 or last - first + 1 != length:
        raise IfonlyError(
            f"The model's columns, {listing(features, 4)}, number the steps from {first} to "
            f"{last}, but these windows have {length}. Cut them as it was trained, with --length."
        )
    return last - numbers


def _unclear(features: Sequence[str], why: str) -> IfonlyError:
    return IfonlyError(
        f"The model was fitted on the columns {listing(features, 8)}, and {why}. Fit it on names "
        "such as 'temp_lag0', or give a function that builds its table from a batch of windows."
    )


def _readings(name: str) -> list[_Reading]:
    """Every way to read a name, the plain one first."""
    matches = ((style, pattern.fullmatch(name.strip())) for style, pattern in _PATTERNS)
    return [
        _Reading(name),
        *(_Reading(m["stem"] or "", style, int(m["number"] or 0)) for style, m in matches if m),
    ]


def _likeliest(name: str) -> _Reading:
    return _readings(name)[:2][-1]


def _channels_among(features: Sequence[str], frame: Frame) -> tuple[str, ...]:
    """Names for the channels of an array, in the order in which the model first mentions them."""
    readings = [_likeliest(name) for name in features]
    stems = tuple(dict.fromkeys(reading.stem for reading in readings))
    if len(features) == frame.channels and all(reading.style != "lag" for reading in readings):
        return tuple(features)
    if len(stems) != frame.channels:
        raise IfonlyError(
            f"The model was fitted on the columns {listing(features, 8)}, but these windows have "
            f"{frame} and no names. Name their channels with `channels`. {RECIPE}"
        )
    return stems


def _are_counted(features: Sequence[str]) -> bool:
    matches = [match for name in features if (match := _COUNTER.fullmatch(name))]
    numbers = [int(match[match.re.groups]) for match in matches]
    in_order = len(matches) == len(features) and (np.diff(numbers) == 1).all()
    return bool(in_order and len({match[1] for match in matches}) == 1)


def _are_channels(features: Sequence[str], names: tuple[str, ...] | None) -> bool:
    return names is not None and {*map(_fold, features)} <= {*map(_fold, names)}


def _fold(name: str) -> str:
    """LightGBM, for one, turns the spaces in a name into underscores."""
    return re.sub(r"[\W_]+", " ", name).strip().casefold()
