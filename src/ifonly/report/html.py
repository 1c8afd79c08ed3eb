"""Offline HTML pages. A result needs no template of its own; an app's extend `page.html`."""

from functools import cache
from html import escape
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ifonly.report.theme import off_screen, svg
from ifonly.storage.files import PathLike, delivered
from ifonly.text import number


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
    environment.filters["number"] = number
    environment.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["svg"] = svg
    return environment


def render(package: str, template: str, path: PathLike | None = None, /, **values: object) -> str:
    """Fill a template, and write it to `path` if one is given."""
    with off_screen():
        return delivered(templates(package).get_template(template).render(**values), path)


def fragment(result: object, section: object) -> Markup:
    """A section's blocks as HTML for another page. `result` draws their charts."""
    parts: Any = templates("ifonly.report").get_template("parts.html").module
    with off_screen():
        return parts.blocks(result, section)


def notebook_frame(page: str, height: int = 720) -> str:
    """A page inside a frame, so that its styles stay out of the notebook's."""
    style = f"width:100%;height:{height}px;border:0"
    return f'<iframe sandbox srcdoc="{escape(page)}" style="{style}"></iframe>'
