"""Writes every example page, and the index that leads to them."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from ifonly.progress import Progress
from ifonly.report.html import render
from ifonly.report.result import Provenance

# The module that writes each page, its question, and the command that does so for real data.
_PAGES = (
    ("alarm", "What would this signal have had to be for another verdict?", "explain"),
    ("diagnose", "What set this alarm off, and what followed?", "diagnose"),
    ("timeline", "Which real machines does this one resemble, and when did it turn?", "timeline"),
    ("fleet", "What would have cleared the alarms of a whole fleet?", "fleet"),
    ("compare", "Which counterfactual method suits this signal?", "compare"),
    ("forecast", "What happens if we set this control?", "forecast"),
    ("audit", "Does the model hold up over time?", "audit"),
    ("log", "Is the model in production still working, and why not?", "audit"),
)


@dataclass(frozen=True)
class DemoPage:
    question: str
    answer: str
    page: str | None
    command: str


def provenance() -> Provenance:
    return Provenance("simulated")


def write_all(folder: Path, progress: Progress) -> list[DemoPage]:
    examples = []
    for name, question, command in _PAGES:
        if name == "forecast" and find_spec("torch") is None:
            answer, page = "This example needs torch: install ifonly with its 'torch' extra.", None
        else:
            page = f"{name}.html"
            answer = import_module(f"ifonly.demo.{name}").write(folder / page, progress)
        examples.append(DemoPage(question, answer, page, f"ifonly {command}"))
    render(
        "ifonly.demo", "index.html", folder / "index.html", examples=examples, source=provenance()
    )
    return examples
