"""A reactor whose coolant warms up, a detector that notices, and the trail back to the inlet."""

from pathlib import Path

from ifonly.causes.explainer import CauseExplainer
from ifonly.data.simulated_plant import Fault, reactor
from ifonly.data.windows import Windows
from ifonly.demo.naming import simulated
from ifonly.models.training import train
from ifonly.progress import Progress


def write(path: Path, progress: Progress) -> str:
    plant = reactor()
    normal = Windows.from_table(simulated("normal running", plant.run(4000)), length=60)
    today = plant.run(520, [Fault("coolant inlet", "step", 483, 4.0)], random_state=1)
    explainer = CauseExplainer(train(normal, normal=True), normal, progress=progress)
    result = explainer.explain(Windows.from_table(simulated("reactor", today), length=60).pick())
    result.to_html(path)
    return result.sentence
