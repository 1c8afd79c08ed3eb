"""The model's answers to windows, as a study's verdicts."""

import zlib
from functools import cached_property

import numpy as np

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.target_region import TargetRegion
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.uncertainty import DoubtScorer

ANSWER = ["lead", "level", "verdict", "doubt"]


class Judge:
    """Fills in the fields `ANSWER`. A window on which the model fails has a lead of NaN."""

    def __init__(self, explainer: Explainer, region: TargetRegion) -> None:
        self._explainer, self._region = explainer, region

    def __call__(self, windows: Windows, verdicts: np.ndarray, rows: np.ndarray) -> None:
        """Ask about `windows`, whose records are `verdicts[rows]`."""
        if not len(rows):
            return
        lead, verdict, level = np.hstack([self._ask(batch.values) for batch in windows.batches()])
        verdicts["lead"][rows], verdicts["level"][rows] = lead, level
        verdicts["verdict"][rows] = np.nan_to_num(verdict)
        alarms = lead <= 0
        if self._explainer.model.threshold is not None:  # its look-alikes are all normal running
            verdicts["doubt"][rows[alarms]] = 1 / (1 - lead[alarms])
        elif alarms.any():
            verdicts["doubt"][rows[alarms]] = self._doubt(windows[alarms], lead[alarms])

    @cached_property
    def _doubt(self) -> DoubtScorer:
        return DoubtScorer(self._explainer.reference, self._region.leads)

    def _ask(self, values: np.ndarray) -> np.ndarray:
        """A batch on which the model fails is halved to find the cause."""
        model = self._explainer.model
        try:
            if not np.isfinite(values).all():
                raise IfonlyError("not finite")
            answers = model(values)
        except IfonlyError:
            if len(values) == 1:
                return np.full((3, 1), np.nan)
            return np.hstack([self._ask(half) for half in np.array_split(values, 2)])
        lead, level = self._region.lead(answers), self._region.confidence(answers)
        if answers.verdicts is None or not self._region.goal.is_class:
            assert answers.values is not None
            return np.stack([lead, np.zeros(len(lead)), answers.values.mean(1)])
        # By name, since the next model may have its classes in another order.
        names = np.array([zlib.crc32(str(label).encode()) for label in model.classes])
        level = np.where(np.isnan(level), lead > 0, level)
        return np.stack(
            [lead, names[answers.verdicts], level if answers.scores is None else answers.scores]
        )
