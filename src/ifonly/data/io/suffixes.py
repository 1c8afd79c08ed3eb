"""What a file's name says of it. The command line reads this before it loads anything heavy."""

from pathlib import Path

PAGES = (".html", ".htm")
PARQUET = (".parquet", ".pq", ".parq")
WRITTEN_TABLES = (".csv", ".parquet", ".pq")
_MODELS = (".ifonly", ".joblib", ".onnx", ".pkl", ".pt", ".pt2", ".py", ".safetensors", ".vae")
_STUDIES = (".db", ".db-journal", ".sqlite", ".sqlite-journal")
NOT_DATA = (*PAGES, *_MODELS, *_STUDIES, ".md", ".toml", ".ini", ".pdf", ".png", ".jpg")
"""These may lie in a folder of data, and are passed over."""


def is_data(path: Path) -> bool:
    """Whether a file among others may be a table: not hidden, a lock, a marker or a readme."""
    aside = path.name.startswith((".", "~", "_SUCCESS", "_started_", "_committed_"))
    marker = path.stem.lower() in ("readme", "license", "_metadata", "_common_metadata")
    return not (aside or marker) and path.suffix.lower() not in NOT_DATA
