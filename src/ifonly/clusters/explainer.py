"""Explains a verdict by real examples, after Jalali, Rauber and Lampert.

The source uses the silhouette alone, the two nearest clusters alone, and no held-out test. Here the
number of clusters must also give each verdict a cluster, and a poor tree widens its neighbourhood.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ifonly.clusters import storage
from ifonly.clusters.clustered import Candidate, ClusteredWindows
from ifonly.clusters.explanation import Cluster, ClusterExplanation, Member, window_name
from ifonly.clusters.surrogates import Surrogates
from ifonly.clusters.timeline import Timeline
from ifonly.clusters.trajectory import first_lasting, follow, onset, split_unit, worth_examining
from ifonly.data.panel import Panel
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count, is_count
from ifonly.models.inputs import to_layout
from ifonly.models.model import Model
from ifonly.models.tables import cut_like
from ifonly.numerics.lloyd import Lloyd, generator
from ifonly.progress import Progress, silent
from ifonly.report.result import Provenance
from ifonly.storage.files import PathLike
from ifonly.text import quoted_class

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ClusterExplainer:
    """Explains a classifier's verdicts by real windows, and by rules in physical units.

    Building it asks the model about the reference and clusters that under DTW. Of a very large
    reference it takes a sample that keeps rare verdicts.

    Parameters
    ----------
    model, reference, layout, channels, classes, output, random_state, progress
        As for `Explainer`.
    settings
        The channels that set the operating regime. Sensors are compared within each regime, and
        the settings enter no distance and no rule. A model from `ifonly.train` brings its own.
    n_clusters
        A number, a list of numbers to choose from, or "auto" for 2 to 16. The choice is the best
        silhouette among those that give every verdict a cluster that is 90% pure; failing that,
        among those that give it a majority. A verdict left without a cluster gets one more centre.
    radius
        The DTW band in steps, None for no limit, or "auto" for a tenth of the window.
    n_jobs
        Threads; -1 uses every core. The result does not depend on it.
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
        n_clusters: int | Sequence[int] | str = "auto",
        radius: Any = "auto",
        random_state: Any = 0,
        n_jobs: int = -1,
        progress: Progress = silent,
    ) -> None:
        model = Model(model, layout=layout, classes=classes, output=output, settings=settings)
        given = model.reference(reference, channels)
        if isinstance(radius, str) and radius == "auto":
            radius = max(round(given.length / 10), 1)
        lloyd, rng = Lloyd(radius, n_jobs), generator(random_state)
        windows, answers, _ = model.survey(given, progress)
        verdicts = answers.verdicts
        if verdicts is None or (model.meaning.maybe_quantities and not np.ptp(verdicts)):
            raise IfonlyError(
                "Clusters need verdicts, and this model gives quantities. Wrap it in a function "
                "that compares them with a limit, or use Explainer with a Band. If they are "
                "logits, say so: output='logits'."
            )
        clustered = ClusteredWindows.fit(
            windows, verdicts, model.classes, n_clusters, lloyd, rng, progress
        )
        self._adopt(model, clustered, given, random_state)

    def _adopt(self, model: Model, clustered: ClusteredWindows, given: Windows, seed: Any) -> None:
        self._model, self._clustered, self._given = model, clustered, given
        self._surrogates = Surrogates(clustered)
        self._options = {"n_clusters": len(clustered.centres), "radius": clustered.radius}
        if is_count(seed, least=0):
            self._options["random_state"] = seed

    @property
    def reference(self) -> Windows:
        """The real windows that were clustered, to which members' positions refer."""
        return self._clustered.windows

    @property
    def labels(self) -> np.ndarray:
        """The cluster of each window in the reference."""
        return self._clustered.labels

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        """Each number of clusters that was tried, with its silhouette and purity."""
        return self._clustered.candidates

    def plot_choice(self, ax: Any = None) -> "Figure":
        """The silhouette curve from which the number of clusters was chosen."""
        from ifonly.clusters.plots import plot_choice

        if not self.candidates:
            raise IfonlyError("The number of clusters was given: set n_clusters='auto' to choose.")
        return plot_choice(self._clustered, ax)

    def explain(self, x: Any, target: Any = None) -> ClusterExplanation:
        """The nearest real examples of this window's verdict and of `target`, and the rule.

        `x` is one window, as `Windows` or as an array in the reference's layout. By default
        `target` is whichever other verdict has the nearest cluster.
        """
        result = self.examples(x, target)
        if not (result.factual and result.counterfactual):
            return result
        values, clustered = result._window.values, self._clustered
        verdict, goal = map(self._model.classes.index, (result.verdict, result.target))
        other = clustered.nearest_cluster(clustered.distances(values)[0], goal)
        pair = result.factual.number, other
        features = self._surrogates.features(values)[0]
        rule = self._surrogates.rule(features, pair, verdict, goal, tailored=True)
        return replace(result, rule=rule)

    def examples(self, x: Any, target: Any = None) -> ClusterExplanation:
        """As `explain`, without the rule."""
        clustered, classes = self._clustered, self._model.classes
        case = self._model.window(x, clustered.windows)[0]
        answers: Any = self._model(case)
        verdict, distances = int(answers.verdicts[0]), clustered.distances(case.values)[0]
        probabilities = answers.probabilities
        if target is None:
            goal = clustered.nearest_verdict(distances, other_than=verdict)
        else:
            goal = self._model.position(target)
        factual = self._cluster(case, distances, verdict)
        counterfactual, reason = None, ""
        if goal is None:
            reason = "It gives every window in the reference that verdict: add other ones."
        elif goal == verdict:
            reason = "That is the target already."
        elif not (counterfactual := self._cluster(case, distances, goal, contrasting=True)):
            reason = f"It calls no window in the reference {quoted_class(classes[goal])}: add some."
        elif not factual:
            reason = "No window in the reference has this one's verdict, so there is no rule."
        return ClusterExplanation(
            name=window_name(case, 0, "this window"),
            verdict=classes[verdict],
            probability=None if probabilities is None else float(probabilities[0, verdict]),
            target=None if goal is None else classes[goal],
            factual=factual,
            counterfactual=counterfactual,
            reason=reason,
            rule=None,
            _window=case,
            _clustered=clustered,
            _healthy=self._model.healthy,
            provenance=self._provenance(x.source if isinstance(x, Windows) else "an array"),
        )

    def timeline(
        self,
        windows: Any = None,
        unit_id: Any = None,
        *,
        healthy: Any = None,
        lasting: int = 5,
        edit: Callable[..., Any] | None = None,
        progress: Progress = silent,
    ) -> Timeline:
        """Follow one unit's life, window by window.

        Parameters
        ----------
        windows, unit_id
            The unit's windows, or several units' with the id of one. By default the reference.
            Brief holes in their table are bridged.
        healthy
            The verdict that is no alarm. By default that of a model from `train`, one with a name
            such as "healthy" or "ok", or else the commonest verdict in the reference.
        lasting
            An alarm lasts if it stays for this many windows, or until the record ends.
        edit
            Finds the edit that clears the first lasting alarm: pass an `Explainer`'s `explain`.
        """
        check_count("lasting", lasting, 1)
        model = self._model
        windows = self._given if windows is None else windows
        if isinstance(windows, pd.DataFrame | Panel):
            windows = cut_like(self.reference, windows)
        elif not isinstance(windows, Windows):
            layout: Any = None if model.layout == "time_only" else model.layout
            windows = Windows.from_array(windows, layout=layout)
        life = model.matched(split_unit(windows.judged(), unit_id)[0], self.reference)
        answers: Any = model(life, progress)
        healthy = model.healthy if healthy is None else healthy
        commonest = int(np.bincount(self._clustered.verdicts).argmax())
        sound = commonest if healthy is None else model.position(healthy)
        healthy, alarm = model.classes[sound], first_lasting(answers.verdicts != sound, lasting)
        moment, clears = (len(life) - 1, None) if alarm is None else (alarm, healthy)
        examined = worth_examining(answers.verdicts, moment)
        examined_window = life[moment].replace(unjudged=())  # the timeline itself tells of that
        explanation = replace(self.explain(examined_window, clears), _healthy=healthy)
        leading = None if alarm is None else explanation.rule
        table, rules = follow(life, answers, examined, sound, self._surrogates, leading, progress)
        return Timeline(
            healthy=healthy,
            alarm=alarm,
            table=table,
            examined=examined,
            rules=rules,
            explanation=explanation,
            onset=onset(life, alarm, explanation.rule, self._surrogates.features),
            edit=edit(examined_window, target=clears) if edit and alarm is not None else None,
            _life=life,
            threshold=model.threshold,
            provenance=self._provenance(life.source, healthy=healthy, lasting=lasting),
        )

    def save(self, path: PathLike) -> None:
        """Write the clusters and the reference, but not the model, to one file."""
        storage.write(path, self._clustered, self._model)

    @classmethod
    def load(cls, path: PathLike, model: Any, *, n_jobs: int = -1) -> "ClusterExplainer":
        """Open a file from `save`, which runs no code. A model with other verdicts is refused."""
        explainer = cls.__new__(cls)
        model, clustered = storage.read(path, model, n_jobs)
        explainer._adopt(model, clustered, clustered.windows, None)
        return explainer

    def _provenance(self, data: str, **options: Any) -> Provenance:
        if self.reference.source not in ("", data):
            options["reference"] = self.reference.source
        if self.reference.settings:
            options["settings"] = list(self.reference.settings)
        return Provenance(data, self._model.name, self._options | options)

    def _cluster(
        self, case: Windows, distances: np.ndarray, verdict: int, contrasting: bool = False
    ) -> Cluster | None:
        clustered, layout = self._clustered, self._model.layout
        if not clustered.has(verdict):
            return None
        choose = clustered.contrasting_cluster if contrasting else clustered.nearest_cluster
        number = choose(distances, verdict)
        position, distance = clustered.nearest_member(case, number, verdict)
        ids = clustered.windows.unit_ids
        nearest = Member(
            position=position,
            unit_id=None if ids is None else ids[position],
            name=window_name(clustered.windows, position, f"window {position}"),
            distance=distance,
            values=to_layout(clustered.windows.values[position], layout).copy(),
        )
        return Cluster(
            number=number,
            verdict=clustered.classes[verdict],
            purity=clustered.purity(number, verdict),
            members=np.flatnonzero(clustered.labels == number),
            centre=to_layout(
                clustered.scaler.run_like(clustered.centres[number], case.values[0]), layout
            ),
            distance=float(distances[number]),
            nearest=nearest,
        )
