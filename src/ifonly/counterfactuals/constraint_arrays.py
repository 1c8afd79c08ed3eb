"""Constraints as arrays over the reference's channels."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from ifonly.errors import IfonlyError
from ifonly.models.constraints import Channel, Constraints, Steps, position_of


class ConstraintArrays:
    """Each array has one entry per channel; `editable` is (channels, time).

    `fixed` marks the channels that are never edited whatever the user says: constants and settings.
    """

    def __init__(
        self, given: Constraints, channels: Sequence[str], length: int, fixed: np.ndarray
    ) -> None:
        self._channels, self.predicate = channels, given.predicate
        count = len(channels)
        self.editable = np.ones((count, length), bool)
        if isinstance(given.editable, Mapping):
            for channel, ranges in given.editable.items():
                self.editable[self._find(channel, "editable")] = _mask(ranges, length)
        elif given.editable is not None:
            self.editable[:] = _mask(given.editable, length)
        self.editable[fixed | self._marked(given.frozen, "frozen")] = False
        self.bounds = self._spread(given.bounds, "bounds", (-np.inf, np.inf))
        self.max_step = self._spread(given.max_step, "max_step", np.inf)
        self.max_change = self._spread(given.max_change, "max_change", np.inf)
        signs = {channel: 1 if way == "up" else -1 for channel, way in given.direction.items()}
        self.direction = self._spread(signs, "direction", 0)
        self.whole = self._marked(given.whole, "whole")
        self.on_off = self._marked(given.on_off, "on_off")
        self.together = [self._all(group, "together") for group in given.together]
        self.magnitudes = [self._all(group, "keep_magnitude") for group in given.keep_magnitude]
        self.sums = [self._spread(dict(group), "keep_sum", 0) for group in given.keep_sum]  # type: ignore[arg-type]

        related = [*self.magnitudes, *map(np.flatnonzero, self.sums)]
        self.related = np.isin(np.arange(count), [c for group in related for c in group])
        for group in self.together * len(self.together):  # a chain of groups takes several passes
            self.editable[group] = self.editable[group].all(0)
        links = np.eye(count, dtype=bool)
        for group in self.together + related:
            links[np.ix_(group, group)] = True
        labels = connected_components(links)[1]
        free = self.editable.any(1)
        # The sets of channels that a method should edit as one.
        self.bundles = [
            np.flatnonzero(free & (labels == label)) for label in np.unique(labels[free])
        ]

    def _find(self, channel: Channel, option: str) -> int:
        return position_of(channel, self._channels, option)

    def _all(self, channels: Sequence[Channel], option: str) -> np.ndarray:
        return np.array([self._find(channel, option) for channel in channels], int)

    def _marked(self, channels: Sequence[Channel], option: str) -> np.ndarray:
        return np.isin(np.arange(len(self._channels)), self._all(channels, option))

    def _spread(self, values: Mapping[Channel, object], option: str, default: object) -> np.ndarray:
        spread = np.array([default] * len(self._channels), float)
        for channel, value in values.items():
            spread[self._find(channel, option)] = value
        return spread


def _mask(ranges: Steps, length: int) -> np.ndarray:
    mask = np.zeros(length, bool)
    for start, stop in ranges:
        if not range(length)[start:stop] or max(abs(start or 0), abs(stop or 0)) > length:
            raise IfonlyError(
                f"The editable range ({start}, {stop}) is empty or leaves the window. Count steps "
                f"from 0 to {length} within the window, or back from its end with negative numbers."
            )
        mask[start:stop] = True
    return mask
