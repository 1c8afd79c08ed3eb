"""What a model is to learn, and which channels would give the answer away."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count, listing, match_name
from ifonly.models.card import Label
from ifonly.models.lives import Lives, Marks
from ifonly.numerics.thinning import thinned
from ifonly.text import plain_label

MOST_CLASSES = 100
_MOST_FRACTIONS = 10  # more distinct labels such as 0.37 are a quantity
_HEALTHY_WORDS = {"healthy", "ok", "normal", "good", "nominal"}


def healthy_among(classes: Iterable[Any]) -> Any:
    """The only class with a name such as "ok" or "Normal_0", or None."""
    likely = [c for c in classes if str(c).casefold().rstrip("0123456789_- ") in _HEALTHY_WORDS]
    return likely[0] if len(likely) == 1 else None


def normal_among(labels: Sequence[Any]) -> Any:
    """The label of normal running: as `healthy_among`, or else the 0 or False of a flag."""
    spelt = {plain_label(label): label for label in labels}
    if set(spelt) in ({"0"}, {"0", "1"}, {"False"}, {"False", "True"}):
        return spelt[min(spelt)]
    return healthy_among(labels)


def _refuse_respellings(labels: np.ndarray) -> None:
    """As two classes, "OK" and "ok" would be alarms to each other. "A" and "a" may differ."""
    spelt: dict[str, str] = {}
    for label in labels.tolist() if labels.dtype.kind in "OU" else ():
        word = unicodedata.normalize("NFKC", str(label)).casefold().rstrip(". ")
        if len(word) > 1 and word.isalpha() and spelt.setdefault(word, label) != label:
            raise IfonlyError(
                f"The labels {spelt[word]!r} and {label!r} differ only in spelling. Write them "
                "alike, or give them different names if they are different classes."
            )


@dataclass(frozen=True)
class Targets:
    """Each window's class number, or its quantity if there are no `classes`."""

    values: np.ndarray
    source: np.ndarray  # what they were derived from: labels, or steps to failure
    classes: tuple[Label, ...] = ()
    life_cap: int | None = None
    lives: Lives | None = None
    horizon: int = 0  # how far ahead an answer looks

    @classmethod
    def of(
        cls,
        windows: Windows,
        fails_within: int | None,
        remaining_life: bool,
        life_cap: int | None,
        running: Marks = None,
        failed: Marks = None,
    ) -> "Targets":
        if fails_within is not None and remaining_life:
            raise IfonlyError("A model learns either --fails-within or --remaining-life. Give one.")
        if life_cap is not None and not remaining_life:
            raise IfonlyError("--life-cap goes with --remaining-life. Add that, or leave it out.")
        if fails_within is None and not remaining_life:
            if running is not None or failed is not None:
                raise IfonlyError(
                    "--running and --failed go with --fails-within or --remaining-life. Add one."
                )
            return cls._of_labels(windows.labels)
        lives = lives_of(windows, running, failed)
        life = lives.steps
        if lives.running.all():
            raise IfonlyError(
                "Every unit still runs, so there is no failure to learn. Add units that failed, "
                "or give --normal to learn a detector."
            )
        if fails_within is None:
            life_cap = _usual_cap(windows, lives) if life_cap is None else life_cap
            check_count("life_cap", life_cap, 1)
            return cls(np.minimum(life, life_cap), life, (), int(life_cap), lives, life_cap)
        check_count("fails_within", fails_within, 0)
        failing = lives.fails_within(fails_within)
        if failing[lives.known(fails_within)].all() or not failing.any():
            raise IfonlyError(
                f"Windows end {life.min():.0f} to {life.max():.0f} steps before failure, so "
                f"--fails-within {fails_within} leaves one class. Choose a number between."
            )
        return cls(failing.astype(int), life, ("healthy", "failing"), None, lives, fails_within)

    @property
    def known(self) -> np.ndarray:
        """Which windows have an answer: not the latest of a unit that still runs."""
        return self.lives.known(self.horizon) if self.lives else np.ones(len(self.values), bool)

    @classmethod
    def _of_labels(cls, labels: np.ndarray | None) -> "Targets":
        if labels is None:
            raise IfonlyError(
                "There are no labels. If this is normal running, give --normal to learn a "
                "detector. Or name a column with --label or, if each unit runs to failure, give "
                "--fails-within or --remaining-life."
            )
        codes, distinct = pd.factorize(plain(labels), sort=True)
        if len(distinct) < 2:
            raise IfonlyError(f"Every window is labelled {listing(distinct)}. Add another class.")
        _refuse_respellings(distinct)
        fractions = distinct.dtype.kind == "f" and (distinct % 1 != 0).any()
        if len(distinct) <= (_MOST_FRACTIONS if fractions else MOST_CLASSES):
            return cls(codes, codes, tuple(distinct.tolist()))
        if distinct.dtype.kind not in "fiu" or not np.isfinite(distinct).all():
            raise IfonlyError(
                f"There are {len(distinct):,} different labels, and the limit is {MOST_CLASSES} "
                "unless all are finite numbers. Check the label column."
            )
        return cls(distinct[codes].astype(float), codes)

    def healthy(self, named: Any) -> Label | None:
        """The class that the user named, or else the only one whose name says so."""
        if named is not None:
            return self.classes[self.position(named, "healthy class")]
        return healthy_among(self.classes)

    def corrected(self, relabel: Mapping[int, Any], what: str = "class in relabel") -> np.ndarray:
        """`values`, with another label for the windows at some positions."""
        values = self.values.copy()
        for position, label in relabel.items():
            if position not in range(len(values)):
                raise IfonlyError(
                    f"relabel names window {position!r}. Give positions below {len(values)}."
                )
            values[position] = self.position(label, what)
        return values

    def position(self, label: Any, what: str) -> int:
        if not self.classes:
            raise IfonlyError(f"The model learns a number, so it has no {what}. Leave that out.")
        return match_name(label, self.classes, what)


def plain(labels: np.ndarray) -> np.ndarray:
    """Labels or ids as numbers, booleans or text, which JSON can hold."""
    inferred = pd.Series(labels).infer_objects()
    return inferred.to_numpy() if inferred.dtype.kind in "biuf" else labels.astype(str)


def lives_of(windows: Windows, running: Marks = None, failed: Marks = None) -> Lives:
    """`Lives.of`, where a channel that counts time is no sign of wear."""
    return Lives.of(windows, running, failed, skip=[*clocks(windows).keys() - {*windows.settings}])


def _usual_cap(windows: Windows, lives: Lives) -> int:
    """Early life shows no wear. This share of a typical life gives C-MAPSS its customary 125."""
    life = pd.Series(lives.steps).where(~lives.running)
    typical = life.groupby(windows.unit_ids).max().median() + windows.length
    return 5 * max(round(typical / 8), 1)


def giveaways(windows: Windows, targets: Targets) -> dict[str, str]:
    """Channels that tell the time or the label and measure nothing, each with the reason."""
    last = pd.DataFrame(windows.last_values, copy=False)
    by_answer = last.groupby(targets.source)
    repeats = (by_answer.max() == by_answer.min()).all() & (last.max() > last.min())
    found = clocks(windows)
    if len(windows) >= 2 * by_answer.ngroups:
        found |= {windows.channels[i]: "repeats the answer" for i in np.flatnonzero(repeats)}
    if targets.lives and targets.lives.column:
        found[targets.lives.column] = "tells whether the unit failed"
    return {name: found[name] for name in windows.channels if name in found}


def clocks(windows: Windows) -> dict[str, str]:
    """Channels that count time or name the unit, each with the reason."""
    steps = np.diff(thinned(windows, 200).values.astype(float), axis=2)
    ticks = (steps * steps[:1, :, :1] > 0).all(axis=(0, 2))
    ticks &= np.abs(steps).max(axis=(0, 2), initial=0) < 1.5 * np.abs(steps[0, :, 0])
    found = {}
    for position, name in enumerate(windows.channels):
        if ticks[position] or (windows.ends is not None and name == windows.time_name):
            found[name] = "counts time"
        elif windows.unit_ids is not None and name == windows.unit_name:
            found[name] = "names the unit"
    return found
