"""What physics and practice allow, as the user states it: limits on edits, and known links."""

import json
import math
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ifonly.errors import IfonlyError, match_name
from ifonly.storage.files import PathLike, delivered

Channel = str | int
Steps = Sequence[Sequence[int | None]]
DIRECTIONS = {"down": "down", "fall": "down", "up": "up", "rise": "up"}


@dataclass(frozen=True)
class Constraints:
    """Limits on an edit, in the channels' own units. They hold exactly in every answer.

    They bind the samples that an edit changes. A real reading that is left alone is never judged.
    `links`, `no_links` and `inputs` tell `CauseExplainer` how the channels drive each other.

    Parameters
    ----------
    frozen
        Channels that may not change.
    editable
        Ranges `(start, stop)` of steps that may change, counted as in a Python slice, for all
        channels or as a dict by channel. `[(-10, None)]` is the last ten steps.
    bounds
        `(lowest, highest)` by channel; either may be None.
    max_step
        The largest change from one sample to the next, by channel.
    max_change
        How far a sample may move from its real value, by channel.
    direction
        "down" where a channel may only fall below its real values, "up" where it may only rise.
    whole
        Channels of whole numbers.
    on_off
        Channels that are 0 or 1, or that take the two values which the reference shows.
    together
        Groups of channels that change at the same samples or not at all.
    keep_magnitude
        Groups whose root of summed squares stays as it was, such as phase and quadrature.
    keep_sum
        Groups whose sum stays as it was. A dict gives weights: `{"inflow": 1, "outflow": -1}`.
    links
        Pairs `(driver, driven)` that are known to exist. Their delay and strength are learnt.
    no_links
        Pairs `(driver, driven)` that cannot exist.
    inputs
        Channels that are set from outside, so that no other channel drives them.
    predicate
        Takes one edited window, laid out like the one being explained, and says if it is allowed.
    """

    frozen: Sequence[Channel] = ()
    editable: Steps | Mapping[Channel, Steps] | None = None
    bounds: Mapping[Channel, Sequence[float | None]] = field(default_factory=dict)
    max_step: Mapping[Channel, float] = field(default_factory=dict)
    max_change: Mapping[Channel, float] = field(default_factory=dict)
    direction: Mapping[Channel, str] = field(default_factory=dict)
    whole: Sequence[Channel] = ()
    on_off: Sequence[Channel] = ()
    together: Sequence[Sequence[Channel]] = ()
    keep_magnitude: Sequence[Sequence[Channel]] = ()
    keep_sum: Sequence[Sequence[Channel] | Mapping[Channel, float]] = ()
    predicate: Callable[[np.ndarray], bool] | None = None
    links: Sequence[Sequence[Channel]] = ()
    no_links: Sequence[Sequence[Channel]] = ()
    inputs: Sequence[Channel] = ()

    def __post_init__(self) -> None:
        for option, (tidy, example) in _OPTIONS.items():
            given = getattr(self, option)
            try:
                object.__setattr__(self, option, tidy(given))
            except (TypeError, ValueError, AttributeError, KeyError) as error:
                cause = f"{error}. " if isinstance(error, IfonlyError) else ""
                raise IfonlyError(
                    f"{option} = {given!r} is not usable: {cause}Write it like {example}."
                ) from error
        if self.predicate is not None and not callable(self.predicate):
            raise IfonlyError("predicate must be a function from one window to True or False.")

    @classmethod
    def of(cls, given: "Constraints | PathLike | None") -> "Constraints":
        """As an explainer takes them: ready made, the path of a file, or None for none."""
        if isinstance(given, dict):
            raise IfonlyError("constraints is a dict. Pass ifonly.Constraints(**that_dict).")
        if isinstance(given, Constraints):
            return given
        return cls() if given is None else cls.from_toml(given)

    @classmethod
    def from_toml(cls, path: PathLike, *, trust: bool = False) -> "Constraints":
        """Read a file whose keys are the parameters above.

        `predicate = "module:function"` runs code, so it needs `trust`.
        """
        try:
            options = tomllib.loads(Path(path).read_text("utf-8-sig"))
        except OSError as error:
            raise IfonlyError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        except ValueError as error:
            raise IfonlyError(f"{path} is not valid TOML in UTF-8: {error}.") from error
        names = [option.name for option in fields(cls)]
        options = {names[match_name(key, names, "constraint")]: options[key] for key in options}
        if "predicate" in options:
            if not trust:
                raise IfonlyError(
                    f"The predicate in {path} runs code. If you trust the file, pass --trust "
                    "(trust=True in Python)."
                )
            from ifonly.models.loading import load_model

            options["predicate"] = load_model(str(options["predicate"]), trust=True)
        return cls(**options)

    def to_dict(self) -> dict[str, Any]:
        """The options that are set, without the predicate. `Constraints(**dict)` restores them."""
        chosen = {option: getattr(self, option) for option in _OPTIONS}
        return {k: v for k, v in chosen.items() if v or (k == "editable" and v is not None)}

    def to_toml(self, path: PathLike | None = None) -> str:
        """The text that `from_toml` reads, also written to `path` if one is given."""
        if self.predicate is not None:
            raise IfonlyError(
                "A predicate cannot be saved. Name it in the file as module:function."
            )
        text = "".join(f"{key} = {_toml(value)}\n" for key, value in self.to_dict().items())
        return delivered(text, path)


def position_of(channel: Channel, channels: Sequence[str], option: str) -> int:
    """Of a channel that `option` gives by name or by position."""
    known = range(len(channels)) if isinstance(channel, int) else channels
    return match_name(channel, known, f"channel in {option}")


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_toml(str(key))} = {_toml(item)}" for key, item in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, tuple):
        return "[" + ", ".join(_toml(item) for item in value if item is not None) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _name(channel: Any) -> Channel:
    return str(channel) if isinstance(channel, str) else channel.__index__()


def _names(channels: Any) -> tuple[Channel, ...]:
    return tuple(map(_name, [channels] if isinstance(channels, str) else channels))


def _group(channels: Any) -> tuple[Channel, ...]:
    if len(set(_names(channels))) < 2:
        raise IfonlyError("each group needs two channels or more")
    return _names(channels)


def _pair(channels: Any) -> tuple[Channel, ...]:
    if len(_names(channels)) != 2 or len(set(_names(channels))) != 2:
        raise IfonlyError("a link is two channels, the driver first")
    return _names(channels)


def _weighted(group: Any) -> dict[Channel, float]:
    weights = group if isinstance(group, Mapping) else dict.fromkeys(_group(group), 1)
    if not all(math.isfinite(weight) and weight != 0 for weight in weights.values()):
        raise IfonlyError("a weight is a number other than zero")
    return {channel: float(weights[channel]) for channel in _group(weights)}


def _range(steps: Sequence[Any]) -> tuple[int, int | None]:
    start, stop = (*steps, None) if len(steps) == 1 else steps  # TOML has no None
    return 0 if start is None else start.__index__(), None if stop is None else stop.__index__()


def _ranges(ranges: Any) -> Any:
    if ranges is None:
        return None
    if isinstance(ranges, Mapping):
        return _by_channel(_ranges)(ranges)
    single = len(ranges) and not isinstance(ranges[0], Iterable)
    return tuple(map(_range, [ranges] if single else ranges))


def _bounds(pair: Sequence[Any]) -> tuple[float, float]:
    low, high = pair
    low, high = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    if not low <= high:
        raise IfonlyError(f"the lower bound {low:g} is above the upper, {high:g}")
    return low, high


def _positive(limit: Any) -> float:
    if not float(limit) > 0:
        raise IfonlyError("a limit is above zero; to forbid any change, use frozen")
    return float(limit)


def _by_channel(tidy: Callable[[Any], Any]) -> Callable[[Any], dict[Channel, Any]]:
    return lambda given: {_name(channel): tidy(value) for channel, value in given.items()}


def _each(tidy: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    return lambda given: tuple(map(tidy, given))


_OPTIONS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "frozen": (_names, '["speed"]'),
    "editable": (_ranges, "[(20, 30)], in whole steps from the window's start"),
    "bounds": (_by_channel(_bounds), '{"x": (-2, 2)}'),
    "max_step": (_by_channel(_positive), '{"x": 0.5}'),
    "max_change": (_by_channel(_positive), '{"x": 0.5}'),
    "direction": (_by_channel(lambda way: DIRECTIONS[way.lower()]), '{"x": "down", "y": "up"}'),
    "whole": (_names, '["count"]'),
    "on_off": (_names, '["valve"]'),
    "together": (_each(_group), '[["x", "y"]]'),
    "keep_magnitude": (_each(_group), '[["i", "q"]]'),
    "keep_sum": (_each(_weighted), '[{"inflow": 1, "outflow": -1}]'),
    "links": (_each(_pair), '[["valve", "flow"]]'),
    "no_links": (_each(_pair), '[["flow", "weather"]]'),
    "inputs": (_names, '["weather"]'),
}
