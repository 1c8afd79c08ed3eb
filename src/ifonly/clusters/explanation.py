"""One window among the real ones: whom it resembles, whom it could, and what tells them apart."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from ifonly.clusters.atlas import PURE, Atlas
from ifonly.clusters.rule import Rule
from ifonly.data.clock import show_time
from ifonly.data.windows import Windows
from ifonly.models.card import Label
from ifonly.report.html import notebook_frame, render
from ifonly.storage.files import PathLike
from ifonly.storage.records import as_json, public_fields
from ifonly.text import counted, number, quoted_class

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VERSION = 1


@dataclass(frozen=True, eq=False)
class Example:
    """A real window: its position in the reference, name, DTW distance and raw values."""

    position: int
    unit_id: Any
    name: str
    distance: float
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Cluster:
    """A cluster as seen from one window. Arrays of readings are raw, in the user's layout.

    Attributes
    ----------
    verdict, purity
        The verdict that it stands for, and the share of its members to which the model gives it.
    members
        Their positions in the reference.
    centre, distance
        The DTW barycentre, under the window's own settings, and how far it is in standard units.
    nearest
        The nearest member with that verdict, from another unit where there is one.
    """

    number: int
    verdict: Label
    purity: float
    members: np.ndarray
    centre: np.ndarray
    distance: float
    nearest: Example

    @property
    def mixed(self) -> bool:
        """Whether fewer than 90% of the members have its verdict."""
        return self.purity < PURE

    @property
    def share(self) -> str:
        """The purity as a percentage that is never rounded up, so that 100% means all."""
        return f"{int(self.purity * 100 + 1e-9)}%"

    def __str__(self) -> str:
        inside = (
            f"{counted(len(self.members), 'window')}, {self.share} {quoted_class(self.verdict)}"
        )
        away = number(self.distance)
        return f"{'mixed ' * self.mixed}cluster {self.number} ({inside}) at distance {away}"


@dataclass(frozen=True, eq=False)
class ClusterExplanation:
    """What `ClusterExplainer.explain` found.

    Attributes
    ----------
    verdict, probability
        The model's answer for the window; no probability if it gives bare labels.
    factual, counterfactual
        The nearest cluster with that verdict, and with `target`. Where one is None, `reason`
        says why.
    rule
        What tells the two verdicts apart there, if both clusters exist.
    """

    name: str
    verdict: Label
    probability: float | None
    target: Label | None
    factual: Cluster | None
    counterfactual: Cluster | None
    reason: str
    rule: Rule | None
    _window: Windows = field(repr=False)
    _atlas: Atlas = field(repr=False)

    @property
    def found(self) -> bool:
        """Whether there are real examples of the target."""
        return self.counterfactual is not None

    @property
    def note(self) -> str:
        """How the readings in the rule and the plot are corrected for the regime, if they are."""
        return self._atlas.scale.note(self._atlas.windows)

    @property
    def sentence(self) -> str:
        """The answer in short."""
        parts = [f"The model calls {self.name} {quoted_class(self.verdict)}."]
        if self.factual:
            parts.append(f"It most resembles {self.factual.nearest.name}.")
        if self.counterfactual:
            example = self.counterfactual.nearest.name
            parts.append(f"A near {quoted_class(self.target)} example is {example}.")
        return " ".join([*parts, self.reason]).strip()

    def __str__(self) -> str:
        lines = [self.sentence]
        lines += [f"{role}: {cluster}." for role, cluster in self.sides]
        return "\n".join([*lines, *([str(self.rule), self.note] if self.rule else [])]).strip()

    @property
    def sides(self) -> list[tuple[str, Cluster]]:
        """The clusters that exist, each with its role."""
        both = ("Factual", self.factual), ("Counterfactual", self.counterfactual)
        return [(role, cluster) for role, cluster in both if cluster]

    def plot(self, ax: Any = None) -> "Figure":
        """The window over each cluster's members and centre, for the sensors that tell most."""
        from ifonly.clusters.plots import plot_examples

        return plot_examples(self, self._window, self._atlas, ax)

    def section(self) -> Markup:
        """The real examples as a part of a page. The rule has a `section` of its own."""
        from ifonly.report.theme import svg

        return Markup(render(__package__, "examples.html", result=self, plot=svg(self.plot())))

    def to_html(self, path: PathLike | None = None) -> str:
        """An offline page, also written to `path` if one is given."""
        return render(
            __package__, "clusters.html", path, result=self, clusters=clusters_section(self._atlas)
        )

    def to_json(self, path: PathLike | None = None) -> str:
        """The result as JSON, also written to `path` if one is given."""
        return as_json("ifonly-cluster-explanation", VERSION, self.record(), path)

    def record(self) -> dict[str, Any]:
        """What `to_json` writes. Each cluster's members are counted and not listed."""
        record = public_fields(self) | {"sentence": self.sentence, "note": self.note}
        for role, cluster in self.sides:
            sizes = {"members": len(cluster.members), "mixed": cluster.mixed}
            record[role.lower()] = public_fields(cluster) | sizes
        if self.rule:
            words = {"holds": self.rule.holds, "sentence": self.rule.sentence}
            record["rule"] = public_fields(self.rule) | words
        return record | {"channels": self._window.channels}

    def _repr_html_(self) -> str:
        return notebook_frame(self.to_html())


def window_name(windows: Windows, position: int, otherwise: str) -> str:
    """Such as "engine 24 at cycle 130"."""
    unit = "" if windows.unit_ids is None else f"{windows.unit_name} {windows.unit_ids[position]}"
    if windows.times is None:
        return f"{otherwise} of {unit}" if unit else otherwise
    return f"{unit or 'the window'} at {moment(windows, position)}"


def moment(windows: Windows, position: int) -> str:
    """When a window ends, such as "cycle 130" or a date."""
    if windows.times is None:
        return f"window {position}"
    end = show_time(windows.times[position, -1])
    plain = windows.time_unit or windows.times.dtype.kind == "M"
    return f"{end} {windows.time_unit}".strip() if plain else f"{windows.time_name} {end}"


def clusters_section(atlas: Atlas) -> Markup:
    """All clusters and the choice of their number, as a part of a page."""
    from ifonly.clusters.plots import plot_choice
    from ifonly.report.theme import svg

    curve = svg(plot_choice(atlas, None)) if atlas.candidates else None
    return Markup(render(__package__, "atlas.html", atlas=atlas, curve=curve))
