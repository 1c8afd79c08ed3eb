"""A gearbox that a forest calls faulty, and the burst that it objects to."""

from pathlib import Path

from ifonly.counterfactuals.explainer import Explainer
from ifonly.data.simulated_machines import vibration_records
from ifonly.data.windows import Windows
from ifonly.demo.naming import simulated
from ifonly.models.training import train
from ifonly.progress import Progress


def write(path: Path, progress: Progress) -> str:
    windows = Windows.from_table(
        simulated("gearboxes", vibration_records(200)), length=256, label="condition"
    )
    history, alarm = windows[:-1], windows[-1]
    explainer = Explainer(train(history, progress=progress), history, progress=progress)
    result = explainer.explain(alarm, target="healthy", progress=progress)
    result.to_html(path)
    return result.sentence
