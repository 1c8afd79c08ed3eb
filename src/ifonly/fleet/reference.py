"""The real windows that a run on a folder or a database compares its alarms with."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.store.machines import MachineStore
from ifonly.models.model import Model
from ifonly.models.two_files import in_one_order


def choose_reference(
    model: Model,
    source: Any,
    study: Path,
    read_given: Callable[[], Windows] | None,
    *,
    renew: bool,
    ordered: bool,
) -> tuple[Windows, list[str]]:
    """The one that was given, else the study's own, else a sample of the source; and any note.

    `ordered` says that the user has named the channels, in the order that the model takes.
    """
    store = MachineStore(study)
    if (manifest := store.begun()) and not (read_given or renew):
        return model.reference(store.reference()), []
    windows = read_given() if read_given else source.reference(model)
    if ordered or model.signature.names_channels:
        return windows, []
    if manifest:
        return windows.with_channels(manifest.channels), []
    try:
        own = source.reference(model) if read_given else windows
    except IfonlyError:  # the data has no whole window yet
        return windows, []
    return in_one_order(model, own, windows)[1:]
