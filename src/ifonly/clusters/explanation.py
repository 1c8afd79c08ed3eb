"""One window among the real ones: whom it resembles, whom it could, and what tells them apart."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from ifonly.clusters.clustered import PURE, ClusteredWindows
from ifonly.clusters.rule import Rule
from ifonly.data.clock import show_time
from ifonly.data.windows import Windows
from ifonly.models.card import Label
from ifonly.report.blocks import Chart, Section, Table, Text
from ifonly.report.html import fragment
from ifonly.report.result import Result
from ifonly.storage.records import public_fields
from ifonly.text import number, quoted_class

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Member:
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
    nearest: Member

    @property
    def mixed(self) -> bool:
        """Whether fewer than 90% of the members have its verdict."""
        return self.purity < PURE

    @property
    def share(self) -> str:
        """The purity as a percentage that is never rounded up, so that 100% means all."""
        return f"{int(self.purity * 100 + 1e-9)}%"


@dataclass(frozen=True, eq=False, repr=False)
class ClusterExplanation(Result):
    """What `ClusterExplainer.explain` found.

    Attributes
    ----------
    verdict, probability
        The model's answer for the window; no probability if it gives bare labels.
    factual, counterfactual
        The nearest cluster with that verdict, and the nearest that is pure in `target`. Where one
        is None, `reason` says why.
    rule
        What tells the two verdicts apart there, if both clusters exist.
    """

    json_format = "ifonly-cluster-explanation"
    plots_module = "ifonly.clusters.plots"

    name: str
    verdict: Label
    probability: float | None
    target: Label | None
    factual: Cluster | None
    counterfactual: Cluster | None
    reason: str
    rule: Rule | None
    _window: Windows
    _clustered: ClusteredWindows
    _healthy: Label | None = None

    @property
    def found(self) -> bool:
        """Whether there are real examples of the target."""
        return self.counterfactual is not None

    @property
    def note(self) -> str:
        """How the readings in the rule and the plot are corrected for the regime, if they are."""
        return self._clustered.scaler.note(self._clustered.windows)

    @property
    def sentence(self) -> str:
        """The answer in short."""
        parts = [f"The model calls {self.name} {quoted_class(self.verdict)}."]
        if self.factual:
            parts.append(f"It most resembles {self.factual.nearest.name}.")
        if self.counterfactual:
            example = self.counterfactual.nearest.name
            parts.append(f"A near {quoted_class(self.target)} example is {example}.")
        window = self._window
        return " ".join(
            filter(None, [*parts, self.reason, window.caveat, str(window.overtaken or "")])
        )

    headline = sentence

    @property
    def title(self) -> str:
        return f"Real examples for {self.name}"

    @property
    def sides(self) -> list[tuple[str, Cluster]]:
        """The clusters that exist, each with its role."""
        both = ("Factual", self.factual), ("Counterfactual", self.counterfactual)
        return [(role, cluster) for role, cluster in both if cluster]

    def plot(self, ax: Any = None) -> "Figure":
        """The window over each cluster's members and centre, for the sensors that tell most."""
        return self.draw(Chart("plot_examples"), ax=ax)

    def section(self) -> Markup:
        """The real examples as a part of a page. The rule has a `section` of its own."""
        return fragment(self, self._examples(""))

    def sections(self, when: str = "") -> list[Section]:
        """`when` ends the titles of those that are about this window."""
        rule = [self.rule.account(f"What tells them apart{when}")] if self.rule else []
        return [
            self._examples(f"Real examples{when}"),
            *rule,
            replace(self._clustered.overview(), folded=True),
        ]

    def _examples(self, title: str) -> Section:
        header = ["", "Nearest real member", "Its distance", "Cluster", "Members", "Purity"]
        rows, notes = [], [Text(self.note, "muted")] if self.note else []
        for role, cluster in self.sides:
            nearest = [cluster.nearest.name, number(cluster.nearest.distance)]
            whole = [cluster.number, f"{len(cluster.members):,}", cluster.share]
            rows.append([f"{role}: {cluster.verdict}", *nearest, *whole, number(cluster.distance)])
            if cluster.mixed:
                caution = (
                    f"The {role.lower()} cluster is mixed: the model calls {cluster.share} of its "
                    f"members {quoted_class(cluster.verdict)}. Only those are drawn, but the "
                    "centre stands for all."
                )
                notes.append(Text(caution, "caution"))
        caption = "The window over real windows with the same verdict and with the target verdict."
        table = Table([*header, "Distance to centre"], rows, 5)
        return Section(
            title, [Chart("plot_examples", caption, of=self), table, *notes], printed=True
        )

    def record(self) -> dict[str, Any]:
        """Its own keys of the JSON. Each cluster's members are counted and not listed."""
        record = public_fields(self) | {"sentence": self.sentence, "note": self.note}
        del record["provenance"]
        for role, cluster in self.sides:
            sizes = {"members": len(cluster.members), "mixed": cluster.mixed}
            record[role.lower()] = public_fields(cluster) | sizes
        if self.rule:
            words = {"holds": self.rule.holds, "sentence": self.rule.sentence}
            record["rule"] = public_fields(self.rule) | words
        return record | {"channels": self._window.channels}

    _record = record


def window_name(windows: Windows, position: int, otherwise: str) -> str:
    """Such as "engine 24 at cycle 130"."""
    unit = "" if windows.unit_ids is None else f"{windows.unit_name} {windows.unit_ids[position]}"
    if windows.ends is None:
        return f"{otherwise} of {unit}" if unit else otherwise
    return f"{unit or 'the window'} at {moment(windows, position)}"


def moment(windows: Windows, position: int) -> str:
    """When a window ends, such as "cycle 130" or a date."""
    if (ends := windows.ends) is None:
        return f"window {position}"
    end, plain = show_time(ends[position]), windows.time_unit or ends.dtype.kind == "M"
    return f"{end} {windows.time_unit}".strip() if plain else f"{windows.time_name} {end}"
