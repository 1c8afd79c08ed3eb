"""Every alarm on a fleet of pumps, grouped by what would have cleared it."""

import tempfile
from pathlib import Path

from ifonly.counterfactuals.explainer import Explainer
from ifonly.data.simulated_machines import pump_fleet
from ifonly.data.windows import Windows
from ifonly.demo.naming import simulated
from ifonly.fleet.run import explain_fleet
from ifonly.models.training import train
from ifonly.progress import Progress

PUMPS = 24


def write(path: Path, progress: Progress) -> str:
    windows = Windows.from_table(simulated("pumps", pump_fleet(PUMPS)), length=20, stride=2)
    explainer = Explainer(train(windows, fails_within=30, progress=progress), windows)
    with tempfile.TemporaryDirectory() as folder:
        study = explain_fleet(
            explainer, windows, path=Path(folder, "study.db"), budget=1500, progress=progress
        )
        overview = study.overview()
    overview.to_html(path)
    return overview.headline
