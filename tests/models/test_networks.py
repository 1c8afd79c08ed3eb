import copy
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from ifonly import Explainer, IfonlyError, Model, Windows, explain_fleet, load_model
from ifonly.review.session import ReviewSession

VALUES = np.random.default_rng(0).normal(size=(23, 2, 5))
WINDOWS = Windows.from_array(VALUES, layout="channels_first", channels=["temp", "flow"])
WEIGHTS = np.random.default_rng(1).normal(size=(10, 2))
FLAT = VALUES.reshape(23, -1).astype(np.float32)
TRUTH = softmax(FLAT @ WEIGHTS, axis=1)


def probabilities(model, **options):
    model = Model(model, **options)
    return model(model.reference(WINDOWS)).probabilities


def write_onnx(path, weights=WEIGHTS, batch="n", kind=np.float32, outputs=("logits",), **saving):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    make, code = onnx.helper, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    sizes = {"embedding": 10, "logits": 2}
    graph = make.make_graph(
        [
            make.make_node("Flatten", ["x"], ["embedding"]),
            make.make_node("MatMul", ["embedding", "w"], ["logits"]),
        ],
        "net",
        [make.make_tensor_value_info("x", code, [batch, 2, 5])],
        [make.make_tensor_value_info(name, code, [batch, sizes[name]]) for name in outputs],
        [onnx.numpy_helper.from_array(weights.astype(kind), "w")],
    )
    path.parent.mkdir(exist_ok=True)
    model = make.make_model(graph, ir_version=9, opset_imports=[make.make_opsetid("", 17)])
    onnx.save(model, path, **saving)
    return path


@pytest.mark.parametrize(("batch", "kind"), [(1, np.float32), (8, np.float64), ("n", np.float16)])
def test_onnx_with_a_fixed_batch_or_half_precision(tmp_path, batch, kind):
    path = write_onnx(tmp_path / "m.onnx", batch=batch, kind=kind)
    assert probabilities(path) == pytest.approx(TRUTH, abs=0.005)


def test_onnx_weights_come_from_beside_the_model_and_travel_with_it(tmp_path, monkeypatch):
    apart = {"save_as_external_data": True, "location": "model.onnx.data", "size_threshold": 0}
    path = write_onnx(tmp_path / "v2" / "model.onnx", **apart)
    write_onnx(tmp_path / "model.onnx", -WEIGHTS, **apart)
    monkeypatch.chdir(tmp_path)
    model = Model.load("v2/model.onnx")
    (path.parent / "model.onnx.data").unlink()
    with pytest.raises(IfonlyError, match="lie in another file"):
        Model(path)
    shutil.rmtree(path.parent)
    suffix, content = model.as_file()
    (kept := tmp_path / f"kept{suffix}").write_bytes(content)
    for same in (model, pickle.loads(pickle.dumps(model)), kept):
        assert probabilities(same) == pytest.approx(TRUTH, abs=1e-5)


def test_of_several_onnx_outputs_the_user_picks(tmp_path):
    path = write_onnx(tmp_path / "m.onnx", outputs=("embedding", "logits"))
    with pytest.raises(IfonlyError, match=r"'embedding' of shape.*'logits'.*--model-head"):
        probabilities(path)
    with pytest.raises(IfonlyError, match="Did you mean 'logits'"):
        probabilities(path, head="logit")
    for head in ("logits", 1, "1"):
        assert probabilities(path, head=head) == pytest.approx(TRUTH, abs=1e-5)


def test_a_study_keeps_onnx_weights_and_the_output_that_was_picked(tmp_path):
    apart = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    path = write_onnx(tmp_path / "v2" / "m.onnx", outputs=("embedding", "logits"), **apart)
    explainer = Explainer(Model(path, head="logits"), WINDOWS)
    alarm = WINDOWS[int(TRUTH[:, 1].argmax())]
    explain_fleet(explainer, alarm, target=0, path=tmp_path / "study.db", budget=100)
    shutil.rmtree(path.parent)
    (session := ReviewSession(tmp_path / "study.db")).attach()
    assert session.explainer.model(WINDOWS).probabilities == pytest.approx(TRUTH, abs=1e-5)


def converted(estimator, path, example=FLAT[:1], **options):
    skl2onnx = pytest.importorskip("skl2onnx")
    graph = skl2onnx.to_onnx(estimator, example, target_opset={"": 17, "ai.onnx.ml": 3}, **options)
    path.write_bytes(graph.SerializeToString())
    return Model(path)


@pytest.mark.parametrize(
    ("estimator", "options"), [(SVC(), None), (SVC(), {"zipmap": False}), (LinearSVC(), None)]
)
def test_an_onnx_svc_leans_the_way_it_decides_and_claims_no_probability(
    tmp_path, estimator, options
):
    estimator.fit(FLAT, np.where(TRUTH[:, 0] > 0.5, "ok", "worn"))
    model = converted(estimator, tmp_path / "m.onnx", options=options)
    answers = model(WINDOWS)
    assert model.classes == ["ok", "worn"] and model.meaning.kind == "scores"
    assert np.corrcoef(answers.probabilities[:, 1], estimator.decision_function(FLAT))[0, 1] > 0.9


def test_a_converted_outlier_detector_is_a_detector(tmp_path):
    forest = IsolationForest(n_estimators=4, random_state=0).fit(FLAT)
    answers = converted(forest, tmp_path / "m.onnx")(WINDOWS)
    assert answers.scores == pytest.approx(-forest.decision_function(FLAT), abs=1e-5)
    assert (answers.verdicts == 1).tolist() == (forest.predict(FLAT) == -1).tolist()


def test_an_onnx_input_for_each_named_column(tmp_path):
    table = pd.DataFrame({"flow_lag1": FLAT[:, 8], "temp_lag0": FLAT[:, 4]})
    both = make_column_transformer(("passthrough", list(table)))
    estimator = make_pipeline(both, LinearRegression()).fit(table, table @ [1, 3])
    model = converted(estimator, tmp_path / "m.onnx", table[:1])
    assert model(WINDOWS).values[:, 0] == pytest.approx((table @ [1, 3]).to_numpy(), abs=1e-4)
    assert model.kind == "number"


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def network(torch):
    layer = torch.nn.Linear(10, 2, bias=False)
    layer.weight.data = torch.tensor(WEIGHTS.T, dtype=torch.float32)
    return torch.nn.Sequential(torch.nn.Flatten(), layer).eval()


def test_torch_exports_take_any_batch_and_declare_their_layout(torch, network, tmp_path):
    example = (torch.zeros(4, 2, 5),)
    torch.export.save(torch.export.export(network, example), tmp_path / "m.pt2")
    bounded = ({0: torch.export.Dim("n", min=3, max=10)},)
    for exported in (
        load_model(tmp_path / "m.pt2", trust=True),
        torch.export.export(network, example, dynamic_shapes=bounded),
    ):
        assert probabilities(exported) == pytest.approx(TRUTH, abs=1e-5)
        (model := Model(exported)).require_layout(model.reference(WINDOWS))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_frozen_traced_and_half_precision_torch(torch, network, tmp_path):
    torch.jit.freeze(torch.jit.script(network)).save(tmp_path / "frozen.pt")
    weights = network[1].weight.data
    one_at_a_time = torch.jit.trace(lambda x: x.view(1, 10) @ weights.T, torch.zeros(1, 2, 5))
    for model in (
        load_model(tmp_path / "frozen.pt", trust=True),
        one_at_a_time,
        copy.deepcopy(network).bfloat16(),
    ):
        assert probabilities(model) == pytest.approx(TRUTH, abs=0.02)


@pytest.mark.parametrize(
    ("pack", "head"),
    [(lambda *both: both, 1), (lambda *both: list(both), 1), (lambda a, b: {"z": a, "y": b}, "y")],
)
def test_of_several_torch_or_function_outputs_the_user_picks(network, pack, head):
    network.register_forward_hook(lambda _, inputs, logits: pack(inputs[0].flatten(1), logits))
    for model in (network, lambda x: pack(x[:, 0], x.reshape(len(x), -1) @ WEIGHTS)):
        with pytest.raises(IfonlyError, match="2 outputs"):
            probabilities(model)
        assert probabilities(model, head=head) == pytest.approx(TRUTH, abs=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_keras_is_silent_and_declares_its_layout(torch, monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    keras = pytest.importorskip("keras")
    inputs, layers = keras.Input((5, 2)), keras.layers
    flat = layers.Flatten(name="embedding")(layers.Permute((2, 1))(inputs))
    dense = layers.Dense(2, "softmax", use_bias=False, name="state")
    network = keras.Model(inputs, [flat, dense(layers.Dropout(0.5)(flat))])
    dense.set_weights([WEIGHTS])
    network.save(tmp_path / "m.keras")
    loaded = load_model(tmp_path / "m.keras", trust=True)
    assert probabilities(loaded, head="state") == pytest.approx(TRUTH, abs=1e-5)
    assert capfd.readouterr().out == ""
