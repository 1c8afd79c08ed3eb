"""Unpacking compressed files, within the size limits."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from ifonly.data import limits
from ifonly.errors import IfonlyError, listing, match_name

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKED = (".zip", *_OPENERS)
DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def unpacked(path: Path, member: str | None) -> Iterator[Path]:
    """Yield a scratch copy of what a compressed file holds, under its own name."""
    with TemporaryDirectory(prefix="ifonly-") as folder:
        try:
            source, name = _open(path, member)
            target = Path(folder, Path(name).name)
            with source, target.open("wb") as copy:
                while block := source.read(2**22):
                    limits.check_unpacked(path, copy.tell() + len(block))
                    copy.write(block)
        except DAMAGE as error:
            raise IfonlyError(f"Cannot unpack {path}: {error}. Unpack it yourself.") from error
        yield target


def check_zip(path: Path) -> list[str]:
    """The files in a zip archive, once its unpacked size has passed."""
    try:
        with zipfile.ZipFile(path) as archive:
            items = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise IfonlyError(
            f"{path} is damaged, or has the wrong suffix. Export it again."
        ) from error
    limits.check_unpacked(path, sum(item.file_size for item in items))
    return [item.filename for item in items if item.file_size]


def _open(path: Path, member: str | None) -> tuple[IO[bytes], str]:
    if opener := _OPENERS.get(path.suffix.lower()):
        return opener(path), path.stem
    names = [name for name in check_zip(path) if not Path(name).name.startswith(".")]
    if member is None and len(names) != 1:
        raise IfonlyError(f"{path} holds {listing(names) or 'nothing'}. Choose one with --sheet.")
    name = names[0 if member is None else match_name(member, names, "file in the archive")]
    with zipfile.ZipFile(path) as archive:
        return archive.open(name), name
