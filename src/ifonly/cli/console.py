"""What commands show while they work. Results go to standard output, all else to standard error."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

from rich import progress as bars
from rich.console import Console

from ifonly.progress import Progress, silent


@contextmanager
def output_aside() -> Iterator[None]:
    """Send to standard error whatever a user's model prints, also from C or a worker process."""
    sys.stdout.flush()
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(results, 1)
        os.close(results)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a progress callback that draws on a terminal and is silent elsewhere."""
    console = Console(stderr=True)
    if not console.is_terminal:
        with output_aside():
            yield silent
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    with output_aside(), bars.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total
        )


def tell(notes: Iterable[str]) -> None:
    """Print what was left out, assumed or written."""
    for note in notes:
        print(note, file=sys.stderr)
