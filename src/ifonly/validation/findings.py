"""What an audit found wrong, in a plain sentence with what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.validation.skill import Skill, signed

SEVERITIES = ("bad", "caution", "note")


@dataclass(frozen=True)
class Finding:
    """Something wrong, with its evidence, and what to do. `kind` is a fixed word for programs."""

    kind: str
    severity: Literal["bad", "caution", "note"]
    evidence: str
    advice: str

    def __str__(self) -> str:
        return f"{self.evidence} {self.advice}"


def skill_findings(
    test: Skill,
    over_time: pd.DataFrame,
    baseline: str,
    advice: str,
    aside: str = "",
    breaks: Sequence[Any] = (),
) -> Iterator[Finding]:
    """A finding if the model had skill and lost it, or never showed any. `breaks` are times."""
    worked, helps = over_time["low"] > 0, np.flatnonzero(over_time["skill"] > 0)
    if len(over_time) and worked.mean() >= 0.25 and over_time["high"].iloc[-1] < 0:
        # The stretches are wide, so a break after the last that helped is the sharper date.
        later = (time for time in breaks if time >= over_time.index[helps[-1]])
        since = show_time(next(later, over_time.index[helps[-1] + 1]))
        yield Finding(
            "stopped",
            "bad",
            f"It has stopped working: from about {since} it does worse than {baseline}, "
            f"with a skill of {signed(over_time['skill'].iloc[-1])} at the end.",
            "Find what changed, and train again on data from after it.",
        )
    elif not test.proven:
        evidence = f"No skill is shown: against {baseline}, it scores {test}.{aside}"
        yield Finding("no_skill", "bad", evidence, advice)
