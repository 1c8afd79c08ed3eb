"""Runs several methods on the same cases."""

import numbers
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.goals import read_aim
from ifonly.counterfactuals.methods import METHODS, choose
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.scoreboard.attempts import Attempt, Outside, built_in
from ifonly.counterfactuals.scoreboard.board import Scoreboard
from ifonly.counterfactuals.scoreboard.metrics import Runs
from ifonly.counterfactuals.scoreboard.witness import Witness
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count
from ifonly.models.loading import load_model
from ifonly.progress import Progress, silent

_MOST_CASES, _MOST_REPEATS = 1000, 20
_BATCH = 256
_NOISE_DRAWS = 20


def compare(
    explainer: Explainer,
    windows: Any,
    target: Any = None,
    *,
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    cases: int = 10,
    repeats: int = 1,
    noise: float = 0.02,
    aim: str | None = None,
    budget: int | None = None,
    confidence: float | None = None,
    progress: Progress = silent,
) -> Scoreboard:
    """Score counterfactual methods on your own model and windows.

    Parameters
    ----------
    explainer
        Brings the model, the reference, the constraints and the seed, which all methods share.
    windows
        `Windows`, or an array laid out like the reference. The cases are drawn from those that
        the model does not put on target, from as many different units as there are.
    target, aim, budget, confidence
        As in `Explainer.explain`. Without a budget each method has its own.
    methods
        Names, options such as `TSEvo(mutation="frequency")`, or functions; in a dict, under
        labels of your own. By default all that are built in. A function takes `(x, target)` and
        returns the edited window or None. It also gets `seed` and `predict` if it names them:
        `predict` gives a batch's probabilities in the order of `explainer.classes`, or its numeric
        outputs, and counts the rows.
    cases
        The most windows to explain.
    repeats
        How often each case is run again with another seed, and again with noise. With 0 stability
        is not measured, and the run takes a third of the time.
    noise
        The standard deviation of that noise, as a share of each channel's own.
    """
    if not isinstance(explainer, Explainer):
        raise IfonlyError("compare takes an Explainer first: ifonly.Explainer(model, reference).")
    check_count("cases", cases, 2, _MOST_CASES)
    check_count("repeats", repeats, 0, _MOST_REPEATS)
    if not isinstance(noise, numbers.Real) or not 0 < noise <= 1:
        raise IfonlyError(f"noise is {noise!r}. Give a share above 0 and up to 1, such as 0.02.")
    if budget is not None:
        check_count("budget", budget, 1, 10**9)
    asked = {"aim": read_aim(aim), "budget": budget, "confidence": confidence}
    notes = []
    if methods is None:
        methods = [name for name in METHODS if name != "latent" or find_spec("torch")]
        if "latent" not in methods:
            notes.append("latent is left out: it needs the torch extra.")
    labelled = _labelled(methods)
    target = explainer.model.healthy if target is None else target
    rng = np.random.default_rng([explainer.random_state, 2])
    if isinstance(windows, Windows):
        windows = windows.judged()
        notes += _unjudged(windows)
    chosen = _off_target(explainer, windows, target, cases, rng)
    if len(chosen) < cases:
        notes.append(f"Only {len(chosen)} of the windows need an edit, so those are the cases.")
    described = [explainer.assess(window, window, target).case for window in chosen]
    if confidence is not None:  # refuses one that is unusable, whoever competes
        explainer.explain(chosen[0], target, budget=1, confidence=confidence)
    noisy = [
        _noisy_copies(explainer, window, case, noise, repeats, rng)
        for window, case in zip(chosen, described, strict=True)
    ]

    contestants: dict[str, Callable[[Windows, Case, int], Attempt]] = {}
    setup = {}
    for label, method in labelled.items():
        start = time.perf_counter()
        if callable(method):
            contestants[label] = Outside(method, explainer, budget, confidence)
        else:
            prepared = explainer.replace(method=method, progress=progress)
            contestants[label] = partial(built_in, prepared, **asked)
            setup[label] = time.perf_counter() - start
    entries: dict[str, list[Runs]] = {label: [] for label in labelled}
    seed = explainer.random_state
    witnesses = {
        goal: Witness(explainer.reference, explainer.destination(goal))
        for goal in {case.goal for case in described}
    }
    # Methods take turns, so that a busy spell of the machine slows them all alike.
    for index, (window, case) in enumerate(zip(chosen, described, strict=True)):
        for turn, (label, attempt) in enumerate(contestants.items()):
            progress(f"Comparing: {label}", index * len(entries) + turn, len(chosen) * len(entries))
            first = attempt(window, case, seed)
            reseeded = [attempt(window, case, seed + 1 + other) for other in range(repeats)]
            shaken = [attempt(*copy, seed) for copy in noisy[index]]
            witness = witnesses[case.goal].agrees(first.answer and first.answer.window)
            entries[label].append(Runs(first, reseeded, shaken, witness))
    options = {"methods": list(labelled), "cases": cases, "repeats": repeats, "noise": noise}
    options |= {"target": None if target is None else str(described[0].goal)}
    data = windows.source if isinstance(windows, Windows) else "an array"
    sources = explainer.provenance(data, options | asked)
    return Scoreboard(tuple(described), entries, setup, tuple(notes), provenance=sources)


def load_method(name: str, trust: bool = False) -> Any:
    """A built-in method by its name, or a function of your own as file.py:function."""
    source, colon, _ = name.partition(":")
    return load_model(name, trust) if colon and source.lower() not in METHODS else choose(name)[1]


def _labelled(methods: Any) -> dict[str, Any]:
    if isinstance(methods, str) or not isinstance(methods, Sequence | Mapping) or not methods:
        raise IfonlyError("methods is a list or dict of one or more, such as ['graft', 'tsevo'].")
    given = list(methods.values() if isinstance(methods, Mapping) else methods)
    resolved = [
        (getattr(method, "__name__", type(method).__name__), method)
        if callable(method) and not isinstance(method, type)
        else choose(method)
        for method in given
    ]
    labels = [*map(str, methods)] if isinstance(methods, Mapping) else [n for n, _ in resolved]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise IfonlyError(
            f"Two methods are called {twice[0]!r}. Drop one, or label them in a dict from Python."
        )
    return {label: method for label, (_, method) in zip(labels, resolved, strict=True)}


def _off_target(
    explainer: Explainer, windows: Any, target: Any, count: int, rng: np.random.Generator
) -> list[Windows]:
    if isinstance(windows, pd.DataFrame) or not hasattr(windows, "__len__"):
        raise IfonlyError("Give the windows as an array, or from ifonly.Windows.from_table.")
    order, like = rng.permutation(len(windows)), explainer.reference.example
    units = getattr(windows, "unit_ids", None)
    units = np.arange(len(windows)) if units is None else units
    found: list[tuple[Any, Windows]] = []
    for start in range(0, len(order), _BATCH):
        rows = order[start : start + _BATCH]
        batch = [explainer.model.window(windows[row], like)[0] for row in rows]
        off = np.ones(len(rows), bool)
        if target is not None:
            answers = explainer.model(np.concatenate([window.values for window in batch]))
            off = explainer.destination(target).lead(answers) <= 0
        found += [(units[rows[i]], batch[i]) for i in np.flatnonzero(off)]
        if len({unit for unit, _ in found}) >= count or len(found) >= 50 * count:
            break
    if len(found) < 2:
        raise IfonlyError(
            f"{len(found)} of the {len(windows):,} windows need an edit to reach the target, and "
            "a comparison takes at least 2. Give more windows, or another target."
            + "".join(f" {note}" for note in _unjudged(windows))
        )
    turn = pd.DataFrame({"unit": [unit for unit, _ in found]}).groupby("unit").cumcount()
    return [found[i][1] for i in np.argsort(turn.to_numpy(), kind="stable")[:count]]


def _unjudged(windows: Any) -> list[str]:
    units = windows.unjudged if isinstance(windows, Windows) else ()
    more = [f"Nor can the latest rows of {len(units) - 3:,} more."] if len(units) > 3 else []
    return [*map(str, units[:3]), *more]


def _noisy_copies(
    explainer: Explainer,
    window: Windows,
    case: Case,
    noise: float,
    count: int,
    rng: np.random.Generator,
) -> list[tuple[Windows, Case]]:
    """The window as its sensors might also have read it, where that still needs an edit."""
    if not count:
        return []
    reference, rules, raw = explainer.reference, explainer.rules, window.values
    exact = reference.fixed | rules.whole | rules.on_off | ~np.isnan(reference.levels[:, 0])
    spread = (noise * case.scales * ~exact)[:, None]
    values = raw + spread * rng.standard_normal((count + _NOISE_DRAWS, *raw.shape[1:]))
    for channel in np.flatnonzero(~np.isnan(reference.decimals) & ~exact):
        values[:, channel] = values[:, channel].round(int(reference.decimals[channel]))
    values = values.astype(raw.dtype)
    off = explainer.destination(case.target).lead(explainer.model(values)) <= 0
    copies = [window.replace(values=copy[None]) for copy in values[off][:count]]
    return [(copy, explainer.assess(copy, copy, case.target).case) for copy in copies]
