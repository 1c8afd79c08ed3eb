"""What sets each method apart."""

import numpy as np
import pytest
from methods.worlds import ALARM, ALARMS, BUMP, REFERENCE, explainer, prepared
from scipy.special import expit

import ifonly
from ifonly.counterfactuals.methods import Comte, Latent, Mascots, NativeGuide, Segment, TSEvo
from ifonly.numerics import sax


def runs(moved):
    return (np.diff(moved.astype(int), prepend=0) == 1).sum()


def test_segment_takes_out_the_spike_and_nothing_else():
    def classify(signals):
        return np.where(signals[:, 20:40].max(1) > 1.5, "fault", "healthy")

    rng, time = np.random.default_rng(0), np.linspace(0, 1, 64)
    reference = 0.3 * np.sin(10 * np.pi * time + rng.uniform(0, 7, (60, 1)))
    x = 0.3 * np.sin(10 * np.pi * time)
    x[28] += 1.8
    result = ifonly.Explainer(classify, np.vstack([reference, x]), method="segment").explain(
        x, "healthy"
    )
    assert np.flatnonzero(result.counterfactual != x).tolist() == [28]
    assert result.counterfactual[28] <= 1.5


def test_segment_keeps_to_one_stretch_of_its_longest():
    result = explainer(method=Segment(longest=7)).explain(ALARM, 0, budget=600)
    for member in result.front:
        moved = member.counterfactual != ALARM
        assert runs(moved) == 1 and moved.sum() <= 7


def test_comte_swaps_just_the_channels_that_decide_and_swaps_them_whole():
    def model(windows):
        fault = expit(3 * (windows[:, [2, 9]].mean(2).max(1) - 1))
        return np.c_[1 - fault, fault]

    rng = np.random.default_rng(0)
    real = rng.normal(0, 0.3, (120, 12, 10)) + rng.normal(0, 1, (120, 12, 1))
    x = real[np.argmax(real[:, [2, 9]].mean(2).min(1))]
    result = ifonly.Explainer(model, real, layout="channels_first", method="comte").explain(x, 0)
    assert np.flatnonzero((result.counterfactual != x).any(1)).tolist() == [2, 9]
    np.testing.assert_allclose(result.counterfactual[[2, 9]], result.donor[[2, 9]], atol=1e-5)


def test_native_guide_moves_one_stretch_towards_the_nearest_unlike_neighbour():
    guided = explainer(method=NativeGuide(guides=1))
    result = guided.explain(ALARM, 0, aim="smallest", budget=500)
    healthy = REFERENCE[guided.destination(0).leads > 0]
    gaps = np.square((healthy - ALARM) / REFERENCE.std((0, 2))[:, None]).sum((1, 2))
    guide, moved = healthy[gaps.argmin()], result.counterfactual != ALARM
    np.testing.assert_allclose(result.donor, guide, atol=1e-5)
    assert runs(moved.any(0)) == 1 and moved[:, BUMP].sum() > 0.7 * moved.sum()
    share = (result.counterfactual - ALARM)[moved] / (guide - ALARM)[moved]
    assert ((share > 0) & (share < 1.01)).all()


def test_tsevo_converges_on_the_channel_at_fault_and_returns_a_front():
    result = prepared("tsevo").explain(ALARM, 0)
    moved = result.counterfactual != ALARM
    assert moved.sum() == moved[0, BUMP].sum()
    assert result.rows < 8000 and result.calls <= 100
    points = np.array(
        [(m.scores.changed, m.scores.distance, -m.scores.confidence) for m in result.front]
    )
    assert len(points) > 2
    assert (points[:, None] <= points).all(2).sum() == len(points)


def test_each_mutation_of_tsevo_finds_an_answer_of_its_own():
    results = [
        explainer(method=TSEvo(mutation)).explain(ALARM, 0, budget=400)
        for mutation in ("authentic", "frequency", "gaussian", "mixed")
    ]
    assert len({result.counterfactual.tobytes() for result in results}) == 4
    assert results[0].donor is not None and results[2].donor is None


def test_mascots_reads_as_words_and_reports_its_fidelity():
    def model(windows):
        fault = expit(4 * (windows[:, -4:].mean(1) - windows[:, :4].mean(1) - 0.4))
        return np.c_[1 - fault, fault]

    rng = np.random.default_rng(0)
    real = 1e6 + rng.normal(0, 0.1, (100, 24)) + rng.normal(0, 0.05, (100, 1))
    real[1::2] += np.linspace(-1, 1, 24)
    symbolic = ifonly.Explainer(model, real, channels=["T50"], method="mascots")
    result = symbolic.explain(real[1], 0, budget=600, confidence=0.8)
    assert result.scores.extra["surrogate_fidelity"] > 0.95
    assert result.best.words[0].startswith("T50 in steps ")
    assert "rising becomes" in " ".join(result.best.words)
    assert result.best.words[0] in str(result)
    assert np.abs(result.counterfactual - 1e6).max() < 1.5


def test_the_fidelity_of_mascots_is_near_chance_where_words_say_nothing():
    def model(windows):
        return (np.sin(1e4 * windows[:, 1, 3]) > 0).astype(int)

    target = 1 - model(ALARM[None])[0]
    result = explainer(model, method="mascots").explain(ALARM, target, budget=200)
    assert result.scores.extra["surrogate_fidelity"] < 0.65


@pytest.mark.parametrize("offset", [0, 1e9])
def test_sax_spells_shapes_at_any_offset(offset):
    ramp, bump = np.linspace(0, 1, 12), np.hanning(12)
    series = offset + np.array([ramp, -ramp, bump, -bump, 0 * ramp, (-1.0) ** np.arange(12)])
    mean, spread, words = sax.Fields(series).spell(np.arange(6), np.array(0), 12)
    names = [sax.shape_name(word) for word in words]
    assert names == ["rising", "falling", "a peak", "a dip", "flat", "flat"]
    assert sax.letters(words[0]).tolist() == [0, 1, 2]
    np.testing.assert_allclose(mean, series.mean(1), atol=1e-6)
    np.testing.assert_allclose(spread, series.std(1), atol=1e-6)


@pytest.mark.parametrize(
    ("usual", "other"),
    [(Comte(), Comte(1)), (Mascots(), Mascots(5)), (TSEvo(), TSEvo(population=6))],
)
def test_options_change_the_search(usual, other):
    first, second = (explainer(method=m).explain(ALARMS[1], 0, budget=300) for m in (usual, other))
    assert first.to_json() != second.to_json()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TSEvo(mutation="gausian"), "Did you mean 'gaussian'"),
        (lambda: TSEvo(population=2.5), "population is 2.5"),
        (lambda: Comte(distractors=0), "distractors is 0"),
        (lambda: Mascots(penalty=-1), "penalty is -1"),
        (lambda: Latent(updates=0), "updates is 0"),
        (lambda: explainer(method="mascot"), "Did you mean 'mascots'"),
        (lambda: explainer(method="comte:file"), "Only latent keeps a file"),
    ],
)
def test_unusable_options_are_refused(make, message):
    with pytest.raises(ifonly.IfonlyError, match=message):
        make()
