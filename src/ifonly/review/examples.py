"""The real examples, the rule and the unit's clusters, as parts of a page, made on demand."""

import threading
from functools import cached_property, lru_cache

import numpy as np
from markupsafe import escape

from ifonly.clusters.explainer import ClusterExplainer
from ifonly.counterfactuals.goals import Band
from ifonly.errors import IfonlyError
from ifonly.review.desk import Desk

DRAWING = threading.Lock()  # matplotlib's styles are shared between threads


class Examples:
    """Each part is escaped HTML, or a refusal that says why there is none."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.part = lru_cache(64)(self._part)

    def _part(self, case: int, name: str) -> str:
        window, target = self._desk.window(case), self._desk.plan.target
        with DRAWING:
            clusters = self._clusters
            if name == "timeline":
                reference, unit = clusters.reference, window.unit_ids
                same = (reference.values[:, :, -1] == window.values[:, :, -1]).all(1)
                if unit is not None and reference.unit_ids is not None:
                    same &= np.char.equal(reference.unit_ids.astype(str), str(unit[0]))
                if reference.times is None or not same.any():
                    raise IfonlyError("The clusters follow only units that are in the reference.")
                ids = reference.unit_ids
                with self._desk.asking:
                    timeline = clusters.timeline(
                        unit_id=None if ids is None else ids[same.argmax()], healthy=target
                    )
                return f"<p>{escape(timeline.sentence)}</p>{timeline.section()}"
            with self._desk.asking:
                result = clusters.explain(window, target)
            rule = result.rule.section() if result.rule else ""
            return f"<p>{escape(result.sentence)}</p>{rule}{result.section()}"

    @cached_property
    def _clusters(self) -> ClusterExplainer:
        explainer, plan = self._desk.explainer, self._desk.plan
        if explainer is None:
            raise IfonlyError("Real examples and rules need the model: start with --model.")
        if isinstance(plan.target, Band):
            raise IfonlyError("Clusters and rules are for classes, and this model gives numbers.")
        with self._desk.asking:
            return ClusterExplainer(explainer.model, explainer.windows, **plan.model_keywords)
