"""How every command ends: its files are checked before the work, and written before it prints."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ifonly.cli.console import tell
from ifonly.data.io.suffixes import NOT_DATA, PAGES, WRITTEN_TABLES
from ifonly.errors import IfonlyError
from ifonly.storage.kinds import check_kind


def check_outputs(
    inputs: Iterable[Path | str | None],
    *,
    page: Path | None = None,
    tables: Iterable[Path | None] = (),
    files: Mapping[Path | None, str] | None = None,
) -> None:
    """Refuse outputs that are misnamed, or would replace an input, each other or another kind.

    An input may be a folder of data, or be written as file.py:name or latent:FILE. `files` gives
    the kind of each other output, as `check_kind` takes it.
    """
    read = [Path(part) for given in inputs if given for part in (given, *str(given).split(":"))]
    tables = [path for path in tables if path]
    kinds = [(page, "page"), *((path, "table") for path in tables), *(files or {}).items()]
    written = [path for path, _ in kinds if path]
    for place, path in enumerate(written):
        if any(_same(path, other) for other in read):
            raise IfonlyError(f"Writing {path} would overwrite an input. Choose another path.")
        if any(_same(path, other) for other in written[:place]):
            raise IfonlyError(f"{path} is named for two outputs. Give each a file of its own.")
        if path.is_dir():
            raise IfonlyError(f"{path} is a folder. Name a file in it.")
        if any(parent.is_file() for parent in path.parents):
            raise IfonlyError(f"Cannot write {path}, as its folder is a file. Choose another path.")
    if page and page.suffix.lower() not in PAGES:
        raise IfonlyError(f"--out writes a page, so end {page} with .html. For JSON, give --json.")
    for path in tables:
        if path.suffix.lower() not in WRITTEN_TABLES:
            raise IfonlyError(f"Cannot write a table to {path}. End it with .csv or .parquet.")
    for output, kind in kinds:
        if output:
            check_kind(output, kind)
    for folder in (path for path in read if path.is_dir()):
        for path in written:
            if path.suffix.lower() not in NOT_DATA and folder.resolve() in path.resolve().parents:
                raise IfonlyError(f"{path} would lie among the data. Put it in another folder.")


def deliver(
    result: Any, as_json: bool, page: Path | None, *written: Path | None, text: Any = None
) -> None:
    """Write the page, and only then print: a closed pipe must not cost a file.

    `written` are the command's other files, and `text` is printed in place of the whole result.
    """
    if page:
        result.to_html(page)
    print(result.to_json() if as_json else text or result, flush=True)
    tell(f"Wrote {path}." for path in (page, *written) if path)


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
