"""Links as a diagram that flows down the page."""

from collections.abc import Collection, Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from ifonly.causes.plant_map import MOST_DRAWN, PlantMap
from ifonly.models.dynamics.plant import Link
from ifonly.report import theme

_BOX_WIDTH, _ROW_HEIGHT = 1.58, 0.85  # inches
_GREY = "#a9b4bf"


def plot_plant(result: PlantMap, ax: Any = None) -> Figure:
    links = result.links[:MOST_DRAWN]
    return draw_links({link: str(link.delay) for link in links}, {}, (), ax)


def draw_links(
    links: Mapping[Link, str], colours: Mapping[str, str], path: Collection[Link], ax: Any
) -> Figure:
    """`links` with their labels, the weightiest first. Those on the `path` stand out."""
    ends = (name for link in links for name in (link.driver, link.driven))
    width = theme.figure_width()
    layers = _layers(list(dict.fromkeys([*colours, *ends])), list(links), int(width / _BOX_WIDTH))
    height = _ROW_HEIGHT * len(layers)
    places = {
        name: np.array([width * (column + 0.5) / len(layer), -_ROW_HEIGHT * row])
        for row, layer in enumerate(layers)
        for column, name in enumerate(layer)
    }
    with theme.panels(ax=ax, height=height + 0.1) as (figure, (panel,)):
        panel.set(xlim=(0, width), ylim=(_ROW_HEIGHT / 2 - height, _ROW_HEIGHT / 2), aspect="equal")
        panel.set_axis_off()
        boxes = {}
        for name, place in places.items():
            colour = colours.get(name, _GREY)
            box = {
                "boxstyle": "round,pad=0.45",
                "fc": "white",
                "ec": colour,
                "lw": 1 + (name in colours),
            }
            label = fill(name, 18, max_lines=2, placeholder="…")
            boxes[name] = panel.annotate(
                label, tuple(place), ha="center", va="center", bbox=box, zorder=3
            )
        figure.draw_without_rendering()  # arrows end at the boxes, whose sizes are known only now
        for link, label in links.items():
            tail, head = places[link.driver], places[link.driven]
            bend = _bend(tail, head, np.array(list(places.values())))
            colour = theme.RED if link in path else _GREY
            arrow = FancyArrowPatch(
                tuple(tail),
                tuple(head),
                patchA=boxes[link.driver].get_bbox_patch(),
                patchB=boxes[link.driven].get_bbox_patch(),
                arrowstyle="-|>",
                connectionstyle=f"arc3,rad={bend}",
                mutation_scale=12,
                color=colour,
                lw=1.8 if link in path else 1,
                ls="-" if link.certain else "--",
                zorder=2 if link in path else 1,
            )
            panel.add_patch(arrow)
            if label:
                box = {"fc": "white", "ec": "none", "pad": 1}
                ink = theme.RED if link in path else theme.MUTED
                points = _curve(tail, head, bend)[[4, 5, 3, 6, 2]]
                covered = np.abs(points[:, None] - list(places.values())) < (0.8, 0.27)
                middle = points[covered.all(2).any(1).argmin()]
                panel.annotate(
                    label,
                    tuple(middle),
                    color=ink,
                    ha="center",
                    va="center",
                    bbox=box,
                    zorder=2.5,
                )
    return figure


def _layers(names: list[str], links: Sequence[Link], abreast: int) -> list[list[str]]:
    """Rows in which links point down, but for the weakest link of each loop."""
    above: dict[str, set[str]] = {name: set() for name in names}
    for link in links:
        if link.driven not in above[link.driver]:
            for name in names:
                if name == link.driven or link.driven in above[name]:
                    above[name] |= {link.driver, *above[link.driver]}
    row: dict[str, int] = {}
    for name in sorted(names, key=lambda name: len(above[name])):
        row[name] = max((row[other] + 1 for other in above[name]), default=0)
        while list(row.values()).count(row[name]) > abreast:
            row[name] += 1
    for name in (name for name in names if not above[name]):  # a source stands just over its use
        lower = min((row[other] - 1 for other in names if name in above[other]), default=0)
        row[name] = lower if list(row.values()).count(lower) < abreast else row[name]
    layers = [[name for name in names if row[name] == at] for at in sorted(set(row.values()))]
    across = dict.fromkeys(names, 0.5)
    for layer in layers * 4:
        for name in layer:
            tied = [link for link in links if name in (link.driver, link.driven)]
            others = [link.driver if link.driven == name else link.driven for link in tied]
            across[name] = float(np.mean([across[other] for other in others or [name]]))
        layer.sort(key=across.__getitem__)
        across |= {name: (column + 0.5) / len(layer) for column, name in enumerate(layer)}
    return layers


def _bend(tail: np.ndarray, head: np.ndarray, boxes: np.ndarray) -> float:
    """The least curvature that keeps an arrow clear of the other boxes, and of its reverse."""
    others = boxes[(boxes != tail).any(1) & (boxes != head).any(1)]
    upward = head[1] >= tail[1]
    bends = (
        [0.45, -0.45, 0.7, -0.7] if upward else [0, 0.15, -0.15, 0.3, -0.3, 0.5, -0.5, 0.8, -0.8]
    )

    def hits(bend: float) -> int:
        return int((np.abs(_curve(tail, head, bend)[:, None] - others) < (0.7, 0.25)).all(2).sum())

    return min(bends, key=hits)


def _curve(tail: np.ndarray, head: np.ndarray, bend: float) -> np.ndarray:
    """Nine points along matplotlib's "arc3"."""
    along, share = head - tail, np.linspace(0.1, 0.9, 9)[:, None]
    control = (tail + head) / 2 + bend * np.array([along[1], -along[0]])
    return (1 - share) ** 2 * tail + 2 * share * (1 - share) * control + share**2 * head
