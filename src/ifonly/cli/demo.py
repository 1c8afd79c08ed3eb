"""`ifonly demo`."""

from pathlib import Path

from ifonly.cli.console import progress_bar, tell
from ifonly.cli.options import Json
from ifonly.cli.outputs import check_outputs


def demo(*, out: Path = Path("demo"), as_json: Json = False) -> None:
    """Write example pages from simulated data. Nothing is downloaded.

    Examples:
      ifonly demo --out demo

    Parameters
    ----------
    out
        The folder for index.html and the pages that it leads to.
    as_json
        Print each example's question, answer and page as JSON.
    """
    from ifonly.demo.index import provenance, write_all
    from ifonly.storage.records import to_json

    index = out / "index.html"
    check_outputs([], page=index)
    with progress_bar() as progress:
        examples = write_all(out, progress)
    if as_json:
        print(to_json({"provenance": provenance(), "examples": examples}))
    else:
        print("\n\n".join(f"{example.question}\n{example.answer}" for example in examples))
    tell([f"\nWrote {index}. Open it in a browser."])
