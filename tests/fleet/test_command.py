import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from fleet import plant

import ifonly
from ifonly.demo import fleet as demo

FLEET = ["fleet", "--model", "plant.ifonly", "--budget", 60]


@pytest.fixture(scope="module")
def model(windows):
    table = plant.readings()
    table["state"] = (table["heat"] > 0.7).map({True: "failing", False: "healthy"})
    return ifonly.train(plant.cut(table, label="state"))


@pytest.fixture(autouse=True)
def files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("plant.ifonly")
    table = plant.readings(machines=2)
    table.to_csv("plant.csv", index=False)
    Path("exports").mkdir()
    for number, part in table.groupby(table["cycle"] // 25):
        part.to_csv(f"exports/{number}.csv", index=False)


def test_a_table_gives_a_study_a_page_and_a_sheet(run, model):
    done = run(*FLEET, "plant.csv", "--out", "fleet.html", "--export", "cases.csv")
    alarms = (model.predict(plant.cut(plant.readings(machines=2))) == "failing").sum()
    assert done.status == 0 and done.out.startswith(f"{alarms} alarms on 2 machines")
    assert done.out.splitlines()[0] in Path("fleet.html").read_text("utf-8")
    assert pd.read_csv("cases.csv")["alarms"].sum() == alarms
    assert json.loads(run(*FLEET, "plant.csv", "--json").out)["alarms"] == alarms
    refused = run(*FLEET, "plant.csv", "--seed", 3)
    assert refused.status == 2 and "seed was 0 and is now 3" in refused.err


def test_equal_runs_give_equal_studies_with_the_model_inside(model, windows):
    explainer = ifonly.Explainer(model, windows)
    studies = [plant.explain(explainer, windows[:9], f"{n}.db", budget=1) for n in range(4)]
    assert len({study.path.read_bytes() for study in studies}) == 1


def test_a_folder_gives_the_tables_explanations(run):
    assert run(*FLEET, "plant.csv", "--study", "table.db").status == 0
    assert run(*FLEET, "exports", "--reference", "plant.csv").status == 0
    table, folder = (ifonly.Study.open(name) for name in ("table.db", "study.db"))
    assert [{result.provenance.data for result in s} for s in (table, folder)] == [
        {"plant.csv"},
        {"exports"},
    ]
    same = table.explanations[0].provenance
    assert {replace(r, provenance=same).to_json() for r in folder} == {r.to_json() for r in table}


def test_the_library_reads_a_folder_as_the_command_does(run):
    assert run(*FLEET, "exports", "--stride", 2, "--missing=-200").status == 0
    model, folder = (
        ifonly.Model.load("plant.ifonly"),
        ifonly.Folder("exports", stride=2, missing="-200"),
    )
    explainer = ifonly.Explainer(model, folder.reference(model))
    ours = ifonly.explain_fleet(explainer, folder, path="ours.db", budget=60)
    theirs = ifonly.Study.open("study.db")
    assert len(ours.table()) and ours.table().equals(theirs.table())
    assert ifonly.explain_fleet(explainer, folder, budget=60).counts == ours.counts  # it resumes


def test_a_folder_is_its_own_reference_until_that_is_renewed(run):
    def reference():
        return ifonly.Study.open("exports/study.db").query("SELECT * FROM reference")

    command = [*FLEET, "exports", "--study", "exports/study.db", "--out", "exports/fleet.html"]
    Path("exports/2.csv").rename("later.csv")
    assert run(*command).status == 0
    before, first = ifonly.Study.open("exports/study.db").table(), reference()
    Path("later.csv").rename("exports/2.csv")
    Path("exports/1.csv").rename("exports/renamed.csv")
    assert run(*command).status == 0 and reference().equals(first)
    after = ifonly.Study.open("exports/study.db").table()
    assert after["last"].max() > 50 > before["last"].max()
    assert after[: len(before)][["case", "first"]].equals(before[["case", "first"]])
    assert "--renew-reference" in run(*command, "--reference", "plant.csv").err
    assert run(*command, "--renew-reference").status == 0 and not reference().equals(first)


@pytest.mark.parametrize(
    "options",
    [
        ["plant.csv", "--export", "plant.csv"],
        ["plant.csv", "--export", "cases.xlsx"],
        ["plant.csv", "--out", "other.db"],
        ["plant.csv", "--out", "plant.ifonly"],
        ["exports", "--export", "exports/1.csv"],
    ],
)
def test_outputs_are_checked_before_any_work(run, options):
    assert run(*FLEET, *options).status == 2
    assert not Path("study.db").exists()


def test_the_demo_page_leads_with_its_headline(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "PUMPS", 5)
    headline = demo.write(tmp_path / "demo.html", lambda *_: None)
    assert "on 5 pumps" in headline and headline in (tmp_path / "demo.html").read_text("utf-8")
