"""Windows, arrays and tables that the user holds."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ifonly.counterfactuals.explainer import Explainer
from ifonly.data.panel import Panel
from ifonly.data.roles import NO_UNIT
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.digests import digest
from ifonly.fleet.sources.delivery import Delivery, Request, Source
from ifonly.fleet.sources.folder import Folder, like_the_reference
from ifonly.models.inputs import from_layout, to_layout
from ifonly.text import counted


@dataclass(frozen=True)
class InMemory:
    """A source with one delivery."""

    data: Windows | Panel

    @property
    def name(self) -> str:
        return self.data.source

    @property
    def options(self) -> dict[str, Any]:
        return {}

    @property
    def untimed(self) -> bool:
        return isinstance(self.data, Windows) and self.data.ends is None

    @cached_property
    def digest(self) -> str:
        return digest(self.data) if isinstance(self.data, Windows) else ""

    def is_known(self, bookmarks: dict[str, bytes]) -> bool:
        """Whether these are the windows that the study was given last."""
        return bool(self.digest) and bookmarks.get("") == msgspec.json.encode(self.digest)

    def deliveries(self, request: Request) -> Iterator[Delivery]:
        request.progress("Finding the alarms", 0, 1)
        if isinstance(self.data, Panel):
            panel = like_the_reference(self.data, request.like)
            if panel.time is None:
                raise IfonlyError("The table has no times, so its rows cannot join the study's.")
            own = replace(panel, table=panel.table.copy(deep=False))
            yield Delivery("", "", own, arrived=time.time())
        elif not self.is_known(request.bookmarks):
            yield Delivery("", self.digest, self.data)


def as_source(data: Any, explainer: Explainer) -> Source:
    """Whatever a study takes. An array's bad rows pass here, and fail as single cases."""
    like, layout = explainer.reference.example, explainer.model.layout
    if hasattr(data, "deliveries"):
        return data
    if isinstance(data, str | Path):
        return Folder(data, layout=layout if layout == "channels_last" else "channels_first")
    if isinstance(data, Windows):
        return InMemory(explainer.model.matched(data.judged(), like) if len(data) else data)
    if isinstance(data, pd.DataFrame | Panel):
        return InMemory(Panel.from_table(data))
    wanted = to_layout(like.values[0], layout).shape
    refusal = IfonlyError(
        "Give the alarms as Windows, as a table, as a folder's path, or as one array of numbers "
        f"with shape (n, {', '.join(map(str, wanted))}) like the reference."
    )
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise refusal from error
    if array.shape[1:] != wanted or array.dtype.kind not in "fiu":
        raise refusal
    known = ("channels", "physical_units", "unit_name", "time_name", "time_unit", "sample_rate")
    return InMemory(
        Windows(
            from_layout(array, layout),
            settings=like.settings,
            source=f"an array of {counted(len(array), 'window')}",
            **{name: getattr(like, name) for name in known},
        )
    )


def rows_of(windows: Windows) -> InMemory:
    """The rows that windows with times were cut from."""
    table = pd.DataFrame(np.hstack(list(windows.values)).T, columns=list(windows.channels))
    table[windows.time_name], unit = np.asarray(windows.times).ravel(), NO_UNIT
    if windows.unit_ids is not None:
        table[unit := windows.unit_name] = windows.unit_ids.repeat(windows.length)
    return InMemory(Panel.from_table(table.drop_duplicates(), unit=unit, time=windows.time_name))
