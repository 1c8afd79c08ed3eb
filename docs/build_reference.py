"""Writes reference.md from the docstrings: python docs/build_reference.py"""

import inspect
import re
from dataclasses import fields, is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path

import ifonly

# A name in `ifonly` itself stands alone, and any other after its module.
TOPICS = {
    "Data": """
        describe read_table read_panel Panel read_windows Windows
        description.summary.Description data.unjudged.Unjudged
    """,
    "Models": """
        Model Detector load_model train models.trained.TrainedModel models.card.ModelCard
        models.detection.trained.TrainedDetector models.detection.card.DetectorCard
    """,
    "Counterfactuals": """
        Explainer Constraints Band explain_forecast Explanation
        counterfactuals.result.counterfactual.Counterfactual counterfactuals.result.edits.Edit
        counterfactuals.result.counterfactual.Scores counterfactuals.result.clearance.Clearance
    """,
    "Methods": """
        compare counterfactuals.scoreboard.board.Scoreboard counterfactuals.methods.Graft
        counterfactuals.methods.TSEvo counterfactuals.methods.Mascots counterfactuals.methods.Latent
        counterfactuals.methods.NativeGuide counterfactuals.methods.Comte
        counterfactuals.methods.Segment
    """,
    "Causes": """
        CauseExplainer Diagnosis causes.cause.Cause causes.cause.Follower causes.what_if.WhatIf
        causes.plant_map.PlantMap
    """,
    "Clusters": """
        ClusterExplainer clusters.explanation.ClusterExplanation clusters.explanation.Cluster
        clusters.rule.Rule clusters.timeline.Timeline dtw_distances dtw_path DTWKMeans
    """,
    "Fleets": """
        explain_fleet Folder Query Study fleet.overview.FleetOverview fleet.grouping.groups.Group
        fleet.status.FleetStatus fleet.status.MachineStatus Watch fleet.watch.Check
        fleet.watch.Alert serve_review review.feedback.retrain review.feedback.Retraining
    """,
    "Forecasts": """
        CausalDeepAR forecasting.questions.forecast.Forecast forecasting.questions.effect.Effect
        forecasting.questions.dose_response.DoseResponse
        forecasting.questions.elasticities.Elasticities forecasting.questions.campaign.Campaign
        forecasting.questions.best_plan.BestPlan forecasting.questions.plan.Plan
        forecasting.questions.placebos.PlaceboChecks forecasting.questions.backtest.ForecastBacktest
        forecasting.questions.answer.SeriesResult forecasting.report.make_report
        forecasting.report.ForecastReport
    """,
    "Audits": """
        audit validation.estimators.report.AuditReport audit_predictions
        validation.logs.report.LogReport audit_classifier
        validation.classifiers.report.ClassifierReport validation.classifiers.alarms.AlarmReport
        audit_forecaster validation.forecasters.report.ForecasterReport
        validation.report.AuditResult validation.report.TracedResult validation.findings.Finding
        validation.present.Present validation.breaks.Break validation.breaks.Sensitivity
        validation.alarms.Alarms
    """,
    "Splits and preparation": """
        ForwardSplit BlockSplit UnitSplit validation.plots.plot_folds validation.preparation.Lags
        validation.preparation.PercentChange validation.preparation.ReplaceOutliers
        validation.preparation.FillGaps validation.preparation.Smooth validation.preparation.Rolling
    """,
    "Shared by all": "report.result.Result report.result.Provenance IfonlyError",
}
PAGE_PARTS = {"title", "lead", "tiles", "sections", "section", "draw"}  # for authors of results


def find(name):
    module, _, short = f"ifonly.{name}".rpartition(".")
    return getattr(import_module(module), short)


def call(name, function):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parameters)))


def prose(thing):
    """A NumPy-style docstring as Markdown."""
    text = inspect.cleandoc(thing.__doc__ or "")
    text = re.sub(r"^(\w[\w ]*)\n-{3,}\n", r"\1:\n\n", text, flags=re.MULTILINE)
    return re.sub(r"^(\S.*)\n((?: {4}.*\n?)+)", r"- `\1`:\n\2", text, flags=re.MULTILINE)


def members(kind, parent):
    """The public methods and properties that ifonly wrote for `kind`, less those of `parent`."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("ifonly") and not (parent and issubclass(parent, base)):
            found |= vars(base)
    for name, member in found.items():
        if name.startswith("_") or name in PAGE_PARTS:
            continue
        if isinstance(member, property | cached_property):
            yield name, member
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            yield call(name, getattr(kind, name)), getattr(kind, name)


def called_by_users(name, thing):
    if name not in ifonly.__all__:
        return inspect.isfunction(thing) or "Parameters\n" in thing.__doc__
    return not any(hasattr(thing, sign) for sign in ("to_json", "from_table", "with_traceback"))


def entry(name, thing, listed):
    short = name.rpartition(".")[2]
    title = call(name, thing) if called_by_users(name, thing) else name
    parts = [f"### {short}", f"`ifonly.{title}`", prose(thing)]
    if inspect.isfunction(thing):
        return parts
    parent = next((base for base in thing.__mro__[1:] if base in listed), None)
    own = dict(members(thing, parent))
    bare = [key for key, member in own.items() if key.isidentifier() and not member.__doc__]
    if is_dataclass(thing) and "---\n" not in thing.__doc__:
        bare = [field.name for field in fields(thing) if not field.name.startswith("_")] + bare
    inherited = {*dir(parent), *getattr(parent, "__dataclass_fields__", ())}
    if bare := [f"`{key}`" for key in bare if key not in inherited]:
        parts.append(f"It has {', '.join(bare)}.")
    if parent:
        parts.append(f"It is a kind of {link(parent.__name__)}.")
    for heading, member in own.items():
        parts += [f"#### `{short}.{heading}`", prose(member)] if member.__doc__ else []
    return parts


def link(name):
    short = name.rpartition(".")[2]
    return f"[{short}](#{short.lower()})"


def reference():
    names = [name for topic in TOPICS.values() for name in topic.split()]
    if missing := set(ifonly.__all__) - set(names):
        raise LookupError(f"List {sorted(missing)} in TOPICS.")
    listed = [find(name) for name in names]
    index = [f"| {key} | {' · '.join(map(link, TOPICS[key].split()))} |" for key in TOPICS]
    parts = [
        "# Reference",
        "Built from the docstrings by `python docs/build_reference.py`. "
        "For a command, run `ifonly COMMAND --help`.",
        "\n".join(["| Topic | Calls and results |", "|---|---|", *index]),
    ]
    for title, topic in TOPICS.items():
        parts.append(f"## {title}")
        for name in topic.split():
            parts += entry(name, find(name), listed)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8")
