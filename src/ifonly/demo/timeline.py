"""One pump's life, among a fleet that runs at three speeds."""

from functools import partial
from pathlib import Path

from ifonly.clusters.explainer import ClusterExplainer
from ifonly.clusters.trajectory import split_unit
from ifonly.counterfactuals.explainer import Explainer
from ifonly.data.simulated_machines import pump_fleet
from ifonly.data.windows import Windows
from ifonly.demo.naming import simulated
from ifonly.models.training import train
from ifonly.progress import Progress


def write(path: Path, progress: Progress) -> str:
    windows = Windows.from_table(simulated("pumps", pump_fleet(20, regimes=3)), length=20)
    life, fleet = split_unit(windows, 7)
    model = train(fleet, fails_within=30, settings=["speed"], progress=progress)
    edit = partial(Explainer(model, fleet, progress=progress).explain, confidence=0.8)
    clusters = ClusterExplainer(model, fleet, progress=progress)
    timeline = clusters.timeline(life, edit=edit, progress=progress)
    timeline.to_html(path)
    return timeline.sentence
