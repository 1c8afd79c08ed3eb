"""The links that were learnt, as a table and a diagram."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from ifonly.causes.diagnosis import EVIDENCE_NOT_PROOF, thin_history
from ifonly.models.dynamics.plant import Link
from ifonly.report.blocks import Chart, Section, Table, Text
from ifonly.report.result import Result
from ifonly.text import counted, joined, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_DRAWN = 45


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PlantMap(Result):
    """How a plant's channels drive each other. `links` has the strongest first."""

    json_format: ClassVar[str] = "ifonly-links"
    plots_module: ClassVar[str] = "ifonly.causes.diagram"

    channels: tuple[str, ...]
    links: tuple[Link, ...]
    rows: int

    @property
    def title(self) -> str:
        return "How the channels drive each other"

    @property
    def headline(self) -> str:
        return (
            f"{counted(len(self.links), 'link')} among {counted(len(self.channels), 'channel')}, "
            f"learnt from {counted(self.rows, 'row')} of normal running."
        )

    def sections(self) -> Sequence[Section]:
        rows = [
            (
                link.driver,
                link.driven if link.certain else f"{link.driven} (or the reverse)",
                link.delay,
                number(link.gain),
                f"{link.strength:.2f}",
            )
            for link in self.links
        ]
        linked = {name for link in self.links for name in (link.driver, link.driven)}
        alone = [name for name in self.channels if name not in linked]
        caption = "Each arrow gives its delay in steps. A dashed one may point either way."
        if len(rows) > MOST_DRAWN:
            caption += f" These are the strongest {MOST_DRAWN}."
        advice = "Correct them with links, no_links and inputs in a constraints file."
        table = Table(["driver", "driven", "delay in steps", "gain", "strength"], rows, 3)
        return [
            Section("Diagram", [Chart("plot_plant", caption) if rows else None]),
            Section(
                "Links",
                [
                    Text(EVIDENCE_NOT_PROOF, "note", advice),
                    thin_history(self.rows),
                    table if rows else None,
                    Text(f"Linked to nothing: {joined(alone)}.", "muted") if alone else None,
                ],
                printed=True,
            ),
        ]

    def _record(self) -> dict[str, Any]:
        return {"channels": self.channels, "links": self.links, "rows": self.rows}

    def to_frame(self) -> pd.DataFrame:
        """A row for each link."""
        return pd.DataFrame(map(asdict, self.links), columns=[field.name for field in fields(Link)])

    def plot(self, ax: Any = None) -> "Figure":
        """The strongest links as a diagram."""
        return self.draw(Chart("plot_plant"), ax=ax)
