"""Parts of a case's page that are drawn on demand: real examples, rules, a cause's path."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from markupsafe import escape

from ifonly.clusters.explainer import ClusterExplainer
from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.errors import IfonlyError
from ifonly.report.blocks import Section
from ifonly.report.html import fragment
from ifonly.review.revising import explanation, filed
from ifonly.review.session import ReviewSession

DRAWING = threading.Lock()  # matplotlib's styles are shared between threads
NAMES = "examples", "timeline", "diagnosis", "figure"
FIGURES = {  # of an explanation's page, where they show more than the app's own charts
    "plot_vibration": "The spectrum, before and after the edit",
    "plot_past": "The edit against its own past",
}
_REMEMBERED = 64


def finding(result: Explanation) -> Sequence[Any]:
    """What leads an explanation's own page: a chart, and then any remarks."""
    return result.sections()[0].blocks


class Panels:
    """Each part is escaped HTML, or a refusal that says why there is none."""

    def __init__(self, session: ReviewSession) -> None:
        self._session, self._goal = session, session.manifest.goal
        self._drawn = lru_cache(_REMEMBERED)(self._draw)
        self._clusters = lru_cache(1)(self._cluster)

    def part(self, name: str, case: int) -> str:
        """One of `NAMES`."""
        limits = filed(self._session) if name == "figure" else None
        return self._drawn(name, case, (self._session.store.case(case)["digest"], limits))

    def _draw(self, name: str, case: int, version: object) -> str:
        """A run may replace a case's window, and a constraint its edit."""
        parts = self._examples, self._timeline, self._diagnosis, self._figure
        with DRAWING:
            return parts[NAMES.index(name)](case)

    def _examples(self, case: int) -> str:
        window = self._session.store.window(case)
        with self._session.asking("Finding real examples") as explainer:
            result = self._clusters(explainer).explain(window, self._goal.target)
        rule = result.rule.section() if result.rule else ""
        return f"<p>{escape(result.sentence)}</p>{rule}{result.section()}"

    def _timeline(self, case: int) -> str:
        window = self._session.store.window(case)
        with self._session.asking("Finding rules") as explainer:
            reference = explainer.windows
            ids, same = reference.unit_ids, (reference.last_values == window.last_values).all(1)
            if ids is not None and window.unit_ids is not None:
                same &= ids.astype(str) == str(window.unit_ids[0])
            if reference.ends is None or not same.any():
                raise IfonlyError("The clusters follow only units that are in the reference.")
            unit = None if ids is None else ids[same.argmax()]
            timeline = self._clusters(explainer).timeline(unit_id=unit, healthy=self._goal.target)
        return f"<p>{escape(timeline.sentence)}</p>{timeline.section()}"

    def _diagnosis(self, case: int) -> str:
        if (found := self._session.store.diagnosis(case)) is None:
            raise IfonlyError("No cause was looked for in this case.")
        return str(fragment(found, Section("", found.sections())))

    def _figure(self, case: int) -> str:
        if (result := explanation(self._session, case).result) is None:
            raise IfonlyError("This case has no explanation to draw.")
        return str(fragment(result, Section("", finding(result)[:1])))

    def _cluster(self, explainer: Explainer) -> ClusterExplainer:
        if not self._goal.is_class:
            raise IfonlyError("Clusters and rules are for classes, and this model gives numbers.")
        return ClusterExplainer(explainer.model, explainer.windows)
