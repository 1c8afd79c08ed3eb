"""Experts' verdicts, from a study or the labels exported from one, and the windows they are on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ifonly.data.io.suffixes import PARQUET
from ifonly.data.locating import read_time
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, cause, listing, match_name
from ifonly.fleet.digests import window_digests
from ifonly.fleet.study import Study
from ifonly.models.signature import is_unnamed
from ifonly.review.session import ReviewSession, readings_mark
from ifonly.storage.files import PathLike


@dataclass(frozen=True)
class Verdicts:
    """The verdicts that stand, as they bear on some training windows."""

    name: str  # of the file
    cases: int
    labels: dict[int, object]  # by the position of the training window
    others: list[tuple[Windows, object]]  # windows that the data lacks, with their labels
    missing: int  # windows that the data lacks, and the file does not hold either

    @classmethod
    def read(cls, source: Study | PathLike, windows: Windows, read: list[str]) -> "Verdicts":
        """`read` are the channels that the model reads."""
        if not isinstance(source, Study) and Path(source).suffix.lower() in (".csv", *PARQUET):
            return _from_export(Path(source), windows, read)
        return _from_study(ReviewSession(source), windows)


def _from_study(session: ReviewSession, windows: Windows) -> Verdicts:
    table, name = session.store.labels(), session.study.path.name
    names, length = tuple(session.manifest.channels), session.manifest.shape.length
    if not session.manifest.goal.is_class:
        raise IfonlyError("Feedback gives classes, so it cannot train a model that gives numbers.")
    if table.empty:
        raise IfonlyError(f"{name} holds no verdict yet. Give some with 'ifonly review'.")
    if windows.length != length:
        raise IfonlyError(
            f"The study's windows hold {length} samples. Train with --length {length}."
        )
    if len(names) == len(windows.channels) and (is_unnamed(names) or is_unnamed(windows.channels)):
        names = windows.channels
    judged = windows.with_channels(names, "channel of the study")
    cases, table = table["case"].nunique(), _standing(table, ["digest"])
    digests = window_digests(judged)
    new = table[(table["shown"] == 1) & ~table["digest"].isin(digests)]
    others = [
        (session.store.window(case).replace(channels=judged.channels), label)
        for case, label in zip(new["case"].tolist(), new["label"].tolist(), strict=True)
    ]
    return Verdicts(name, cases, _placed(table["digest"].tolist(), table, digests), others, 0)


def _from_export(path: Path, windows: Windows, read: list[str]) -> Verdicts:
    """Windows are found by the mark of their readings or, without one, by unit and time."""
    table = _table(path)
    cases = table["case"].nunique() if "case" in table else len(table)
    if "readings" in table and table["readings"].notna().all():
        table = _standing(table, ["readings"])
        keys = table["readings"].tolist()
        # The judged model may have taken the channels that count time, or not.
        tried = (window_digests(windows.with_channels(of)) for of in (read, windows.channels))
        found = (_placed(keys, table, list(map(readings_mark, digests))) for digests in tried)
        labels = next(filter(None, found), {})
    else:
        keys, own = _places(table, windows, path)
        table = _standing(table.assign(key=keys), ["key"])
        labels = _placed(table["key"].tolist(), table, own)
    if not labels:
        raise IfonlyError(
            f"None of the windows in {path.name} is in this data. Train on the file that was "
            "judged, with the same --length and --channels, or give the study, which holds them."
        )
    return Verdicts(path.name, cases, labels, [], max(len(table) - len(labels), 0))


def _table(path: Path) -> pd.DataFrame:
    try:
        if path.suffix.lower() in PARQUET:
            table = pd.read_parquet(path)
        else:  # a spreadsheet may have saved it again, with its own separator
            options = {"sep": None, "engine": "python", "keep_default_na": False, "na_values": [""]}
            table = pd.read_csv(path, dtype=str, encoding="utf-8-sig", **options)  # type: ignore[call-overload]
            table = table.replace(r"^'(?=\s*[-=+@])", "", regex=True)  # guards against formulas
    except Exception as error:
        raise IfonlyError(f"Cannot read {path} ({cause(error)}). Export it again.") from error
    if "label" not in table:
        raise IfonlyError(
            f"{path.name} has no column 'label' among {listing(table.columns)}. Give a study, or "
            "a file from 'ifonly review --export-labels'."
        )
    if (table := table.dropna(subset="label")).empty:
        raise IfonlyError(f"{path.name} holds no verdict yet. Give some with 'ifonly review'.")
    return table


def _places(table: pd.DataFrame, windows: Windows, path: Path) -> tuple[list, list]:
    """The unit and last time of each verdict, and of each window."""
    ends, ids = windows.ends, windows.unit_ids
    needed = ["time"] if ids is None else ["unit", "time"]
    if ends is None or not set(needed) <= set(table) or table[needed].isna().any(axis=None):
        raise IfonlyError(
            f"{path.name} does not give each window's {' and '.join(needed)}, or the data has no "
            "times. Export the labels again, or give the study."
        )
    times = np.array(
        [read_time(time, ends, windows.time_name) for time in table["time"]], ends.dtype
    )
    if ids is None:
        return times.tolist(), ends.tolist()
    known = list(map(str, pd.unique(ids)))
    units = [known[match_name(str(unit), known, windows.unit_name)] for unit in table["unit"]]
    own = zip(map(str, ids), ends.tolist(), strict=True)
    return list(zip(units, times.tolist(), strict=True)), list(own)


def _standing(table: pd.DataFrame, window: list[str]) -> pd.DataFrame:
    """Where two cases hold the same window, a correction outweighs an agreement."""
    if "answer" in table:
        table = table.sort_values("answer", kind="stable")
    return table.drop_duplicates(window, keep="last")


def _placed(keys: list, table: pd.DataFrame, own: list) -> dict[int, object]:
    known = dict(zip(keys, table["label"].tolist(), strict=True))
    return {position: known[key] for position, key in enumerate(own) if key in known}
