"""The audit of a model in production, one of whose inputs has stuck."""

from pathlib import Path

from ifonly.demo.audit import plant_log
from ifonly.demo.naming import simulated
from ifonly.progress import Progress
from ifonly.validation.logs.audit import audit_predictions


def write(path: Path, progress: Progress) -> str:
    """Write the page, and return its headline."""
    progress("Auditing a log", 0, 1)
    table = simulated("log of a cooling plant", plant_log())
    report = audit_predictions(table, target="power", predicted=["forecast", "simple"])
    report.to_html(path)
    return report.headline
