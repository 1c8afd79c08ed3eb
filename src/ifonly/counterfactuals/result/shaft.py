"""A shaft's speed and the user's named orders, which give a frequency its name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, match_name
from ifonly.text import number

_TOLERANCE = 0.02  # rolling elements slip by 1 to 2%
_MOST_MULTIPLE = 3
_WHOLE = 0.05  # from a whole order


@dataclass(frozen=True)
class Shaft:
    """One window's speed in revolutions per minute, and orders: events per revolution, by name."""

    rpm: float
    orders: dict[str, float] = field(default_factory=dict)

    @property
    def lines(self) -> dict[str, float]:
        """Each named order in hertz."""
        return {name: order * self.rpm / 60 for name, order in self.orders.items()}

    def name(self, hertz: float) -> str:
        """Such as "BPFI", "2× BSF" or "5.41× shaft speed"."""
        order = hertz * 60 / self.rpm
        for multiple in range(1, _MOST_MULTIPLE + 1):
            near = [name for name, own in self.orders.items() if _agree(order, multiple * own)]
            if near:
                return " or ".join(f"{multiple}× {name}" if multiple > 1 else name for name in near)
            if _agree(order, multiple):
                return f"{multiple}× shaft speed"
        whole = order > 1 and abs(order - round(order)) < _WHOLE
        return f"{round(order) if whole else number(order)}× shaft speed"


class ShaftOptions:
    """An explainer's `rpm` and `orders`, checked once against its reference."""

    def __init__(
        self, rpm: float | str | None, orders: Mapping[str, float] | str | None, like: Windows
    ) -> None:
        self.orders = _read_orders(orders or {})
        self.rpm = None if rpm is None else _read_rpm(rpm, like.channels)
        if (self.orders or rpm is not None) and not like.sample_rate:
            raise IfonlyError(
                "rpm and orders name frequencies, but these windows have no sample rate. "
                "Give --sample-rate, or leave them out."
            )

    def of(self, window: Windows) -> Shaft | None:
        """The shaft during one window, where it turns at a known speed."""
        if isinstance(self.rpm, str):
            speed = window.values[0, window.channels.index(self.rpm)].mean()
        else:
            speed = self.rpm or (np.nan if window.rpm is None else window.rpm[0])
        if np.isnan(speed) and self.orders:
            raise IfonlyError(
                "Orders need the shaft's speed, and the data gives none for this window. "
                "Give --rpm, as a number or a channel's name."
            )
        return (
            Shaft(abs(float(speed)), self.orders) if window.sample_rate and abs(speed) > 0 else None
        )


def _agree(order: float, other: float) -> bool:
    return abs(order / other - 1) <= _TOLERANCE


def _read_rpm(rpm: float | str, channels: tuple[str, ...]) -> float | str:
    if isinstance(rpm, str):
        try:
            rpm = float(rpm)
        except ValueError:
            return channels[match_name(rpm, channels, "channel for rpm")]
    if not isinstance(rpm, Real) or not 0 < float(rpm) < np.inf:
        raise IfonlyError(f"rpm is {rpm!r}. Give revolutions per minute above 0, or a channel.")
    return float(rpm)


def _read_orders(given: Mapping[str, float] | str) -> dict[str, float]:
    try:
        if isinstance(given, str):
            pairs: list = [part.split("=") for part in given.split(",")]
        else:
            pairs = list(given.items())
        orders = {str(name).strip(): float(order) for name, order in pairs}
        if len(orders) == len(pairs) and all(n and 0 < o < np.inf for n, o in orders.items()):
            return orders
    except (AttributeError, TypeError, ValueError):
        pass
    raise IfonlyError(
        f"orders is {given!r}. Give each name once, with its multiple of the shaft's speed, "
        "as in BPFI=5.415,BPFO=3.585."
    )
