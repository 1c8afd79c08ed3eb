"""Explains a verdict by real examples, after Jalali, Rauber and Lampert.

The source uses the silhouette alone, the two nearest clusters alone, and no held-out test. Here the
number of clusters must also give each verdict a cluster, and a poor tree widens its neighbourhood.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ifonly.clusters import storage
from ifonly.clusters.atlas import Atlas, Candidate, check_work
from ifonly.clusters.explanation import (
    Cluster,
    ClusterExplanation,
    Example,
    window_name,
)
from ifonly.clusters.following import first_lasting, follow, one_life
from ifonly.clusters.scale import Scale
from ifonly.clusters.surrogates import Surrogates
from ifonly.clusters.timeline import Timeline
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count
from ifonly.models.black_box import BlackBox, to_layout
from ifonly.models.health import healthy_position
from ifonly.models.inputs import as_reference, as_window
from ifonly.numerics.lloyd import Lloyd, generator
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike
from ifonly.text import quoted_class

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ClusterExplainer:
    """Explains a classifier's verdicts by real windows, and by rules in physical units.

    Building it asks the model about the whole reference and clusters that under DTW.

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
        given = as_reference(reference, layout, channels, model)
        windows = given.windows
        if isinstance(radius, str) and radius == "auto":
            radius = max(round(windows.values.shape[2] / 10), 1)
        lloyd, rng = Lloyd(radius, n_jobs), generator(random_state)
        scale = Scale.fit(windows, given.settings if settings is None else settings)
        check_work(windows, len(scale.sensors), radius)
        options: dict[str, Any] = {"layout": given.layout, "classes": classes, "output": output}
        box = BlackBox(model, windows.values, progress=progress, **options)
        verdicts = box.on_reference.verdicts
        if verdicts is None or (box.meaning.maybe_quantities and not np.ptp(verdicts)):
            raise IfonlyError(
                "Clusters need verdicts, and this model gives quantities. Wrap it in a function "
                "that compares them with a limit, or use Explainer with a Band. If they are "
                "logits, say so: output='logits'."
            )
        atlas = Atlas.fit(windows, scale, verdicts, box.classes, n_clusters, lloyd, rng, progress)
        self._adopt(model, box, atlas)

    def _adopt(self, model: Any, box: BlackBox, atlas: Atlas) -> None:
        self._model, self._box, self._atlas = model, box, atlas
        self._surrogates = Surrogates(atlas)

    @property
    def reference(self) -> Windows:
        """The real windows, to which members' positions refer."""
        return self._atlas.windows

    @property
    def labels(self) -> np.ndarray:
        """The cluster of each window in the reference."""
        return self._atlas.labels

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        """Each number of clusters that was tried, with its silhouette and purity."""
        return self._atlas.candidates

    def plot_choice(self, ax: Any = None) -> "Figure":
        """The silhouette curve from which the number of clusters was chosen."""
        from ifonly.clusters.plots import plot_choice

        if not self.candidates:
            raise IfonlyError("The number of clusters was given: set n_clusters='auto' to choose.")
        return plot_choice(self._atlas, ax)

    def explain(self, x: Any, target: Any = None) -> ClusterExplanation:
        """The nearest real examples of this window's verdict and of `target`, and the rule.

        `x` is one window, as `Windows` or as an array in the reference's layout. By default
        `target` is whichever other verdict has the nearest cluster.
        """
        result = self.examples(x, target)
        if not (result.factual and result.counterfactual):
            return result
        rule = self._surrogates.rule(
            self._surrogates.measure(result._window.values)[0],
            (result.factual.number, result.counterfactual.number),
            self._box.classes.index(result.verdict),
            self._box.classes.index(result.target),
        )
        return replace(result, rule=rule)

    def examples(self, x: Any, target: Any = None) -> ClusterExplanation:
        """As `explain`, without the rule."""
        atlas, classes = self._atlas, self._box.classes
        case = as_window(x, atlas.windows, self._box.layout)[0]
        verdicts, probabilities = self._ask(case)
        verdict, distances = int(verdicts[0]), atlas.distances(case.values)[0]
        if target is None:
            goal = atlas.nearest_verdict(distances, other_than=verdict)
        else:
            goal = self._box.meaning.position(target)
        factual = self._cluster(case, distances, verdict)
        counterfactual, reason = None, ""
        if goal is None:
            reason = "It gives every window in the reference that verdict: add other ones."
        elif goal == verdict:
            reason = "That is the target already."
        elif not (counterfactual := self._cluster(case, distances, goal)):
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
            _atlas=atlas,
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
        healthy
            The verdict that is no alarm. By default that of a model from `train`, one with a name
            such as "healthy" or "ok", or else the commonest verdict in the reference.
        lasting
            An alarm lasts if it stays for this many windows, or until the record ends.
        edit
            Finds the edit that clears the first lasting alarm: pass an `Explainer`'s `explain`.
        """
        check_count("lasting", lasting, 1)
        atlas, box = self._atlas, self._box
        life = one_life(windows, unit_id, atlas.windows, box.layout)
        verdicts, probabilities = self._ask(life)
        sound = self._healthy(healthy)
        table, rules = follow(life, verdicts, probabilities, sound, self._surrogates, progress)
        alarm = first_lasting(verdicts != sound, lasting)
        moment = life[len(life) - 1 if alarm is None else alarm]
        clears = box.classes[sound] if alarm is not None else None
        found = edit(moment, target=clears) if edit and alarm is not None else None
        explanation = self.explain(moment, clears)
        return Timeline(box.classes[sound], alarm, table, rules, explanation, found, life, atlas)

    def save(self, path: PathLike) -> None:
        """Write the clusters and the reference, but not the model, to one file."""
        storage.write(path, self._atlas, self._box)

    @classmethod
    def load(cls, path: PathLike, model: Any, *, n_jobs: int = -1) -> "ClusterExplainer":
        """Open a file from `save`, which runs no code. A model with other verdicts is refused."""
        explainer = cls.__new__(cls)
        explainer._adopt(model, *storage.read(path, model, n_jobs))
        return explainer

    def _healthy(self, named: Any) -> int:
        if named is not None:
            return self._box.meaning.position(named)
        known = healthy_position(self._model, self._box.classes)
        return int(np.bincount(self._atlas.verdicts).argmax()) if known is None else known

    def _ask(self, windows: Windows) -> tuple[np.ndarray, np.ndarray | None]:
        answers = self._box(windows.values)
        assert answers.verdicts is not None
        return answers.verdicts, answers.probabilities

    def _cluster(self, case: Windows, distances: np.ndarray, verdict: int) -> Cluster | None:
        atlas, layout = self._atlas, self._box.layout
        if not atlas.has(verdict):
            return None
        number = atlas.nearest_cluster(distances, verdict)
        position, distance = atlas.nearest_member(case, number, verdict)
        ids = atlas.windows.unit_ids
        nearest = Example(
            position=position,
            unit_id=None if ids is None else ids[position],
            name=window_name(atlas.windows, position, f"window {position}"),
            distance=distance,
            values=to_layout(atlas.windows.values[position], layout).copy(),
        )
        return Cluster(
            number=number,
            verdict=atlas.classes[verdict],
            purity=atlas.purity(number, verdict),
            members=np.flatnonzero(atlas.labels == number),
            centre=to_layout(atlas.scale.run_like(atlas.centres[number], case.values[0]), layout),
            distance=float(distances[number]),
            nearest=nearest,
        )
