"""A folder of exports, or one file, read a file at a time."""

import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ifonly.data import roles
from ifonly.data.io.archives import is_archive, read_windows
from ifonly.data.io.signals import parse_rates, shared_rate_note
from ifonly.data.io.stamps import AmbiguousDates
from ifonly.data.io.suffixes import is_data
from ifonly.data.io.tables import read_panel
from ifonly.data.panel import Panel
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.sources import files
from ifonly.fleet.sources.date_order import DateOrder, oldest_first
from ifonly.fleet.sources.delivery import Delivery, Request, SourceDown
from ifonly.fleet.sources.files import Bookmark
from ifonly.fleet.store.blobs import join
from ifonly.models.model import Model
from ifonly.numerics.thinning import thinned
from ifonly.storage.files import PathLike

_CUTTING = ("unit", "time", "length", "stride", "channels", "label", "layout")
_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")
_NEEDS_WHOLE_FILE = ("resample", "sample_rate", "timezone")
_FILE = "file"  # the unit of a reference whose files have no column of ids
_SAMPLED_FILES, _SAMPLED_SAMPLES = 40, 2**24
_PATIENCE = 60  # seconds for which a half-written file waits, before its whole lines are read


class Folder:
    """Exports for a study, read one at a time in the order of their names.

    Where a unit's times run on from an earlier file, so do its windows. Of a file that the study
    has had, only what has changed is taken.

    Parameters
    ----------
    path
        A folder, with any folders in it, or one file.
    notify
        Called with the notes on reading, each note once.
    options
        As for `read_windows`. Files of different sample rates are brought down to the lowest.
    """

    def __init__(
        self, path: PathLike, *, notify: Callable[[list[str]], Any] | None = None, **options: Any
    ) -> None:
        self.path, self.name = Path(path), Path(path).resolve().name
        self._cutting = {name: options.pop(name, None) for name in _CUTTING}
        self._reading = {name: value for name, value in options.items() if value is not None}
        self._notify = notify
        self._told: dict[str, None] = {}
        self._dates = DateOrder(self.files, self._tell)
        rates = parse_rates(options.get("sample_rate"))
        if isinstance(rates, dict) and not options.get("resample"):
            self._reading["resample"] = f"{min(rates.values()):.12g}Hz"
        elif isinstance(rates, int | float) and self.path.is_dir():
            self._tell([shared_rate_note()])

    @property
    def options(self) -> dict[str, Any]:
        stride = self._cutting["stride"]
        return self._reading | ({} if stride in (None, "auto") else {"stride": stride})

    def files(self) -> dict[str, Path]:
        """The data files by relative name, the oldest first as far as the names tell."""
        if self.path.is_file():
            return {self.path.name: self.path}
        if not self.path.is_dir():
            raise SourceDown(f"There is no folder or file at {self.path}. Check the path.")
        found = {}
        for folder, inner, names in os.walk(self.path, onerror=_unreachable):
            inner[:] = [name for name in inner if not name.startswith((".", "_temporary"))]
            within = Path(folder).relative_to(self.path)
            for path in (within / name for name in names):
                if is_data(path) and path.suffix.lower() not in _UNFINISHED:
                    found[path.as_posix()] = self.path / path
        return {name: found[name] for name in oldest_first(found)}

    def reference(self, model: Any, path: PathLike | None = None) -> Windows:
        """Windows for an explainer: a sample of up to 40 files, or those of the file `path`.

        Files that are short for a window are joined with those that follow them.
        """
        model = model if isinstance(model, Model) else Model(model)
        paths = [Path(path)] if path else list(self.files().values())
        if not paths:
            raise SourceDown(f"There are no data files in {self.path}. Give a --reference.")
        length = model.signature.length or self._cutting["length"]
        if len(paths) == 1:
            windows = self._dates.read(
                partial(model.read, paths[0], **self._cutting), self._reading
            )
            self._tell(windows.left_out)
            return windows
        size, parts, errors = self._files_per_part(model, paths, length), [], []
        starts = thinned(range(0, len(paths), size), _SAMPLED_FILES)
        for start in starts:
            try:
                windows = self._windows(model, paths[start : start + size], length)
            except IfonlyError as error:
                errors.append(error)
                continue
            if windows.unit_ids is None and windows.ends is not None:
                name = paths[start].relative_to(self.path).as_posix()
                windows = windows.replace(unit_ids=np.full(len(windows), name), unit_name=_FILE)
            share = max(1, _SAMPLED_SAMPLES // len(starts) // math.prod(windows.shape[1:]))
            kept = thinned(windows, share)
            parts.append(kept.replace(values=kept.values.copy()))  # and let go of the file
        if not parts:
            raise errors[0]
        like, alike = max(parts, key=len), []
        for part in parts:
            with suppress(IfonlyError):
                alike.append(model.matched(part, like))
        return join(alike).replace(source=self.name, unit_name=like.unit_name, unjudged=())

    def _files_per_part(self, model: Model, paths: list[Path], length: int | None) -> int:
        largest = max(paths, key=lambda file: file.stat().st_size)
        if not length or is_archive(largest, length):
            return 1
        panel = self._panel(largest, model.signature.unit, model.signature.time, self._reading)
        rows = np.bincount(panel.units, minlength=1).max() or 1
        if panel.time is None or panel.sample_rate:
            return 1
        return min(math.ceil(3 * length / rows), len(paths))

    def _windows(self, model: Model, paths: list[Path], length: int | None) -> Windows:
        """The windows of files that run on from each other, or else of the first."""
        if len(paths) > 1:
            own, panels = model.signature, []
            for path in paths:
                with suppress(IfonlyError):
                    panels.append(self._panel(path, own.unit, own.time, self._reading))
            with suppress(IfonlyError, ValueError):
                table, first = pd.concat([panel.table for panel in panels]), panels[0]
                named = {"unit": first.unit or roles.NO_UNIT, "time": first.time}
                panel = Panel.from_table(table, info=first.info, **named)
                cutting = {name: self._cutting[name] for name in ("length", "stride", "channels")}
                return model.cut(panel, **named, **cutting).measured()
        with self._with_its_keys(paths[0]) as part:
            read = partial(model.read, part, **self._cutting)
            return self._dates.read(read, self._reading).measured()

    def deliveries(self, request: Request) -> Iterator[Delivery]:
        found, reading = self.files(), request.reading
        for done, (name, path) in enumerate(found.items()):
            request.progress("Finding the alarms", done, len(found))
            mark = msgspec.json.decode(request.bookmarks.get(name, b"{}"), type=Bookmark)
            refused = replace(mark, stamp="", refused=repr(reading))
            try:
                stamp = files.stamp_of(status := path.stat())
                if stamp == mark.stamp and mark.refused in ("", refused.refused):
                    continue
                refused = replace(refused, stamp=stamp)
                delivery = self._delivery(name, path, status, mark, request)
            except FileNotFoundError:
                continue
            except OSError as error:  # such as a lock, which may be gone the next time
                note = f"Left out {name}: {error.strerror}."
                delivery = Delivery(name, replace(refused, stamp=""), note=note)
            except IfonlyError as error:
                if isinstance(error, AmbiguousDates):  # a later file may tell
                    refused = replace(refused, stamp="")
                delivery = Delivery(name, refused, note=f"Left out {name}: {error}")
            yield replace(delivery, if_refused=refused)

    def _delivery(
        self, name: str, path: Path, status: os.stat_result, mark: Bookmark, request: Request
    ) -> Delivery:
        now, like, reading = files.contents_of(path, status, mark), request.like, request.reading
        waits = f"{name} is half-written, and waits." if now.cut or not now.size else ""
        since = mark.waiting or time.time()
        if not now.size or (now.cut and not now.extends and time.time() - since < _PATIENCE):
            return Delivery(name, replace(mark, stamp="", waiting=since), note=waits)
        after = Bookmark(
            "" if now.cut else files.stamp_of(status), now.size, now.digest, mark.header
        )
        delivery = Delivery(name, after, how="whole", arrived=status.st_mtime, note=waits)
        if now.digest == mark.digest:
            return delivery
        if is_archive(path, like.length):
            windows = read_windows(path, **self._cutting, **reading)
            return replace(delivery, data=request.model.matched(windows, like))
        with tempfile.TemporaryDirectory() as folder:
            part = Path(folder, path.name)
            if now.extends and mark.header is not None:
                files.copy_lines(path, part, mark.header, mark.size, now.size)
                with suppress(IfonlyError):  # a few lines may be ambiguous where the file is not
                    return replace(delivery, data=self.panel_like(part, request), how="appended")
            if now.cut:
                files.copy_lines(path, part, 0, 0, now.size)
            panel = self.panel_like(part if now.cut else path, request)
        header = 1 if panel.info.tags else now.lines - len(panel.table)
        local = panel.time is not None and panel.time not in panel.physical_units
        local &= not (panel.sample_rate or any(map(reading.get, _NEEDS_WHOLE_FILE)))
        known = local and now.lines and 0 <= header <= files.MOST_HEADER_LINES
        return replace(
            delivery, bookmark=replace(after, header=header if known else None), data=panel
        )

    def panel_like(self, path: Path, request: Request) -> Panel:
        """One file's table, read as the study's reference was."""
        like = request.like
        panel = self._panel(path, *names_of(like), request.reading)
        if (time := names_of(like)[1]) and panel.time is None and not self._cutting["time"]:
            raise IfonlyError(f"It lacks the time column {time!r}. Name its own with --time.")
        own, usual = panel.sample_rate, like.sample_rate
        if own and usual and not math.isclose(own, usual, rel_tol=0.01):
            raise IfonlyError(
                f"It is at {own:g} Hz and the reference at {usual:g} Hz. "
                f"Give --resample {min(own, usual):g}Hz."
            )
        return panel

    @contextmanager
    def _with_its_keys(self, path: Path) -> Iterator[Path]:
        """A part of a dataset has columns in its folders' names, as in "pump=7/part-0.parquet"."""
        if "=" not in path.parent.name or self.path not in path.parent.parents:
            yield path
            return
        with tempfile.TemporaryDirectory() as folder:
            (copy := folder / path.relative_to(self.path)).parent.mkdir(parents=True)
            shutil.copyfile(path, copy)
            yield Path(folder)

    def _panel(self, path: Path, unit: Any, time: Any, reading: dict[str, Any]) -> Panel:
        """A file's table, by these unit and time columns where it has them."""
        named = {name: self._cutting[name] for name in ("unit", "time")}
        with self._with_its_keys(path) as part:
            read = partial(read_panel, part, **named, expected=(unit, time))
            panel = self._dates.read(read, reading)
        usual = {"unit": roles.find(panel.table, unit), "time": roles.find(panel.table, time)}
        panel = Panel.from_table(panel, **{role: named[role] or usual[role] for role in named})
        self._tell(panel.info.notes)
        return panel

    def _tell(self, notes: Any) -> None:
        if self._notify:
            self._notify([note for note in notes if note not in self._told])
            self._told = dict.fromkeys([*self._told, *notes][-1000:])


def names_of(like: Windows) -> tuple[str | None, str | None]:
    """The columns of ids and of times that the reference was cut by."""
    has_ids = like.unit_ids is not None and like.unit_name != _FILE
    return like.unit_name if has_ids else None, like.time_name if like.timed else None


def like_the_reference(panel: Panel, like: Windows) -> Panel:
    """A table by the reference's unit and time columns, where it has them."""
    unit, time = (name and roles.find(panel.table, name) for name in names_of(like))
    return Panel.from_table(panel, unit=unit, time=time)


def _unreachable(error: OSError) -> None:
    raise SourceDown(f"Cannot list {error.filename}: {error.strerror}. Check the folder.")
