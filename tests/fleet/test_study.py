import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest
from fleet import plant

import ifonly
from ifonly import IfonlyError
from ifonly.fleet.store.database import MIGRATIONS, sqlite_address

SAMPLES = Path(__file__).parents[1] / "samples"


def test_each_group_says_what_clears_it(path):
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.1, (120, 2, 24))
    ramp = np.clip(np.arange(24) - 17, 0, 3) / 3
    values[:60, 0] += rng.uniform(0, 2, (60, 1)) * ramp
    values[60:, 1] -= rng.uniform(0, 2, (60, 1)) * ramp

    def excess(x):
        return np.maximum(x[:, 0, -3:].mean(1), -x[:, 1, -3:].mean(1)) - 1

    explainer = ifonly.Explainer(
        lambda x: 5 * excess(x), values, layout="channels_first", channels=["heat", "oil"]
    )
    alarms = np.flatnonzero((excess(values) > 0.1) & (excess(values) < 0.6))
    chosen = values[[*alarms[:6], *alarms[-2:]]]
    study = plant.explain(explainer, chosen, path, target=0, budget=600)
    groups = [(group.remedy, group.cases, group.share) for group in study.groups]
    assert groups == [("a lower heat", 6, 0.75), ("a higher oil", 2, 0.25)]
    assert str(study.groups[0]).startswith(
        "75% heat up, cleared mainly by a lower heat in the last"
    )
    assert "75% are of one kind: heat up." in str(study)
    assert json.loads(study.to_json())["groups"][1]["remedy"] == "a higher oil"
    shades = study.plot().axes[0].collections[0].get_array()
    assert shades[:, :12].max() == 0 and shades[0, -3:].max() > shades[1, -3:].max() > 0


def test_blind_spots_are_listed(path):
    """Two channels always agree, and with one frozen only a contradiction clears an alarm."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(150, 1, 1)) + rng.normal(0, 0.02, (150, 2, 12))
    explainer = ifonly.Explainer(
        lambda x: 4 * (x[:, 0].mean(1) - 0.3),
        values,
        layout="channels_first",
        constraints=ifonly.Constraints(frozen=[1]),
    )
    study = plant.explain(explainer, values[values.mean((1, 2)) > 1.2][:2], path, target=0)
    assert study.counts == {"blind spot": 2}
    assert json.loads(study.to_json())["blind_spots"] == [1, 2]
    assert study.explanations[0].blind_spot.sentence in study.to_html()


def test_a_fleet_without_alarms_says_so(explainer, windows, path):
    calm = windows[plant.model_of()(windows.values)[:, 1] < 0.5]
    study = plant.explain(explainer, calm, path)
    assert study.explanations == [] and "There is no alarm" in study.to_html()
    assert study.table().empty and json.loads(study.to_json())["alarms"] == 0


def test_names_stay_text_in_pages_and_sheets(tmp_path, path):
    table = plant.readings(machines=2).rename(columns={"heat": "<b>$x$'); --"})
    table["cycle"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table["cycle"], "D")
    windows = plant.cut(table.assign(machine="=1+" + table["machine"].astype(str) + "<i>"))
    study = plant.explain(plant.explainer_of(windows), windows, path)
    page = study.to_html()
    assert "&lt;b&gt;$x$" in page and "<b>$" not in page and "1<i>" not in page
    study.export(tmp_path / "cases.csv")
    study.export(tmp_path / "cases.parquet")
    assert pd.read_csv(tmp_path / "cases.csv")["unit"][0] == "'=1+1<i>"
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "cases.parquet"), study.table())


def test_a_study_of_version_3_opens_whole_and_grows(path):
    shutil.copy(SAMPLES / "study-3.db", path)
    study = ifonly.Study.open(path)
    first, second = plant.hot_days(["." * 18 + "#" * 6, "###" + "." * 12 + "####"])
    [case] = study.table().itertuples()
    assert (case.group, case.answer, case.notes, case.last) == (
        "overheating",
        "agreed",
        "Seen.",
        24,
    )
    assert (
        study.explanations[0].sentence == case.sentence and len(study.history(1)) == len(first) - 7
    )
    assert study.query("SELECT title FROM messages WHERE sent IS NULL")["title"].size == 1
    cases = study.add(second, plant.is_hot).table()
    assert cases[["last", "group"]].values.tolist() == [[27, "overheating"], [43, "overheating"]]


def test_a_study_of_version_2_opens(path):
    shutil.copy(SAMPLES / "study-2.db", path)
    study = ifonly.Study.open(path)
    assert study.counts == {"found": 2}
    assert study.table()["answer"].tolist() == ["open", "open"]
    assert study.explanations[0].case.channels == ("heat", "hum", "draught")
    assert "2 episodes" in study.to_html() and study.table()["group"].notna().all()


def test_a_windows_share_is_a_path_to_sqlite(tmp_path):
    """SQLite refuses a host as a URI's authority, and takes one that follows an empty one."""
    share = PureWindowsPath(r"\\plant\data\a #1.db")
    assert sqlite_address(share) == "file:////plant/data/a%20%231.db?mode=rw"
    assert sqlite_address(PureWindowsPath("C:/s.db")) == "file:///C:/s.db?mode=rw"
    (local := tmp_path / "a #1.db").touch()
    sqlite3.connect(sqlite_address(PureWindowsPath(f"/{local.as_posix()}")), uri=True).close()


def test_a_study_keeps_the_weights_that_lie_beside_an_onnx_file(path, tmp_path):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    network = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> net (float[N, 3, 8] x) => (float[N, 2] y) '
        "{ flat = Flatten(x) y = MatMul(flat, weights) }"
    )
    weights = np.zeros((24, 2), np.float32)
    weights[7, 1] = 4
    network.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    (folder := tmp_path / "v2").mkdir()
    onnx.save(network, folder / "net.onnx", save_as_external_data=True, size_threshold=0)
    assert len(list(folder.iterdir())) == 2
    first, second = plant.readings(1), plant.readings(2).query("machine == 2")
    explainer = plant.explainer_of(plant.cut(first), folder / "net.onnx")
    plant.explain(explainer, first, path, budget=40)
    shutil.rmtree(folder)
    cases = ifonly.Study.open(path).add(second).table()
    assert set(cases["unit"]) == {1, 2} and "failed" not in set(cases["status"])


def test_a_newer_a_cut_and_a_missing_study_are_refused(study, path):
    with pytest.raises(IfonlyError, match="There is no study"):
        ifonly.Study.open(path)
    path.write_bytes(study.path.read_bytes()[:9000])
    with pytest.raises(IfonlyError, match="Cannot use the study"):
        ifonly.Study.open(path).table()
    shutil.copy(study.path, path)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(IfonlyError, match=r"version 99.*Upgrade"):
        ifonly.Study.open(path)


def test_a_new_study_has_the_schema_of_a_migrated_one(study, path):
    def schema(path):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            parts = db.execute("SELECT type, name FROM sqlite_schema ORDER BY name").fetchall()
            return [(*p, db.execute(f"PRAGMA table_info({p[1]})").fetchall()) for p in parts]

    for version in (2, 3):
        shutil.copy(SAMPLES / f"study-{version}.db", path)
        assert schema(study.path) == schema(ifonly.Study.open(path).path)


def test_a_later_migration_applies_once(path, tmp_path, monkeypatch):
    shutil.copy(SAMPLES / "study-2.db", path)
    (later := tmp_path / "later.sql").write_text("ALTER TABLE cases ADD COLUMN shift DEFAULT 7;\n")
    monkeypatch.setitem(MIGRATIONS, max(MIGRATIONS) + 1, later)
    for _ in range(2):
        assert ifonly.Study.open(path).query("SELECT shift FROM cases")["shift"].tolist() == [7, 7]


def test_the_summary_says_where_it_came_from(study):
    made = json.loads(study.to_json())["provenance"]
    assert (made["data"], made["model"]) == ("a table of 480 rows", "plant")
    assert made["options"]["budget"] == plant.BUDGET and made["options"]["pick"] == "first"
    assert "Data: a table of 480 rows. Model: plant." in study.to_html()


@pytest.mark.parametrize("sampled", [False, True])
def test_a_released_study_that_was_left_half_run_resumes(path, sampled, monkeypatch):
    """It holds its whole reference, also where today's explainer would take a sample."""
    shutil.copy(SAMPLES / "study-2.db", path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE cases SET status = 'pending' WHERE id = 2")
        db.execute("DELETE FROM edits WHERE case_id = 2")
    if sampled:
        monkeypatch.setattr("ifonly.models.sampling.is_small", lambda windows: False)
    windows = plant.cut(plant.readings(machines=2, cycles=40))
    explainer = plant.explainer_of(windows)
    assert (len(explainer.reference.windows) < len(windows)) == sampled
    with pytest.raises(IfonlyError, match="the model gives other answers"):
        plant.explain(plant.explainer_of(windows, plant.model_of(0.8)), windows, path)
    counts = plant.explain(explainer, windows, path).counts
    assert counts.total() == 2 and not counts["pending"] + counts["failed"]
