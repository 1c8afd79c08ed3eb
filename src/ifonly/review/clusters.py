"""The real examples, the rule and the unit's clusters, as parts of a page, made on demand."""

import threading
from functools import cached_property

from markupsafe import escape

from ifonly.clusters.explainer import ClusterExplainer
from ifonly.counterfactuals.explainer import Explainer
from ifonly.errors import IfonlyError
from ifonly.review.session import ReviewSession

DRAWING = threading.Lock()  # matplotlib's styles are shared between threads


class ClusterPanels:
    """Each part is escaped HTML, or a refusal that says why there is none."""

    def __init__(self, session: ReviewSession) -> None:
        self._session, self._goal = session, session.manifest.goal

    def examples(self, case: int) -> str:
        window = self._session.store.window(case)
        with DRAWING:
            with self._session.asking:
                result = self._clusters.explain(window, self._goal.target)
            rule = result.rule.section() if result.rule else ""
            return f"<p>{escape(result.sentence)}</p>{rule}{result.section()}"

    def timeline(self, case: int) -> str:
        window, reference = self._session.store.window(case), self._explainer.windows
        ids, same = reference.unit_ids, (reference.last_values == window.last_values).all(1)
        if ids is not None and window.unit_ids is not None:
            same &= ids.astype(str) == str(window.unit_ids[0])
        if reference.ends is None or not same.any():
            raise IfonlyError("The clusters follow only units that are in the reference.")
        unit = None if ids is None else ids[same.argmax()]
        with DRAWING:
            with self._session.asking:
                timeline = self._clusters.timeline(unit_id=unit, healthy=self._goal.target)
            return f"<p>{escape(timeline.sentence)}</p>{timeline.section()}"

    @property
    def _explainer(self) -> Explainer:
        if self._session.explainer is None:
            raise IfonlyError("Real examples and rules need the model: start with --model.")
        if not self._goal.is_class:
            raise IfonlyError("Clusters and rules are for classes, and this model gives numbers.")
        return self._session.explainer

    @cached_property
    def _clusters(self) -> ClusterExplainer:
        return ClusterExplainer(self._explainer.model, self._explainer.windows)
