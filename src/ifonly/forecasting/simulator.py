"""All that the questions need of a fitted model.

A plan is an array (series, steps, controls) in the user's units, with NaN where nothing is set.
`rivals` is what `Simulator.rivals` makes of all the series' plans, cut to the rows of a state. With
None the rivals do as usual, or in a replay as they did.

A path is the same world in every series, state and replay: luck and doubt that series share are
drawn once for all. So samples may be summed over series.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ifonly.data.clock import Clock
from ifonly.forecasting.inputs.controls import Control
from ifonly.forecasting.inputs.dataset import ColumnNames, History
from ifonly.progress import Progress
from ifonly.report.result import Provenance

_SAMPLES_AT_ONCE = 200_000


class Simulated(NamedTuple):
    """The outcome of one plan."""

    samples: np.ndarray  # (series, paths, steps)
    controls: np.ndarray  # (series, paths, steps, controls)
    supported: np.ndarray  # (series, steps): whether the history has shown such settings


class Rollout(Protocol):
    """Paths of a few series whose luck is drawn, so that plans differ by their controls alone."""

    def simulate(self, plan: np.ndarray, rivals: np.ndarray | None = None) -> Simulated:
        """The outcome of `plan`, with whatever it leaves unset sampled as usual."""

    def samples(self, controls: np.ndarray, rivals: np.ndarray | None = None) -> np.ndarray:
        """The target alone, under controls (series, 1 or paths, steps, controls), all set."""

    def expectations(self, controls: np.ndarray, rivals: np.ndarray | None = None) -> np.ndarray:
        """As `samples`, without each step's own noise: the level and the response still vary."""

    def means(self, controls: np.ndarray, rivals: np.ndarray | None = None) -> np.ndarray:
        """The expected target, for any number of plans on axis 1. `rivals` may have that axis."""


class SeriesState(Protocol):
    """Where a few series stand at the end of their history."""

    rows: np.ndarray  # their positions among the history's ids

    def rollout(self, covariates: np.ndarray, paths: int, draw: int = 0) -> Rollout:
        """Paths for the steps of `covariates` (series, steps, covariates). Each `draw` is fresh."""

    def replay(
        self, plan: np.ndarray, actual: np.ndarray, paths: int, rivals: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`samples` and `supported` of the last steps under `plan`, with the luck of `actual`."""

    def surprises(self, control: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Three arrays (series, steps): the surprises in a control and in the target, and weights.

        The target's still holds that control's effect, late too. Unknown steps weigh nothing.
        """


class Simulator(Protocol):
    """A fitted model of how series answer to their controls."""

    names: ColumnNames
    clock: Clock
    controls: list[Control]
    season: int  # the steps in the shortest cycle, or 1
    reach: int  # the steps after a change of a control in which nearly all of its effect comes
    notes: list[str]  # reasons to doubt the fitted response

    def rivals(self, history: History, plan: np.ndarray, steps: np.ndarray) -> np.ndarray | None:
        """How far the others in each series' group are from their usual controls; None if no group.

        `steps` count from each series' end, as in `read_scenario`. The answer is shaped like `plan`
        and is affine in it. Where a plan is NaN, its series does as it did, or else as usual.
        """

    def states(self, history: History, most: int) -> Iterator[SeriesState]:
        """Every series of `history` once, in any order, and at `most` so many at a time."""


@dataclass(frozen=True)
class Simulation:
    """A simulator at work on one history."""

    simulator: Simulator
    history: History
    paths: int
    provenance: Provenance
    progress: Progress

    def states(self, samples_each: int = _SAMPLES_AT_ONCE) -> Iterator[SeriesState]:
        """The series in groups that have room for so many samples; by default one by one."""
        done = 0
        for state in self.simulator.states(self.history, max(_SAMPLES_AT_ONCE // samples_each, 1)):
            yield state
            done += len(state.rows)
            self.progress("Forecasting", done, len(self.history.ids))

    def rollouts(self, covariates: np.ndarray) -> Iterator[tuple[np.ndarray, Rollout]]:
        """Groups of series, by position, and their paths."""
        for state in self.states(self.paths * covariates.shape[1]):
            yield state.rows, state.rollout(covariates[state.rows], self.paths)
