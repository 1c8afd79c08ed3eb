"""`ifonly train`: a model from labels, from runs to failure or from normal running."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ifonly.cli.console import progress_bar
from ifonly.cli.failures import Failures
from ifonly.cli.options import Json, Seed
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.reading import Reading, Windowing
from ifonly.data.names import names_in
from ifonly.errors import IfonlyError

if TYPE_CHECKING:
    from ifonly.report.result import Provenance


@dataclass(frozen=True)
class _Report:
    """A model's card, with where it came from."""

    card: Any
    provenance: "Provenance"

    def __str__(self) -> str:
        return str(self.card)

    def to_json(self) -> str:
        from ifonly.storage import records

        return records.to_json(records.public_fields(self.card) | {"provenance": self.provenance})


def train(
    data: Path,
    /,
    *,
    out: Path = Path("model.ifonly"),
    kind: Literal["forest", "lstm"] = "forest",
    normal: bool = False,
    false_alarms: str | None = None,
    since: str | None = None,
    until: str | None = None,
    fails_within: int | None = None,
    remaining_life: bool = False,
    life_cap: int | None = None,
    refit: bool = False,
    settings: str | None = None,
    healthy: str | None = None,
    feedback: Path | None = None,
    seed: Seed = 0,
    json: Json = False,
    failures: Failures = Failures(),
    windowing: Windowing = Windowing(),
    reading: Reading = Reading(),
) -> None:
    """Fit a baseline model or a detector, and test it on data that it has not seen.

    Examples:

      ifonly train plant.csv --normal --until 2024-03-31 --false-alarms 0.1%
      ifonly train train_FD001.txt --fails-within 30 --out model.ifonly
      ifonly train train_FD002.txt --remaining-life --kind lstm
      ifonly train pumps.csv --unit pump --time day --label state --settings speed
      ifonly train pumps.csv --fails-within 30 --running 7,12
      ifonly train GunPoint_TRAIN.ts
      ifonly train train_FD001.txt --fails-within 30 --feedback study.db

    Parameters
    ----------
    data
        A table, or an archive of labelled windows (.ts, .tsv, .npz).
    out
        The model file to write.
    kind
        A forest on window features, or an LSTM, which needs the torch extra.
    normal
        Learn a detector from normal running. It needs no labels.
    false_alarms
        The share of normal windows that may raise an alarm, as 0.001 or 0.1%. By default 0.2%.
    since
        When normal running starts, as a date or a cycle number. By default at the first row.
    until
        When it ends. A date counts whole. By default at the last row.
    fails_within
        Learn whether a unit fails within this many steps.
    remaining_life
        Learn how many steps a unit has left.
    life_cap
        The longest remaining life to tell apart. By default five eighths of a typical life.
    refit
        Once the model is scored, train it again on all the data, the held-out units too.
    settings
        The columns that set the operating regime, separated by commas, or 'none'.
        By default those that the file's format defines; --normal also looks for them.
    healthy
        The class of a sound machine. By default the one with a name such as ok or normal.
    feedback
        A study, or the labels exported from one, whose verdicts correct the labels. The scores are
        shown before and after, and the saved model then learns from all the data.
    """
    from ifonly.models import training
    from ifonly.report.result import Provenance

    if windowing.label is not None and (fails_within is not None or remaining_life):
        raise IfonlyError("A model learns either --label or the time to failure. Give one.")
    if feedback and (normal or false_alarms or since or until):
        raise IfonlyError("--feedback corrects labels, and --normal learns none. Give one.")
    rate = None if false_alarms is None else _share(false_alarms)
    check_outputs([data, feedback], files={out: "ifonly-model"})
    windows, marks = failures.read(windowing, lambda cut: cut.windows(data, reading))
    with progress_bar() as progress:
        options: dict[str, Any] = {
            "kind": kind,
            **marks,
            "fails_within": fails_within,
            "remaining_life": remaining_life,
            "life_cap": life_cap,
            "settings": None if settings is None else names_in(settings),
            "healthy": healthy,
            "random_state": seed,
            "progress": progress,
        }
        if feedback is None:
            options |= {"normal": normal, "false_alarms": rate, "since": since, "until": until}
            model = training.train(windows, refit=refit, **options).trimmed()
            given = {k: v for k, v in options.items() if v is not None and k != "progress"}
            origin = Provenance(windows.source, out.name, given | {"refit": refit})
            report: Any = _Report(model.card, origin)
        else:
            from ifonly.review.feedback import retrain

            report = retrain(windows, feedback, **options)
            model = report.model.trimmed()
            report = replace(report, model=model)
    model.save(out)
    deliver(report, json, None, out)


def _share(text: str) -> float:
    try:
        return float(text.rstrip("% ").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        raise IfonlyError(f"--false-alarms is {text!r}. Write it as 0.001 or 0.1%.") from None
