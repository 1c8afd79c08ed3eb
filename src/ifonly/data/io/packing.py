"""Unpacking compressed files, within the size limits."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ifonly.data import limits
from ifonly.data.io.suffixes import is_data
from ifonly.errors import IfonlyError, listing, match_name

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ARCHIVES = (".zip", ".tar", ".tgz", ".tbz2", ".txz")
PACKED = (*_ARCHIVES, *_OPENERS)
DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def has_members(path: Path) -> bool:
    """Whether a compressed file can hold several."""
    return path.suffix.lower() in _ARCHIVES or path.stem.lower().endswith(".tar")


@contextmanager
def unpacked(path: Path, member: str | None) -> Iterator[Path]:
    """Yield a scratch copy of what a compressed file holds, under its own name."""
    with TemporaryDirectory(prefix="ifonly-") as folder:
        try:
            with _opened(path, member) as (source, name):
                target = Path(folder, Path(name).name)
                with target.open("wb") as copy:
                    while block := source.read(2**22):
                        limits.check_unpacked(path, copy.tell() + len(block))
                        copy.write(block)
        except (*DAMAGE, tarfile.TarError) as error:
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


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[tuple[Any, str]]:
    """The bytes of the file inside, and its name."""
    if not has_members(path):
        with _OPENERS[path.suffix.lower()](path) as source:
            yield source, path.stem
    elif path.suffix.lower() == ".zip":
        name = _chosen(path, check_zip(path), member)
        with zipfile.ZipFile(path) as archive, archive.open(name) as source:
            yield source, name
    else:
        with tarfile.open(path) as tar:
            names = []
            for item in tar:
                limits.check_unpacked(path, item.offset_data + item.size)
                if item.isfile() and item.size > 0:
                    names.append(item.name)
            name = _chosen(path, names, member)
            yield tar.extractfile(name), name


def _chosen(path: Path, names: list[str], member: str | None) -> str:
    if member is not None:
        return names[match_name(member, names, "file in the archive")]
    names = [name for name in names if is_data(Path(name))]
    if len(names) != 1:
        raise IfonlyError(f"{path} holds {listing(names) or 'no table'}. Choose one with --sheet.")
    return names[0]
