"""Writes reference.md from the docstrings: python docs/build_reference.py"""

import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

import ifonly

# What the public calls take or give, beyond the names in `ifonly` itself.
OTHERS = {
    "counterfactuals.result.counterfactual": "Counterfactual Scores",
    "counterfactuals.methods": "Graft TSEvo Mascots Latent NativeGuide Comte Segment",
    "counterfactuals.scoreboard.board": "Scoreboard",
    "data.unjudged": "Unjudged",
    "causes.cause": "Cause Follower",
    "causes.what_if": "WhatIf",
    "causes.plant_map": "PlantMap",
    "clusters.explanation": "ClusterExplanation",
    "clusters.timeline": "Timeline",
    "models.trained": "TrainedModel",
    "models.detection.trained": "TrainedDetector",
    "validation.report": "TracedResult",
    "validation.logs.report": "LogReport",
    "validation.estimators.report": "AuditReport",
    "validation.classifiers.alarms": "AlarmReport",
    "validation.preparation": "Lags PercentChange ReplaceOutliers FillGaps Smooth Rolling",
}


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


def members(kind):
    """The documented public methods and properties that ifonly itself defines."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("ifonly"):
            found |= vars(base)
    for name, member in found.items():
        attribute = getattr(kind, name, None)
        if name.startswith("_") or not getattr(attribute, "__doc__", None):
            continue
        if isinstance(member, property | cached_property):
            yield name, attribute
        elif inspect.isroutine(attribute):
            yield call(name, attribute), attribute


def entry(name, thing):
    short = name.rpartition(".")[2]
    made_by_users = inspect.isfunction(thing) or not hasattr(thing, "to_json")
    title = call(name, thing) if made_by_users and short != "IfonlyError" else name
    parts = [f"## {short}", f"`{title}`", prose(thing)]
    for heading, member in members(thing) if inspect.isclass(thing) else ():
        parts += [f"### `{short}.{heading}`", prose(member)]
    return "\n\n".join(parts)


def reference():
    things = {f"ifonly.{name}": getattr(ifonly, name) for name in ifonly.__all__}
    for module, names in OTHERS.items():
        home = import_module(f"ifonly.{module}")
        things |= {f"{home.__name__}.{name}": getattr(home, name) for name in names.split()}
    shorts = [name.rpartition(".")[2] for name in things]
    opening = (
        "# Reference\n\nBuilt from the docstrings by `python docs/build_reference.py`. "
        "For a command, run `ifonly COMMAND --help`."
    )
    index = " · ".join(f"[{name}](#{name.lower()})" for name in shorts)
    return "\n\n".join([opening, index, *(entry(*pair) for pair in things.items())]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8")
