"""Records as JSON for other programs."""

import json
import re
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ifonly.storage.files import PathLike, delivered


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
