"""Windows that are not copied out of their table until they are needed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ifonly.data import limits


@dataclass(frozen=True, eq=False)
class View:
    """Stands for `rows[start : start + length].T` at each of `starts`."""

    rows: np.ndarray  # (rows,) or (rows, channels)
    starts: np.ndarray
    length: int

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.starts), *self.rows.shape[1:], self.length

    def __getitem__(self, which: Any) -> "View | np.ndarray":
        part = replace(self, starts=self.starts[which])
        # A few windows are copied at once, so that they neither keep nor pickle the whole table.
        return part.copy() if np.prod(part.shape) <= self.rows.size / 8 else part

    def copy(self) -> np.ndarray:
        size = np.prod(self.shape, dtype=float) * self.rows.itemsize
        fix = "Go through windows.batches(), or raise the stride."
        limits.check_size(size, f"{len(self.starts):,} windows at once would take", fix)
        copy = np.empty(self.shape, self.rows.dtype)
        every = sliding_window_view(self.rows, self.length, axis=0)
        for first in range(0, len(copy), 256):  # indexing keeps the table's memory order
            copy[first : first + 256] = every[self.starts[first : first + 256]]
        return copy


def copied_on_use(optional: bool = False) -> Any:
    """A dataclass field that takes an array or a `View`, and gives an array."""
    return _CopiedOnUse(optional)


class _CopiedOnUse:
    def __init__(self, optional: bool) -> None:
        self.optional = optional

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, instance: object, value: Any) -> None:
        vars(instance)[self.name] = value

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None and not self.optional:
            raise AttributeError(self.name)  # tells dataclasses that there is no default
        held = None if instance is None else vars(instance)[self.name]
        if isinstance(held, View):
            held = vars(instance)[self.name] = held.copy()
        return held


def at_step(held: View | np.ndarray, step: int) -> np.ndarray:
    """`held[..., step]`, without copying the rest."""
    if isinstance(held, View):
        return held.rows[held.starts + step % held.length]
    return held[..., step]


def of_channels(held: View | np.ndarray, order: list[int]) -> View | np.ndarray:
    """`held[:, order]`, still as a view if it was one."""
    if isinstance(held, View):
        return replace(held, rows=held.rows.take(order, axis=1))
    return held.take(order, axis=1)


def has_any(held: View | np.ndarray) -> np.ndarray:
    """`held.any(axis=(1, 2))`, without copying."""
    if isinstance(held, View):
        before = np.r_[0, held.rows.any(axis=1).cumsum()]
        return before[held.starts + held.length] > before[held.starts]
    return np.asarray(held.any(axis=(1, 2)))
