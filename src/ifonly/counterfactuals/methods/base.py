"""What a method is: a frozen dataclass of options, which proposes edits and certifies none."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.search.problem import Problem
from ifonly.progress import Progress

Words = Sequence[tuple[int, int, int, str]]  # channel, start, stop, and what happens there
# Takes one answer's changes, and gives the method's own scores and words for it.
Remarker = Callable[[np.ndarray], tuple[dict[str, float], Words]]
Search = Callable[[Problem, np.random.Generator], Remarker | None]


class Method:
    """A method has its own `search`, or a `prepare` that learns from the reference to make one."""

    name: ClassVar[str]
    budget: ClassVar[int] = 3000  # rows per case, unless the user gives a budget

    @property
    def options(self) -> dict[str, Any]:
        """Those that shape its answers. A file only keeps what was learnt."""
        return {name: value for name, value in vars(self).items() if name != "file"}

    def prepare(self, reference: Reference, rng: np.random.Generator, progress: Progress) -> Search:
        """Learn what all cases share, once."""
        return self.search

    def search(self, problem: Problem, rng: np.random.Generator) -> Remarker | None:
        """Put changes to `problem.ask`. The gate picks from all that were asked."""
        raise NotImplementedError
