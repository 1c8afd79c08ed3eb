"""What kind of file lies at a path, so that an output takes the place only of its own kind."""

import json
import tomllib
from contextlib import suppress
from pathlib import Path

from ifonly.errors import IfonlyError

_BY_SUFFIX = {
    **dict.fromkeys((".html", ".htm"), "page"),
    **dict.fromkeys((".csv", ".parquet", ".pq"), "table"),
    ".json": "json",
}
_IN_WORDS = {
    "page": "a page",
    "table": "a table",
    "json": "a JSON file",
    "study": "a study or other database",
    "constraints": "a file of constraints",
    "ifonly-model": "a trained model",
    "ifonly.forecaster": "a saved forecaster",
}
_HEAD_BYTES = 2**24


def check_kind(path: Path, kind: str) -> None:
    """Refuse to write a file of this kind over one of another.

    `kind` is "page", "table", "json", "study", "constraints" or a `TensorFile`'s format.
    """
    if not path.is_file() or not path.stat().st_size:
        return
    if (found := _kind_of(path)) != kind:
        what = _IN_WORDS.get(found, "a file of another kind")
        raise IfonlyError(f"{path} is {what}, and would be lost. Choose another path.")


def _kind_of(path: Path) -> str:
    """By its contents where they tell, and else by its suffix."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return ""
    if head.startswith(b"SQLite format 3\0"):
        return "study"
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        header = json.loads(head[8 : 8 + int.from_bytes(head[:8], "little")])["__metadata__"]
        return str((json.loads(header["ifonly"]) if "ifonly" in header else header)["format"])
    if kind := _BY_SUFFIX.get(path.suffix.lower()):
        return kind
    with suppress(ValueError, RecursionError):
        keys = tomllib.loads(head.decode("utf-8-sig")).keys()
        if (keys or path.suffix == ".toml") and not keys & {"project", "build-system", "tool"}:
            return "constraints" if path.suffix.lower() != ".py" else ""
    return ""
