"""The default answer makes the window an ordinary member of the target."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from toys import levels

import ifonly

FIRST = {"layout": "channels_first"}


def worn(count, seed=0):
    """Four channels that all rise by 2 in every second window, and a fifth that never does."""
    values = np.random.default_rng(seed).normal(0, 0.3, (count, 5, 24))
    values[:, :4] += np.random.default_rng(seed).normal(0, 0.5, (count, 4, 1))
    values[1::2, :4] += 2
    return values


def wear(values):
    return values[:, :2].mean((1, 2))


def classifier(values):
    return expit(5 * (wear(values) - 1))


WORN = worn(2, seed=5)[0] * 0.5 + np.array([1.7, 1.7, 1.7, 1.7, 0])[:, None]
MODELS = {
    "class": (classifier, 0),
    "band": (lambda values: 100 - 40 * wear(values), ">=60"),
    "detector": (ifonly.Detector(wear, 1.0), "normal"),
}


@pytest.mark.parametrize("kind", MODELS)
def test_the_answer_undoes_the_wear_and_the_smallest_only_turns_the_verdict(kind):
    model, target = MODELS[kind]
    explainer = ifonly.Explainer(model, worn(200), **FIRST)
    result, least = (explainer.explain(WORN, target, aim=aim) for aim in (None, "smallest"))
    assert result.clearance.clears and not least.clearance.clears
    # The model reads two channels, and the machine wears in four.
    assert result.counterfactual[:4].mean() < 0.95 < least.counterfactual[:4].mean()
    assert wear(result.counterfactual[None]) < 0.9 < wear(least.counterfactual[None])
    assert (result.counterfactual[4] == WORN[4]).all()
    assert ("well inside the band" if kind == "band" else "clears the alarm") in str(result)
    assert result.smallest.scores.distance < result.scores.distance


def test_the_answer_is_the_same_with_any_seed_and_needs_half_the_budget():
    explainer = ifonly.Explainer(classifier, worn(200), **FIRST)
    one, other = (explainer.replace(random_state=seed).explain(WORN, 0) for seed in (1, 2))
    assert (one.counterfactual == other.counterfactual).all()
    assert one.rows < 2000


def test_constraints_that_leave_the_wear_in_place_only_turn_the_verdict():
    frozen = ifonly.Constraints(frozen=[2, 3], max_change={0: 0.9, 1: 0.9})
    result = ifonly.Explainer(classifier, worn(200), constraints=frozen, **FIRST).explain(WORN, 0)
    assert result.clearance.shortfall == "constraints"
    assert result.sentence.endswith("no edit within the constraints clears the alarm.")


def test_a_model_of_bare_labels_is_said_to_be_one():
    result = ifonly.Explainer(lambda v: wear(v) > 1, worn(200), **FIRST).explain(WORN, False)
    assert result.clearance.all_or_nothing and "only yes or no" in str(result)
    assert result.counterfactual[:4].mean() < 1.0


def test_an_edit_of_a_channel_that_never_varies_is_implausible():
    reference = np.concatenate([levels(), np.full((120, 1, 24), 518.67)], axis=1)
    explainer = ifonly.Explainer(lambda v: expit(v[:, 0].mean(1)), reference, **FIRST)
    x, raised = reference[0], reference[0] + [[0], [0], [10]]
    scores = explainer.assess(x, raised).scores
    assert (scores.fault, scores.strangeness) == ("steady", 1)
    assert explainer.assess(raised, x).scores.plausible
    assert explainer.assess(x, x.astype(np.float32)).scores.plausible


def test_nothing_is_idle_in_a_plant_of_52_channels():
    folder = Path(os.environ.get("IFONLY_DATA", "missing")) / "tep"
    if not folder.exists():
        pytest.skip("needs the Tennessee Eastman data")
    normal, faulty = (
        pd.read_csv(folder / f"{name}.csv.gz").iloc[:, -52:] for name in ("normal_2", "fault_11")
    )
    centre, scale = normal.mean().to_numpy()[:, None], normal.std().to_numpy()[:, None]
    axes = np.linalg.svd((normal.to_numpy().T - centre) / scale, full_matrices=False)[0][:, :20]

    def residual(values):
        standard = (values - centre) / scale
        return np.square(standard - axes @ (axes.T @ standard)).sum(1).mean(1)

    reference = np.lib.stride_tricks.sliding_window_view(normal.to_numpy(), 32, axis=0)[::2]
    detector = ifonly.Detector(residual, 1.15 * residual(reference).max())
    explainer = ifonly.Explainer(detector, reference, channels=list(normal), **FIRST)
    for start in (200, 400, 600, 800):
        result = explainer.explain(faulty.to_numpy()[start : start + 32].T)
        assert result.clearance.clears and len(result.best.channels) <= 3
