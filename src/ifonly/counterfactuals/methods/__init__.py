"""The searches. Each is a dataclass of options that prepares on the reference, once."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.search.problem import Problem
from ifonly.errors import IfonlyError, match_name
from ifonly.progress import Progress

METHODS = {
    "graft": "Graft",
    "tsevo": "TSEvo",
    "mascots": "Mascots",
    "latent": "Latent",
    "native_guide": "NativeGuide",
    "comte": "Comte",
    "segment": "Segment",
}


Words = Sequence[tuple[int, int, int, str]]  # channel, start, stop, and what happens there
Remarker = Callable[[np.ndarray], tuple[dict[str, float], Words]]
"""Takes one answer's changes, and gives the method's own scores and words for it."""


class Search(Protocol):
    def search(self, problem: Problem, rng: np.random.Generator) -> Remarker | None:
        """Put changes to `problem.ask`. The gate picks from all that were asked."""


class Method(Protocol):
    budget: ClassVar[int]  # rows per case, unless the user gives a budget

    def prepare(self, reference: Reference, rng: np.random.Generator, progress: Progress) -> Search:
        """Learn what all cases share."""


class Unprepared:
    """For a method that has nothing to learn beforehand, and so is its own search."""

    def prepare(self, reference: Reference, rng: np.random.Generator, progress: Progress) -> Self:
        return self


def choose(method: Any) -> tuple[str, Method]:
    """The name and options of a method that is given by either, or as "latent:FILE"."""
    if isinstance(method, str):
        given, colon, file = method.partition(":")
        name = list(METHODS)[match_name(given.replace("-", "_"), METHODS, "method")]
        if colon and (name != "latent" or not file):
            raise IfonlyError(
                f"Cannot read the method {method!r}. Only latent keeps a file: latent:pumps.vae."
            )
        return name, __getattr__(METHODS[name])(**({"file": file} if file else {}))
    if not hasattr(method, "prepare") or isinstance(method, type):
        raise IfonlyError("method is a name such as 'graft', or options such as Graft(donors=8).")
    return type(method).__module__.rpartition(".")[2], method


def __getattr__(options: str) -> Any:
    for name, known in METHODS.items():
        if known == options:
            return getattr(import_module(f"{__name__}.{name}"), options)
    raise AttributeError(f"module {__name__!r} has no attribute {options!r}")
