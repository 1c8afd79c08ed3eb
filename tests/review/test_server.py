import mimetypes
import shutil
from pathlib import Path

import numpy as np
import pytest
from fleet import plant

import ifonly
from ifonly import IfonlyError
from ifonly.data.simulated_machines import bearing_records
from ifonly.review.server import Review
from ifonly.review.session import ReviewSession


def test_only_the_apps_own_page_gets_in(client):
    url, body = client.base_url, {"revision": 0, "answer": {"kind": "agreed"}}
    assert url.host == "127.0.0.1"
    for path in ("/", "/api/queue", "/static/main.js", f"{url.path[:-2]}/api/queue"):
        assert client.get(url.copy_with(path=path)).status_code == 403
    for headers in (
        {"Host": "plant.invalid"},
        {"Origin": "http://plant.invalid"},
        {"Origin": "null"},
    ):
        assert client.get("api/queue", headers=headers).status_code == 403
        assert client.post("api/cases/1/answers", json=body, headers=headers).status_code == 403
    assert client.post("api/cases/1/trial", content=iter([b"{}"])).status_code == 411
    del client.headers["Origin"]
    assert client.post("api/cases/1/answers", json=body).status_code == 403
    assert client.get("api/cases/1").json()["answers"] == []
    assert "script-src 'self'" in client.get("").headers["Content-Security-Policy"]
    assert client.get(f"api/cases/{10**30}").status_code == 400


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(serve, path):
    for suffix in (".js", ".css"):
        mimetypes.add_type("text/plain", suffix)
    client = serve(path)
    assert client.get("static/main.js").headers["Content-Type"].startswith("text/javascript")
    assert client.get("static/review.css").headers["Content-Type"].startswith("text/css")


def test_a_study_from_python_is_readable_without_its_model(serve, path):
    client = serve(path)
    assert (
        client.get("api/cases/1").json()["sentence"]
        == ifonly.Study.open(path).explanations[0].sentence
    )
    assert "--model" in client.post("api/cases/1/trial", json={}).json()["error"]
    assert "--model" in client.get("api/cases/1/examples").json()["error"]


def test_another_model_is_refused(path):
    with pytest.raises(IfonlyError, match="the model gives other answers"):
        ifonly.serve_review(path, plant.model_of(0.8))


def test_a_predicate_is_never_dropped(made, serve, tmp_path):
    rule = ifonly.Constraints(predicate=lambda window: window[1, -1] > -0.9)
    explainer = made.explainer.replace(constraints=rule)
    study = plant.explain(explainer, made.windows[:53], tmp_path / "own.db")
    with pytest.raises(IfonlyError, match="predicate"):
        ifonly.serve_review(study, plant.model_of())
    assert "predicate" in serve(study, explainer).get("export/constraints.toml").text


@pytest.mark.parametrize(
    ("model", "output", "target", "right"),
    [
        (lambda x: x[:, 0, -1], "values", ifonly.Band(high=0.7), "no alarm"),
        (lambda x: x[:, 0, -2:], "values", ifonly.Band(high=[0.7, 0.8]), "no alarm"),
        (lambda x: np.where(x[:, 0, -1] > 0.7, "hot", "ok"), None, "ok", "ok"),
        (lambda x: x[:, 0, -1] > 0.7, None, False, "class False"),
        (lambda x: 3 * x[:, 0, -1] - 2, None, 0, "class 0"),
    ],
)
def test_every_kind_of_output_can_be_reviewed(serve, made, tmp_path, model, output, target, right):
    explainer = ifonly.Explainer(model, made.windows, output=output)
    study = plant.explain(explainer, made.windows[:53], tmp_path / "o.db", target=target, budget=60)
    client = serve(study, model)
    client.post("api/cases/1/answers", json={"revision": 0, "answer": {"kind": "wrong"}})
    view = client.get("api/cases/1").json()
    assert f"it should be {right}" in view["answers"][0]["words"]
    assert len(view["course"]["points"]) == 53
    assert client.post("api/cases/1/trial", json={"0": [-1] * 8}).json()["valid"]


def test_a_study_holds_an_onnx_model(serve, made, tmp_path):
    skl2onnx = pytest.importorskip("skl2onnx")
    from sklearn.linear_model import LogisticRegression

    rows = made.windows.values.reshape(len(made.windows), -1).astype(np.float32)
    fitted = LogisticRegression().fit(rows, plant.model_of()(made.windows.values).argmax(1))
    (file := tmp_path / "net.onnx").write_bytes(
        skl2onnx.to_onnx(fitted, rows[:1]).SerializeToString()
    )
    study = plant.explain(
        plant.explainer_of(made.windows, file), made.windows[:53], tmp_path / "o.db"
    )
    file.unlink()
    assert serve(study).post("api/cases/1/trial", json={}).json()["says"].startswith("failing")


def test_the_command_needs_only_a_study_of_a_trained_model(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = plant.readings(machines=4)
    table.assign(state=np.where(table["heat"] > 0.8, "hot", "ok")).to_csv("plant.csv", index=False)
    run("train", "plant.csv", "--label", "state", "--length", 8)
    run("fleet", "plant.csv", "--model", "model.ifonly", "--budget", 20)
    Path("model.ifonly").unlink()
    Path("plant.csv").unlink()
    monkeypatch.setattr(Review, "wait", lambda app: None)
    done = run("review", "study.db")
    assert done.status == 0 and done.out.startswith("http://127.0.0.1:")
    assert "Without --model" not in done.err


def test_the_command_takes_a_model_and_exports(run, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Review, "wait", lambda app: None)
    assert "Without --model" in run("review", path).err
    shutil.copy(path, "model.pkl")
    assert "--trust" in run("review", path, "--model", "model.pkl").err
    Path("their_model.py").write_text("from fleet import plant\npredict = plant.model_of()\n")
    done = run("review", path, "--model", "their_model.py:predict")
    assert done.status == 0 and "Without --model" not in done.err
    assert (
        run("review", path, "--export-labels", "a.csv", "--export-constraints", "b.toml").status
        == 0
    )
    assert Path("a.csv").read_text().startswith("case,") and Path("b.toml").exists()
    assert run("review", path, "--export-constraints", path).status == 2


def test_a_study_that_holds_a_sample_of_its_reference_takes_only_its_own_model(
    serve, made, tmp_path, monkeypatch
):
    monkeypatch.setattr("ifonly.models.sampling.is_small", lambda windows: len(windows) < 400)
    explainer = plant.explainer_of(made.windows)
    study = plant.explain(explainer, made.windows[:53], tmp_path / "o.db")
    assert len(ReviewSession(study).store.reference()) < len(made.windows)
    for model in (explainer, plant.model_of()):
        assert serve(study, model).post("api/cases/1/trial", json={"0": [-1] * 8}).json()["valid"]
    with pytest.raises(IfonlyError, match="the model gives other answers"):
        ifonly.serve_review(study, plant.model_of(0.8))


def test_a_model_that_takes_over_ends_the_old_ones_answers(client, path, made):
    assert client.post("api/cases/1/trial", json={}).status_code == 200
    retrained = plant.explainer_of(made.windows, plant.model_of(0.8))
    plant.explain(retrained, made.windows, path, take_over=True)
    assert "needs the model" in client.post("api/cases/1/trial", json={}).json()["error"]


def test_a_released_study_is_reviewed_without_a_board(serve, tmp_path):
    client = serve(shutil.copy(Path(__file__).parents[1] / "samples" / "study-2.db", tmp_path))
    assert 'data-machines="no"' in client.get("").text
    [row, *_] = client.get("api/queue").json()["cases"]
    view = client.get(f"api/cases/{row['id']}").json()
    assert view["members"] and view["course"] and view["machine"] is None
    assert any(row["id"] in group["members"] for group in client.get("api/groups").json())


def test_a_vibration_shows_its_spectrum(serve, tmp_path):
    windows = ifonly.Windows.from_table(bearing_records(12), label="condition")
    model = ifonly.Model(lambda x: 50 * (x[:, 0].std(1) - 0.1), classes=["healthy", "faulty"])
    faulty = windows[windows.labels != "healthy"][:1]
    study = ifonly.explain_fleet(ifonly.Explainer(model, windows), faulty, path=tmp_path / "o.db")
    client = serve(study)
    assert "spectrum" in client.get("api/cases/1").json()["figure"]
    assert "Hz" in client.get("api/cases/1/figure").json()
