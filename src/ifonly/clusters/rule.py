"""What tells two verdicts apart near one window, in the sensors' own units."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from markupsafe import Markup

from ifonly.models.card import Label
from ifonly.numerics.features import WindowFeature
from ifonly.report.blocks import Section, Table, Text
from ifonly.report.html import fragment
from ifonly.text import percent, quoted_class

FAITHFUL = 0.85  # the balanced fidelity below which a tree is not offered as a rule
PRECISE = 0.8  # the share of unseen windows that meet a rule and must have its verdict


@dataclass(frozen=True)
class Condition:
    """A feature above a threshold, or at most at it. `value` is the explained window's."""

    feature: WindowFeature
    above: bool
    threshold: float
    value: float

    @property
    def met(self) -> bool:
        return (self.value > self.threshold) == self.above

    @property
    def reading(self) -> str:
        """The window's value, with digits enough to show its side of the threshold."""
        least = len(Decimal(repr(self.threshold)).normalize().as_tuple().digits)
        for digits in range(max(least, 3), 18):
            rounded = float(f"{self.value:.{digits}g}")
            if np.sign(rounded - self.threshold) == np.sign(self.value - self.threshold):
                break
        return self._shown(rounded)

    @property
    def limit(self) -> str:
        """Such as "above 1419.6 °R". The number is the threshold itself, not a rounding of it."""
        return f"{'above' if self.above else 'at most'} {self.level}"

    @property
    def level(self) -> str:
        return self._shown(self.threshold)

    def __str__(self) -> str:
        return f"{self.feature} {self.limit}"

    def _shown(self, number: float) -> str:
        return f"{_in_full(number)} {self.feature.unit}".rstrip()


def _in_full(number: float) -> str:
    """Every digit, and no exponent unless it is tiny."""
    if 0 < abs(number) < 1e-6:
        return repr(number)
    return format(Decimal(repr(number)).normalize(), ",f" if abs(number) >= 1e4 else "f")


def clauses(conditions: Iterable[Condition]) -> list[str]:
    """One for each feature: two cuts on it make a range."""
    by_feature: dict[str, list[Condition]] = {}
    for cut in conditions:
        by_feature.setdefault(str(cut.feature), []).append(cut)
    worded = []
    for feature, cuts in by_feature.items():
        low, high = min(cut.threshold for cut in cuts), max(cut.threshold for cut in cuts)
        between = f"{feature} between {_in_full(low)} and {cuts[0]._shown(high)}"
        worded.append(between if len(cuts) > 1 else str(cuts[0]))
    return worded


@dataclass(frozen=True)
class Branch:
    """One leaf of the tree: of the training `windows` that meet the conditions, the model gave
    this verdict to the share `purity`. Of the `unseen` held-out ones, it gave it to `agreeing`."""

    conditions: tuple[Condition, ...]
    verdict: Label
    windows: int
    purity: float
    unseen: int
    agreeing: int

    @property
    def record(self) -> str:
        """Such as "94% of the 210 unseen windows that meet it"."""
        share = percent(self.agreeing / max(self.unseen, 1))
        return f"{share} of the {self.unseen:,} unseen windows that meet it"

    @property
    def lines(self) -> str:
        """For a table: a condition to the line."""
        return "\nand ".join(clauses(self.conditions)) or "always"

    def __str__(self) -> str:
        return " and ".join(clauses(self.conditions)) or "always"


@dataclass(frozen=True)
class Fidelity:
    """How often the tree gives the model's verdict on windows that it did not learn from.

    `balanced` averages the two verdicts' shares. The windows come from `groups` held-out units,
    or from other groups that share no reading with the training rows, as `group_name` says.
    """

    plain: float
    balanced: float
    windows: int
    groups: int
    group_name: str

    def __str__(self) -> str:
        name = re.sub("(?<=ch)es$|s$", "", self.group_name) if self.groups == 1 else self.group_name
        source = f" from {self.groups:,} held-out {name}" if name else ""
        return (
            f"{self.plain:.1%} ({self.balanced:.1%} balanced) "
            f"of {self.windows:,} unseen windows{source}"
        )


@dataclass(frozen=True)
class Importance:
    """How much of what the tree's cuts explain this feature could have explained in their place.

    Features that move together all score high, so shares do not add up to 1.
    """

    feature: WindowFeature
    share: float


@dataclass(frozen=True)
class Rule:
    """A surrogate tree's account of one verdict.

    Attributes
    ----------
    branch, branches
        The leaf in which the window falls, and all leaves.
    crossings
        The conditions that the window would have to meet to reach the nearest leaf with the target
        verdict. Empty unless the rule holds.
    importances
        The ten most telling features, whether or not the tree cuts on them.
    fidelity
        None where too few windows of each verdict could be held out.
    clusters, widened
        The clusters that the tree learnt from, and whether they are more than the nearest two.
    tailored
        Whether the tree was grown around this window, as no other gave a plain rule that holds.
    """

    verdict: Label
    target: Label
    branch: Branch
    branches: tuple[Branch, ...]
    crossings: tuple[Condition, ...]
    importances: tuple[Importance, ...]
    fidelity: Fidelity | None
    clusters: tuple[int, ...]
    widened: bool
    tailored: bool = False

    @property
    def holds(self) -> bool:
        """Whether the tree and the window's own branch are both right on held-out windows."""
        return not self.doubt

    @property
    def doubt(self) -> str:
        """Why the rule does not hold, or ""."""
        if self.fidelity is None:
            return "too few separate windows have these verdicts to test one"
        if self.fidelity.balanced < FAITHFUL:
            return f"the best tree agrees with the model on only {self.fidelity}"
        if self.branch.verdict != self.verdict:
            return "the tree is faithful elsewhere, but disagrees with the model on this window"
        if self.branch.unseen < 2:
            return "too few held-out windows meet this window's rule to test it"
        if self.branch.agreeing < PRECISE * self.branch.unseen:
            return f"this window's rule is right for only {self.branch.record}"
        return ""

    @property
    def sentence(self) -> str:
        if self.doubt:
            return f"No simple rule holds: {self.doubt}."
        verdict = quoted_class(self.verdict)
        return f"In these clusters, the model tends to say {verdict} with {self.branch}."

    def __str__(self) -> str:
        if self.doubt:
            return self.sentence
        needs = " and ".join(f"{cut} (now {cut.reading})" for cut in self.crossings)
        return (
            f"{self.sentence}\nFor {quoted_class(self.target)}, this window would need {needs}.\n"
            + self._record
        )

    @property
    def _record(self) -> str:
        return (
            f"The rule is right for {self.branch.record}. "
            f"The whole tree agrees with the model on {self.fidelity}."
        )

    @property
    def _origin(self) -> str:
        noun = "clusters" if len(self.clusters) > 1 else "cluster"
        told = f"It learnt from {noun} {', '.join(map(str, self.clusters))}"
        if self.widened:
            told += ", since the nearest two gave no good tree for this window"
        if self.tailored:
            told += ". Its cuts were chosen with this window in view"
        return f"{told}."

    def section(self) -> Markup:
        """The rule as a part of a page."""
        return fragment(None, self.account(""))

    def account(self, title: str) -> Section:
        """The rule, the cuts to cross, and the whole tree."""
        blocks: list[Text | Table | Section] = [
            Text(self.sentence, "caution" if self.doubt else "note")
        ]
        if self.holds:
            header = [f"Cut to cross for {quoted_class(self.target)}", "Now", "Needs to be"]
            cuts = [[cut.feature, cut.reading, cut.limit] for cut in self.crossings]
            small_print = (
                f"{self._record} {self._origin} "
                "It describes real windows: crossing a cut by hand need not turn the model."
            )
            blocks += [Table(header, cuts, 2), Text(small_print, "muted")]
        if self.importances:
            shares = [[item.feature, f"{item.share:.0%}"] for item in self.importances]
            leaves = [
                [b.lines, b.verdict, f"{b.windows:,}", f"{b.purity:.1%}"] for b in self.branches
            ]
            tables = [
                Table(["Feature", "Could explain, of what the tree does"], shares, 1),
                Table(["If", "Then", "Training windows", "Model agrees"], leaves, 2),
            ]
            blocks.append(
                Section("The whole tree and its most telling features", tables, folded=True)
            )
        return Section(title, blocks, printed=True)
