"""Versioned safetensors files, in which all that is fitted is kept. Opening one runs no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ifonly.errors import IfonlyError
from ifonly.storage.files import PathLike, replacing

_MISFITS = (LookupError, TypeError, ValueError, AttributeError, RuntimeError, SafetensorError)


@dataclass(frozen=True)
class TensorFile:
    """One kind of file: named arrays, under a header of texts that states format and version."""

    format: str
    version: int
    holds: str  # completes "The file is not ..."
    fix: str  # what to do about a file that is refused
    nested: str | None = None  # the key under which the whole header is one JSON text, if it is
    oldest: int | None = None  # the first version that still opens, if it is an earlier one

    def write(self, path: PathLike, arrays: Mapping[str, np.ndarray], **parts: Any) -> None:
        """Write atomically. Equal contents give equal bytes."""
        header = {"format": self.format, "version": self.version} | parts
        if self.nested:
            header = {self.nested: json.dumps(header, default=lambda array: array.tolist())}
        content = save(
            {name: np.require(array, requirements="C") for name, array in arrays.items()},
            {key: str(text) for key, text in header.items()},
        )
        # safetensors orders its header at random.
        end = 8 + int.from_bytes(content[:8], "little")
        ordered = msgspec.json.encode(msgspec.json.decode(content[8:end]), order="sorted")
        with replacing(path) as scratch, scratch.open("wb") as file:
            file.writelines([content[:8], ordered.ljust(end - 8), memoryview(content)[end:]])

    @contextmanager
    def opened(self, path: PathLike) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
        """Yield the arrays and the header. If the block fails on them, the file is damaged."""
        try:
            file = safe_open(path, framework="numpy")
        except OSError as error:
            raise IfonlyError(f"Cannot read {path}: {error}. Check the path.") from error
        except SafetensorError as error:
            raise self._foreign(path) from error
        with file:
            header = self._header(path, file.metadata() or {})
            try:
                yield {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
            except _MISFITS as error:
                raise IfonlyError(f"{path} is damaged ({error}). {self.fix}") from error

    def _header(self, path: PathLike, stored: dict[str, str]) -> dict[str, Any]:
        try:
            header = json.loads(stored[self.nested]) if self.nested else stored
            name, version = header["format"], header["version"]
        except _MISFITS as error:
            raise self._foreign(path) from error
        if name != self.format:
            raise self._foreign(path)
        if str(version) not in map(str, range(self.oldest or self.version, self.version + 1)):
            raise IfonlyError(
                f"{path} is of version {version}, and this ifonly reads version {self.version}. "
                "Upgrade ifonly."
            )
        return header

    def _foreign(self, path: PathLike) -> IfonlyError:
        return IfonlyError(f"{path} is not {self.holds}, or is damaged or cut short. {self.fix}")
