"""Offline HTML pages. A result needs no template of its own; an app's extend `page.html`."""

from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from itertools import zip_longest
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ifonly.report.blocks import Chart
from ifonly.report.theme import PAGE_WIDTH, PHONE_WIDTH, off_screen, svg
from ifonly.storage.files import PathLike, delivered


@cache
def templates(package: str) -> Environment:
    """The templates of `package`, then the shared ones. Every value is escaped."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("ifonly.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["drawings"] = _drawings
    environment.filters["layout"] = _layout
    return environment


def _drawings(result: Any, chart: Chart) -> Iterator[Markup]:
    """The chart for a wide screen, then for a phone. The page shows the one that fits."""
    for width in (PAGE_WIDTH, PHONE_WIDTH):
        with off_screen(width):
            drawing = svg(result.draw(chart))
        yield drawing


def _layout(
    header: Sequence[str], rows: Sequence[Sequence[Any]], numeric: int
) -> tuple[str, list[str]]:
    """The classes of a table and of its columns, by the room that their words need."""
    total, classes = 0, []
    for place, (name, *cells) in enumerate(zip_longest(header, *rows, fillvalue="")):
        texts, figure = [str(cell) for cell in cells], place >= len(header) - numeric
        longest = max(map(len, texts), default=0)
        word = max(map(len, " ".join([str(name), *texts]).split()), default=0)
        line = max((len(line) for text in texts for line in text.splitlines()), default=0)
        total += max(word + 1, longest if figure else min(longest // 3, 36), min(longest, 10))
        span = "long" if line > 22 else "double" if max(line, word) > 10 else ""
        classes.append(f"num {span}".strip() if figure else span)
    phone, page = 8 * total + 6 * len(header), 8.2 * total + 19 * len(header)  # pixels
    sizes = {"vast": page > 900, "wide": page > 690, "medium": phone > 330, "": True}
    return next(size for size, reached in sizes.items() if reached), classes


def render(package: str, template: str, path: PathLike | None = None, /, **values: object) -> str:
    """Fill a template, and write it to `path` if one is given."""
    return delivered(templates(package).get_template(template).render(**values), path)


def fragment(result: object, section: object) -> Markup:
    """A section's blocks as HTML for another page. `result` draws their charts."""
    parts: Any = templates("ifonly.report").get_template("parts.html").module
    return parts.blocks(result, section)


def notebook_frame(page: str, height: int = 720) -> str:
    """A page inside a frame, so that its styles stay out of the notebook's."""
    style = f"width:100%;height:{height}px;border:0"
    return f'<iframe sandbox srcdoc="{escape(page)}" style="{style}"></iframe>'
