"""MATLAB files.

SciPy's compiled reader of versions 5 to 7 follows a file's tags unchecked, so one damaged byte can
crash the process. Signals need little of the format, and that part is read here.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ifonly.data import limits
from ifonly.data.io.binary import MALFORMED, signals
from ifonly.data.table_info import Contents, TableInfo
from ifonly.errors import IfonlyError, listing

Variables = Iterator[tuple[str, np.ndarray]]

_RATE = re.compile(r"(?i)(.*\.)?(fs|sr|sampl(e|ing)_?(rate|freq(uency)?))")
_HEADER = 128
_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}
_TYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_MATRIX, _COMPRESSED = 14, 15
_STRUCT, _NUMERIC, _COMPLEX = 2, range(6, 16), 0x800


@np.errstate(invalid="ignore")  # a signalling NaN is just a missing reading
def read_matlab(path: Path) -> Contents:
    """The longest numeric variables become columns, and a scalar such as `fs` the sample rate."""
    try:
        arrays = dict(_variables(path))
    except IfonlyError:
        raise
    except (KeyError, *MALFORMED) as error:
        raise IfonlyError(
            f"Cannot read {path.name}: it is damaged, or of version 7.3. "
            "Save it again in MATLAB, with -v7."
        ) from error
    limits.check_unpacked(path, sum(8 * array.size for array in arrays.values()))
    variables = {name: array.squeeze().astype(float) for name, array in arrays.items()}
    # The Case Western Reserve records put each file's own number before its names.
    bare = {re.sub(r"^X\d+_?", "", name) or name: array for name, array in variables.items()}
    if len(bare) == len(variables) and all(name[0].isalpha() for name in bare):
        variables = bare
    flat = {name: array for name, array in variables.items() if array.size and array.ndim <= 2}
    longest = max((size for array in flat.values() for size in array.shape), default=0)
    if longest < 2:
        raise IfonlyError(f"{path.name} holds no numeric vector or matrix. Save the signal as one.")
    columns: dict[str, np.ndarray] = {}
    info = TableInfo(recording=True)
    others = []
    for name, array in variables.items():
        if name in flat and longest in array.shape:
            columns.update(signals(name, array if len(array) == longest else array.T))
        elif array.size == 1 and _RATE.fullmatch(name):
            info.sample_rate = array.item()
        else:
            others.append(name)
    if others:
        info.notes.append(f"Left out variables of another size: {listing(others)}.")
    return pd.DataFrame(columns), info


def _variables(path: Path) -> Variables:
    data = memoryview(path.read_bytes())
    if 0 in data[:4]:
        yield from _version_4(data)
        return
    order, unpacked = _ORDERS[bytes(data[_HEADER - 4 : _HEADER])], 0
    for kind, body in _elements(data[_HEADER:], order):
        if kind == _COMPRESSED:
            stream, rest, plain = zlib.decompressobj(), bytes(body), bytearray()
            while block := stream.decompress(rest, 2**26):
                limits.check_unpacked(path, unpacked := unpacked + len(block))
                plain += block
                rest = stream.unconsumed_tail
            if not stream.eof:
                raise EOFError
            ((kind, body),) = _elements(memoryview(plain), order)
        if kind != _MATRIX:
            raise ValueError("not a variable")
        yield from _arrays(body, order)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and bytes of each tagged element."""
    while data:
        (kind,) = struct.unpack_from(f"{order}I", data)
        if size := kind >> 16:  # up to four bytes share their eight with the tag
            kind, body, end = kind & 0xFFFF, data[4:8][:size], 8
        else:
            (size,) = struct.unpack_from(f"{order}I", data, 4)
            body, end = data[8 : 8 + size], 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        if len(body) < size:
            raise EOFError
        yield kind, body
        data = data[end:]


def _arrays(matrix: memoryview, order: str, name: str | None = None) -> Variables:
    """A real array, or those in a single struct. Text, cells and objects are passed over."""

    def numbers(element: tuple[int, memoryview]) -> np.ndarray:
        return np.frombuffer(element[1], order + _TYPES[element[0]])

    if not matrix:
        return
    flags = int(numbers(next(_elements(matrix, order)))[0])
    kind = flags & 0xFF
    if flags & _COMPLEX or kind not in (_STRUCT, *_NUMERIC):
        return
    _, shape, (_, own_name), *parts = _elements(matrix, order)
    name = name or str(own_name, "latin-1")
    if name and kind != _STRUCT:
        yield name, numbers(parts[0]).reshape(numbers(shape), order="F")
    elif name and (numbers(shape) == 1).all():
        width, (_, names), *fields = parts
        padded = np.frombuffer(names, f"S{numbers(width)[0]}") if fields else ()
        for field, (_, body) in zip(padded, fields, strict=True):
            yield from _arrays(body, order, f"{name}." + str(field, "latin-1").partition("\0")[0])


def _version_4(data: memoryview) -> Variables:
    """Some recorders still write it. SciPy reads it in plain Python."""
    from scipy.io import matlab

    try:
        arrays = matlab.loadmat(io.BytesIO(data))
    except (matlab.MatReadError, MemoryError) as error:
        raise ValueError("not version 4") from error
    for name, array in arrays.items():
        if name and isinstance(array, np.ndarray) and array.dtype.kind in "biuf":
            yield name, array
