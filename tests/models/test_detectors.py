import numpy as np
import pytest

import ifonly
from ifonly import Detector, IfonlyError, Model, Windows

CHANNELS = ["temp", "flow", "load"]
NORMAL = np.random.default_rng(0).normal(size=(200, 3, 12))
REFERENCE = Windows.from_array(NORMAL, layout="channels_first", channels=CHANNELS)


def energy(windows):
    return (windows**2).mean((1, 2))


def with_fault(size):
    window = NORMAL[0].copy()
    window[1, 6:] += size
    return window


def test_a_detector_alarms_above_its_threshold_only():
    detector = Detector(lambda windows: windows[:, 0, 0], np.float32(2))
    windows = np.array([1.0, 2.0, 3.0]).reshape(3, 1, 1)
    assert detector.predict(windows).tolist() == ["normal", "normal", "alarm"]
    assert detector.score(REFERENCE).tolist() == NORMAL[:, 0, 0].tolist()


def test_a_model_of_a_detector_gives_scores_and_a_slope_but_no_probability():
    model = Model(Detector(energy, 2))
    assert (model.kind, model.threshold, model.healthy) == ("score", 2, "normal")
    usual = model(model.reference(NORMAL))
    assert np.median(usual.margins) == pytest.approx(3, abs=0.01)
    faults = np.stack([with_fault(size) for size in (0, 10, 1e3, 1e6, 1e7)])
    answers = model(faults)
    assert answers.probabilities is None
    assert answers.scores.tolist() == energy(faults).tolist()
    assert [model.classes[i] for i in answers.verdicts] == ["normal"] + ["alarm"] * 4
    assert (np.diff(answers.margins) < -1).all()


@pytest.mark.parametrize("size", [6, 1e4])
def test_normal_running_alone_is_enough_to_explain_an_alarm(size):
    detector = Detector(energy, 2)
    result = ifonly.Explainer(detector, REFERENCE).explain(with_fault(size))
    assert list(result.best.channels) == ["flow"]
    assert detector.predict(result.counterfactual[None]).tolist() == ["normal"]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: Detector(energy, np.nan), "one finite number"),
        (lambda: Detector(energy, [1, 2]), "one finite number"),
        (lambda: Detector(3, 1), "Give a function"),
        (lambda: Detector(lambda x: x.mean(2), 1).predict(NORMAL), "one number each"),
        (lambda: Detector(lambda x: energy(x) * np.nan, 1).predict(NORMAL), "NaN"),
    ],
)
def test_a_detector_that_cannot_judge_gives_no_all_clear(use, message):
    with pytest.raises(IfonlyError, match=message):
        use()
