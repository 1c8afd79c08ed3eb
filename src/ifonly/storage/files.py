"""Writing files so that a failure or a kill leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ifonly.errors import IfonlyError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write, which takes the place of `path` if the block succeeds."""
    given, real = Path(path), Path(os.path.realpath(path))  # a link stays a link
    scratch = real.parent / f".{secrets.token_hex(4)}.{given.name}"
    try:
        if given.exists() and not given.is_file():
            raise OSError("it is a folder, a pipe or a device")
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if real.exists():
                shutil.copymode(real, scratch)
            scratch.replace(real)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise IfonlyError(f"Cannot write {path}: {cause}. Choose another path.") from error


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def delivered(text: str, path: PathLike | None) -> str:
    """`text`, also written to `path` if one is given."""
    if path is not None:
        write_text(path, text)
    return text
