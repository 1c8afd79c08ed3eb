"""`ifonly review`."""

import webbrowser
from pathlib import Path

from ifonly.cli.console import progress_bar, tell
from ifonly.cli.options import Json, Trust
from ifonly.cli.outputs import check_outputs
from ifonly.errors import IfonlyError


def review(
    study: Path,
    /,
    *,
    model: str | None = None,
    trust: Trust = False,
    constraints: Path | None = None,
    port: int = 0,
    browser: bool = False,
    export_cases: Path | None = None,
    export_labels: Path | None = None,
    export_constraints: Path | None = None,
    as_json: Json = False,
) -> None:
    """See how each machine stands, and judge its alarms, in the browser.

    It prints an address on this machine, and serves until Ctrl-C. An export serves nothing.

    Examples:
      ifonly review study.db --browser
      ifonly review study.db --model net.pt --trust
      ifonly review study.db --export-constraints plant.toml

    Parameters
    ----------
    study
        A file from 'ifonly fleet'.
    model
        The model that made the study. One from 'ifonly train' and an .onnx file are stored in it.
    constraints
        The run's file of constraints, needed only if it names a predicate.
    port
        By default a free one.
    browser
        Open the address in the default browser.
    export_cases
        Write one row for each case, with its answer and notes, as .csv or .parquet.
    export_labels
        Write the experts' verdicts as labels, as .csv or .parquet.
    export_constraints
        Write the run's constraints and the experts' as TOML, for --constraints.
    """
    from ifonly.models.constraints import Constraints
    from ifonly.models.loading import load_model
    from ifonly.review.server import serve_review
    from ifonly.review.session import ReviewSession
    from ifonly.storage.records import to_json

    check_outputs(
        [study], tables=[export_cases, export_labels], files={export_constraints: "constraints"}
    )
    session = ReviewSession(study)
    exports = {
        export_cases: session.study.export,
        export_labels: session.export_labels,
        export_constraints: session.export_constraints,
    }
    if written := [path for path in exports if path]:
        if model or constraints or port or browser:
            raise IfonlyError("An export needs no model or server. Give only the --export options.")
        for path in written:
            exports[path](path)
        if as_json:
            print(to_json({"written": written}))
        tell(f"Wrote {path}." for path in written)
        return
    with progress_bar() as progress:
        app = serve_review(
            session.study,
            model and load_model(model, trust),
            constraints=Constraints.from_toml(constraints, trust=trust) if constraints else None,
            port=port,
            progress=progress,
        )
    if app.session.explainer is None:
        tell(["Without --model, cases can be answered, but not explained again or edited."])
    with app:
        print(to_json({"url": app.url}) if as_json else app.url, flush=True)
        tell(["Open this address in a browser. Answers are saved at once. Ctrl-C stops."])
        if browser:
            webbrowser.open(app.url)
        try:
            app.wait()
        except KeyboardInterrupt:
            tell(["Stopped."])
