"""Records in time order, kept in blocks so that adding to a long series touches only its end."""

from dataclasses import dataclass

import numpy as np

from ifonly.fleet.store import blobs
from ifonly.fleet.store.database import Database

_BLOCK_BYTES, _FEWEST_ROWS = 2**14, 16

VERDICT = np.dtype(
    [
        ("key", "<f8"),  # the time at which the window ends
        ("digest", "<i8"),  # of its readings
        ("lead", "<f4"),  # positive where there is no alarm; NaN where the model failed
        ("level", "<f4"),  # what a timeline shows: the target's probability, a score or an output
        ("verdict", "<u4"),  # a checksum of the class's name
        ("doubt", "<f4"),
        ("source", "<i4"),
        ("position", "<i8"),
        ("joined", "?"),  # no reading was left out since the window before
    ]
)


def reading_type(channels: int) -> np.dtype:
    """`rpm` is the shaft's speed during the window that ends with the row, or NaN."""
    fields = [("key", "<f8"), ("source", "<i4"), ("rpm", "<f4")]
    return np.dtype([*fields, ("values", "<f8", (channels,))])


@dataclass(frozen=True)
class Series:
    """One of the tables of blocks. Its records have a field "key", by which they are sorted."""

    store: Database
    table: str
    dtype: np.dtype

    def load(self, machine: int, low: float, high: float = np.inf, margin: int = 0) -> np.ndarray:
        """The whole blocks that hold the keys from `low` to `high`, and `margin` more each way."""
        select = f"SELECT first, rows, block FROM {self.table} WHERE machine = ? AND last"
        before, after = 0, 0
        found: list[bytes] = []
        with self.store._connection() as db:
            for _, rows, block in db.execute(f"{select} < ? ORDER BY last DESC", [machine, low]):
                if before >= margin:
                    break
                before += rows
                found.insert(0, block)
            for first, rows, block in db.execute(f"{select} >= ? ORDER BY last", [machine, low]):
                if first > high:
                    if after >= margin:
                        break
                    after += rows
                found.append(block)
        columns = [np.frombuffer(blobs.decompress(block), np.uint8) for block in found]
        parts = [part.reshape(self.dtype.itemsize, -1).T for part in columns]
        joined = np.concatenate([np.empty((0, self.dtype.itemsize), np.uint8), *parts])
        return np.ascontiguousarray(joined).reshape(-1).view(self.dtype)

    def replace(self, machine: int, old: np.ndarray, new: np.ndarray) -> None:
        """Put `new` in the place of `old`, which `load` gave. Blocks that stay are not written."""
        size = max(_BLOCK_BYTES // self.dtype.itemsize, _FEWEST_ROWS)
        blocks = [new[start : start + size] for start in range(0, len(new), size)]
        if len(old):
            stored = self.store._rows(
                f"SELECT rowid, rows FROM {self.table} WHERE machine = ? AND last BETWEEN ? AND ? "
                "ORDER BY last",
                [machine, *old["key"][[0, -1]]],
            )
            while stored and blocks and old[: stored[0][1]].tobytes() == blocks[0].tobytes():
                old, stored, blocks = old[stored[0][1] :], stored[1:], blocks[1:]
            for row, _ in stored:
                self.store._rows(f"DELETE FROM {self.table} WHERE rowid = ?", [row])
        self.store._insert(
            self.table,
            (
                (machine, *block["key"][[0, -1]], len(block), self._packed(block))
                for block in blocks
            ),
        )

    def trim(self, machine: int, rows: int) -> float | None:
        """Drop the blocks before the last `rows` records. If any went, gives the first key left."""
        query = f"SELECT first, rows FROM {self.table} WHERE machine = ? ORDER BY last DESC"
        for first, count in self.store._rows(query, [machine]):
            if (rows := rows - count) <= 0:
                drop = f"DELETE FROM {self.table} WHERE machine = ? AND last < ? RETURNING 1"
                return first if self.store._rows(drop, [machine, first]) else None
        return None

    def _packed(self, block: np.ndarray) -> bytes:
        """Byte by byte across the records, since the like bytes of a column are much alike."""
        table = np.ascontiguousarray(block).view(np.uint8).reshape(len(block), -1)
        return blobs.compress(table.T.tobytes())
