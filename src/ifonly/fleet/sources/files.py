"""What has become of a file since it was last read: nothing, more lines, or anything else."""

import hashlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".log")
_CHUNK, _ENDING = 2**20, 2**16
_STILL = 300  # seconds without a change, after which a file's writer has finished
_SEPARATORS = re.compile(rb"[,;\t|]| +")
MOST_HEADER_LINES = 200


@dataclass(frozen=True)
class Bookmark:
    """How far a file has been read."""

    stamp: str = ""  # changes with the file, and costs no reading; empty to look again regardless
    size: int = 0  # the bytes that are in the study
    digest: str = ""  # of those
    header: int | None = None  # the lines above the data, where later lines can be read without it
    waiting: float | None = None  # since when it has been seen half-written
    refused: str = ""  # the options with which it could not be read


@dataclass(frozen=True)
class Contents:
    """The first `size` bytes of a file, which end with a whole line."""

    size: int
    digest: str
    lines: int
    extends: bool  # they begin with all that the bookmark covers
    cut: bool  # half a line follows them


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def contents_of(path: Path, status: os.stat_result, mark: Bookmark) -> Contents:
    with path.open("rb") as file:
        size, text = status.st_size, path.suffix.lower() in _TEXT
        if text := text and b"\0" not in file.read(64):  # UTF-16 has other line ends
            file.seek(max(size - _ENDING, 0))
            ending = file.read(min(size, _ENDING))
            size -= _half_line(ending, still=time.time() - status.st_mtime > _STILL)
        file.seek(0)
        hashed, lines, extends, chunk = hashlib.sha256(), 0, False, b""
        for stop in sorted({min(mark.size, size), size}):
            while (left := stop - file.tell()) and (chunk := file.read(min(left, _CHUNK))):
                hashed.update(chunk)
                lines += chunk.count(b"\n") if text and not extends else 0
            if stop == mark.size:
                extends = hashed.hexdigest() == mark.digest and chunk.endswith(b"\n")
    return Contents(size, hashed.hexdigest(), lines, extends, size < status.st_size)


def copy_lines(path: Path, target: Path, header: int, start: int, stop: int) -> None:
    """Write a file's first `header` lines, and then its bytes from `start` to `stop`."""
    with path.open("rb") as file, target.open("wb") as copy:
        copy.writelines(file.readline() for _ in range(header))
        file.seek(start)
        while (left := stop - file.tell()) and (chunk := file.read(min(left, _CHUNK))):
            copy.write(chunk)


def _half_line(ending: bytes, still: bool) -> int:
    """The length of a last line that lacks its line end, if it looks cut short; else 0.

    Many finished files lack the last line end. One that is cut inside its last number looks like
    them, so a number with fewer digits than those above it counts as cut while the file is fresh.
    """
    *above, last = ending.split(b"\n")
    rows = [_SEPARATORS.split(line.strip()) for line in above[1:][-8:] if line.strip()]
    if not last.strip() or not rows:
        return 0
    cells = _SEPARATORS.split(last.strip())
    fewer = len(cells) < min(map(len, rows))
    shorter = len(cells[-1]) < min(len(row[-1]) for row in rows)
    return len(last) if not still and (fewer or shorter) else 0
