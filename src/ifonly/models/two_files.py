"""The data and a reference file, read for one model although their columns differ."""

from typing import Any

import numpy as np

from ifonly.data.io.keys import UnknownUnitError
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing
from ifonly.models.model import Model
from ifonly.models.signature import is_unnamed
from ifonly.numerics.thinning import thinned
from ifonly.storage.files import PathLike

_SAMPLE = 200  # windows of each file


def read_both(
    model: Model, data: PathLike, reference: PathLike, **options: Any
) -> tuple[Windows, Windows]:
    """As `Model.read`. One may lack the unit column: one machine's export, beside the fleet's."""
    unitless = options | {"unit": None}
    try:
        windows = model.read(data, **options)
    except UnknownUnitError:
        real, options = model.read(reference, **options), unitless
        windows = model.read(data, **options)
    else:
        try:
            real = model.read(reference, **options)
        except UnknownUnitError:
            real = model.read(reference, **unitless)
    if windows.holes and set(real.channels) < set(windows.channels):
        # A hole in a column that the model does not get must stop nothing.
        options["channels"] = [name for name in windows.channels if name in real.channels]
        windows = model.read(data, **options)
    return windows, real


def in_one_order(
    model: Model, data: Windows, reference: Windows
) -> tuple[Windows, Windows, list[str]]:
    """Both with the reference's channels in the order that the model takes, and any note.

    Either file may be the one that was rearranged. The order is the one in which the model tells
    windows apart, if in the other it gives them all one verdict.
    """
    if is_unnamed(data.channels) or is_unnamed(reference.channels):
        return data, reference, []
    matched = data.with_channels(reference.channels, "channel of the reference")
    pairs = dict(zip(matched.channels, reference.channels, strict=True))
    own = [pairs[name] for name in data.channels if name in pairs]
    orders = own, list(reference.channels)
    if orders[0] == orders[1]:
        return matched, reference, []
    samples = [thinned(part, _SAMPLE).values for part in (matched, reference)]
    sample = np.concatenate([*samples, matched[-1].values])
    answers = [
        Model.of(model)(sample[:, [reference.channels.index(name) for name in order]])
        for order in orders
    ]
    varied = [answer.verdicts is not None and np.ptp(answer.verdicts) > 0 for answer in answers]
    said: Any = [
        answer.values if answer.verdicts is None else answer.verdicts for answer in answers
    ]
    if varied[0] == varied[1] and not np.allclose(*said):
        raise IfonlyError(
            f"{data.source} has its columns as {listing(orders[0], 6)}, {reference.source} as "
            f"{listing(orders[1], 6)}, and {model.name} does not name its channels. "
            "Give the order that it takes with --channels."
        )
    order = orders[int(varied[1] and not varied[0])]
    note = (
        f"The two files have their columns in different orders. The model gets "
        f"{listing(order, 6)}; --channels names another order."
    )
    return data.with_channels(order), reference.with_channels(order), [note]
