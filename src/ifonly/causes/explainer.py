"""The front door: a model and its normal running in, the causes of its alarms out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from ifonly.causes.cause import describe, followers_of
from ifonly.causes.diagnosis import Diagnosis
from ifonly.causes.evidence import Evidence
from ifonly.causes.history import healthy_position, normal_history
from ifonly.causes.past import with_its_past
from ifonly.causes.plant_map import PlantMap
from ifonly.causes.record import Record, Verdict
from ifonly.causes.search import trace_back
from ifonly.causes.what_if import WhatIf, doubts_about, read_settings
from ifonly.data.naming import name_of
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count
from ifonly.models.constraints import Constraints
from ifonly.models.dynamics.plant import Dynamics
from ifonly.models.model import Model
from ifonly.progress import Progress, silent
from ifonly.report.result import Provenance
from ifonly.storage.files import PathLike

MOST_CHANNELS = 2000
_SCORED_STEPS = 64  # at which the score is traced, as recorded and as restored
_FAINT = 0.1  # the strength of a link that is not worth showing


class CauseExplainer:
    """Names the channels whose own behaviour changed, and replays the window without them.

    It learns from normal running how the channels drive each other. See `plant`.

    Parameters
    ----------
    model
        A detector or a classifier, in any form that `Explainer` takes.
    reference
        `Windows` of normal running, or an array. Stretches that the model does not call normal
        or healthy are left out, so a whole history will do.
    layout, channels, classes, output, settings
        As for `Explainer`. Settings may drive other channels, and nothing drives them.
    healthy
        The class that is no alarm, if neither the model nor the class's name tells.
    constraints
        `Constraints`, or the path of a TOML file of them. Its `links`, `no_links` and `inputs`
        count here.
    random_state
        Taken as by the other explainers. Nothing here is drawn at random, so all seeds agree.
    progress
        Called with a stage, the steps done and the steps in all.

    Attributes
    ----------
    plant
        The links that were learnt, as a result that prints, plots and makes a page.
    """

    def __init__(
        self,
        model: Any,
        reference: Any,
        *,
        layout: str | None = None,
        channels: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        output: str | None = None,
        settings: Sequence[str] | None = None,
        healthy: Any = None,
        constraints: Constraints | PathLike | None = None,
        random_state: int | None = 0,
        progress: Progress = silent,
    ) -> None:
        self.model = Model.of(
            model, layout=layout, classes=classes, output=output, settings=settings, healthy=healthy
        )
        self.windows = self.model.reference(reference, channels)
        self.channels, self._example = self.windows.channels, self.windows[0]
        if len(self.channels) > MOST_CHANNELS:
            raise IfonlyError(
                f"{len(self.channels):,} channels are past the limit of {MOST_CHANNELS:,}. "
                "Diagnose one section of the plant at a time."
            )
        self.constraints = Constraints.of(constraints)
        history = normal_history(self.model, self.windows, progress)
        self._dynamics, held_out = Dynamics.learn(history, self.windows, self.constraints, progress)
        self._judge = Evidence.learn(self._dynamics, history, held_out)
        self._usual = np.percentile(self._dynamics.standard(history.rows), [1, 99], axis=0)
        stated = {
            (self.channels[j], self.channels[i]) for i, j in np.argwhere(self._dynamics.known)
        }
        links = tuple(
            link
            for link in self._dynamics.links
            if link.strength >= _FAINT or (link.driver, link.driven) in stated
        )
        self.plant = PlantMap(
            channels=self.channels,
            links=links,
            rows=len(history.rows),
            provenance=self._provenance(self.windows),
        )

    def __repr__(self) -> str:
        return f"CauseExplainer({self.plant.headline.rstrip('.')})"

    def explain(self, x: Any, *, record: Windows | None = None) -> Diagnosis:
        """Diagnose one window.

        Parameters
        ----------
        x
            `Windows` of one, or an array laid out like one window of the reference.
        record
            Windows that hold the time before it, in which a start is traced back. By default
            those that it was picked from, or else the reference.
        """
        spent = self.model.rows, self.model.calls
        window, whole = self._read(x, record)
        rows, length = whole.values.T.astype(float), window.length
        (verdict,) = self._verdicts(window.values)
        faults = trace_back(self._judge, rows, length, verdict.alarm)
        causes = tuple(describe(fault, self._judge, whole) for fault in faults)
        effects = [fault.effect for fault in faults]
        restored, after, needed = None, None, []
        if faults:
            each = [self._changed(whole, -effect) for effect in (np.sum(effects, 0), *effects)]
            restored, (after, *alone) = each[0], self._verdicts(np.array(each)[..., -length:])
            needed = [
                c.channel for c, without in zip(causes, alone, strict=True) if not without.alarm
            ]
        # The page shows a little of the calm before the first start.
        lead = max(
            [0, *(length // 4 - cause.start for cause in causes if cause.start < length // 8)]
        )
        lead = min(lead, whole.lead)
        scores = self._scores(whole, restored, lead)
        near = {one.channel for cause in causes for one in cause.followers}
        near |= {cause.channel for cause in causes}
        left = rows if restored is None else restored.T
        level = self._dynamics.standard(left[-max(length // 8, 1) :]).mean(0)
        outside = np.abs(level - level.clip(*self._usual))
        return Diagnosis(
            causes=causes,
            verdict=verdict,
            restored_verdict=after,
            needed=tuple(needed) if verdict.alarm else (),
            threshold=self.model.threshold,
            unusual=tuple(self.channels[i] for i in np.argsort(-outside) if outside[i] > 0),
            caveat=" ".join(str(part) for part in (window.caveat, window.overtaken) if part),
            learnt_from=self.plant.rows,
            rows=self.model.rows - spent[0],
            calls=self.model.calls - spent[1],
            record=self._trimmed(whole, lead),
            restored=None if restored is None else restored[:, whole.lead - lead :],
            links=tuple(link for link in self.plant.links if link.driven in near),
            scores=scores,
            provenance=self._provenance(x),
        )

    def what_if(self, x: Any, do: Mapping[str, Any], *, start: int = 0) -> WhatIf:
        """Replay one window with some channels set by hand, and all else as it happened.

        Parameters
        ----------
        x
            As for `explain`.
        do
            By channel, one value in its own unit, or one for each step from `start` on.
            The channel no longer follows its drivers.
        start
            The step of the window from which the settings hold.
        """
        (window, whole), dynamics = self._read(x, None), self._dynamics
        check_count("start", start, 0, window.length - 1)
        record = self._trimmed(whole, min(whole.lead, dynamics.reach))
        courses = read_settings(do, dynamics, steps := window.length - start)
        rows = record.values.T.astype(float)
        rows = np.r_[rows[:1], rows]  # a replay leaves its first row alone
        wanted, fixed = rows.copy(), np.zeros(rows.shape, bool)
        for channel, course in courses.items():
            wanted[-steps:, channel], fixed[-steps:, channel] = course, True
        old = dynamics.standard(rows)
        new = np.where(fixed, dynamics.standard(wanted), old)
        new = dynamics.replay(new, dynamics.surprises(old), fixed)
        values = self._changed(record, (new - old)[1:])
        values[fixed[1:].T] = wanted[1:].T[fixed[1:].T]
        # A reading that stands perfectly still may raise an alarm for that alone.
        lively = values + (record.values - uniform_filter1d(record.values, 5)) * fixed[1:].T
        asked = np.array([record.values, values, lively])[..., -window.length :]
        before, after, natural = self._verdicts(asked)
        return WhatIf(
            do={self.channels[channel]: course for channel, course in courses.items()},
            start=start,
            followers=followers_of(self._judge, new - old, list(courses), visible=0.5),
            verdict=before,
            new_verdict=after,
            too_still=after.alarm and not natural.alarm,
            doubts=doubts_about(courses, dynamics, old, new, record.physical_units),
            record=record,
            restored=values,
            provenance=self._provenance(x),
        )

    def _read(self, x: Any, record: Windows | None) -> tuple[Windows, Record]:
        """The window, and the same with all of its past that is known."""
        window, given = self.model.window(x, self._example)
        own = window.earlier if record is None else record
        rows, times = with_its_past(window, self.windows if own is None else own, own is None)
        centres = rows - self._dynamics.standard(rows) * self._dynamics.scales
        centres = centres if self.windows.settings else centres[:1]
        return window, Record(
            name_of(window),
            self.channels,
            window.physical_units,
            times,
            "step" if window.times is None else window.time_name,
            "" if window.times is None else window.time_unit,
            rows.T.astype(rows.dtype if rows.dtype.kind == "f" else float),
            len(rows) - window.length,
            (centres + (self._usual * self._dynamics.scales)[:, None]).swapaxes(1, 2),
            self.model.layout,
            given.shape,
        )

    def _trimmed(self, record: Record, lead: int) -> Record:
        count = self.windows.length + lead
        parts = {name: getattr(record, name)[..., -count:] for name in ("times", "values", "usual")}
        return replace(record, lead=lead, **parts)

    def _changed(self, record: Record, change: np.ndarray) -> np.ndarray:
        """The record's values after a change to its last steps, in standard units."""
        values = record.values.copy()
        values[:, -len(change) :] = self._dynamics.changed(values[:, -len(change) :].T, change).T
        return values

    def _verdicts(self, windows: np.ndarray) -> list[Verdict]:
        answers, healthy = self.model(windows), healthy_position(self.model)
        assert answers.verdicts is not None
        return [
            Verdict(
                self.model.classes[verdict],
                bool(verdict != healthy),
                None if answers.scores is None else float(answers.scores[row]),
                None
                if answers.probabilities is None
                else float(answers.probabilities[row, verdict]),
            )
            for row, verdict in enumerate(answers.verdicts)
        ]

    def _scores(self, record: Record, restored: np.ndarray | None, lead: int) -> np.ndarray | None:
        """A detector's score, or the chance of an alarm, at the steps that end a whole window."""
        length = self.windows.length
        first = max(length - 1 - record.lead, -lead)
        steps = np.unique(np.linspace(length - 1, first, _SCORED_STEPS).round().astype(int))
        traces = []
        for values in (record.values, restored):
            if values is not None:
                every = sliding_window_view(values, length, axis=1).swapaxes(0, 1)
                answers = self.model(every[steps - length])
                if answers.scores is not None:
                    traces.append(answers.scores)
                elif answers.probabilities is not None:
                    traces.append(1 - answers.probabilities[:, healthy_position(self.model)])
        return np.array([steps, *traces]) if traces else None

    def _provenance(self, x: Any) -> Provenance:
        stated = {
            k: v for k, v in self.constraints.to_dict().items() if "links" in k or k == "inputs"
        }
        options = {"reference": self.windows.source, "settings": list(self.windows.settings)}
        return Provenance(
            x.source if isinstance(x, Windows) else "an array",
            self.model.name,
            {name: value for name, value in (options | stated).items() if value},
        )
