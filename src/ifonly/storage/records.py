"""Records as JSON for other programs."""

import json
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError
from ifonly.storage.files import PathLike, delivered

Built = TypeVar("Built")


def to_json(record: Any, path: PathLike | None = None, indent: int | None = None) -> str:
    """`record` as JSON, also written to `path` if one is given.

    It takes dataclasses, arrays and tables. Missing and infinite numbers become null.
    """
    encoded = msgspec.json.encode(record, enc_hook=_encodable)
    text = msgspec.json.format(encoded, indent=indent or 0).decode()
    # In ASCII, so that a pipe with another encoding keeps it.
    return delivered(re.sub(r"[^\x00-\x7f]+", lambda m: json.dumps(m[0])[1:-1], text), path)


def rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A record for each row, without the index."""
    return json.loads(table.to_json(orient="records", date_format="iso", double_precision=15))


def public_fields(record: Any) -> dict[str, Any]:
    """A dataclass's fields by name, but for those that begin with an underscore."""
    return {f.name: getattr(record, f.name) for f in fields(record) if not f.name.startswith("_")}


def _encodable(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return value.rename_axis(value.index.name or "name").reset_index().to_dict("records")
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind != "M":
        return value.tolist()
    if value is pd.NA or value is pd.NaT:
        return None
    return value.isoformat() if isinstance(value, pd.Timestamp) else str(value)


def packed(value: np.ndarray | np.generic) -> Any:
    """An array as plain values, from which `unpacked` gives it back bit for bit."""
    plain = (value.astype(str) if value.dtype.kind == "M" else value).tolist()
    return {"dtype": value.dtype.name, "values": plain} if value.ndim else plain


def unpacked(_: type, record: dict[str, Any]) -> np.ndarray:
    return np.array(record["values"], record["dtype"])


def read(source: PathLike, form: str, version: int, build: Callable[[dict], Built]) -> Built:
    """What `build` makes of JSON in the format `form`, given as text or as the path of a file."""
    inline = isinstance(source, str) and source.lstrip().startswith("{")
    name = "The text" if inline else source
    try:
        record = msgspec.json.decode(str(source) if inline else Path(source).read_bytes())
        if record["format"] != form:
            raise KeyError("format")
        if record["version"] <= version:
            return build(record)
    except OSError as error:
        raise IfonlyError(f"Cannot read {source}: {error.strerror}. Check the path.") from error
    except (msgspec.MsgspecError, ValueError, LookupError, TypeError) as error:
        raise IfonlyError(
            f"{name} is not a whole {form.replace('-', ' ')}. Give what to_json or --json wrote."
        ) from error
    raise IfonlyError(f"{name} was written by a newer ifonly. Upgrade to open it.")
