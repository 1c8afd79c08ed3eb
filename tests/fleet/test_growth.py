"""A study that is fed in pieces, in any order and with corrections, equals one made at once."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fleet import plant
from toys import Counted

import ifonly
from ifonly import IfonlyError
from ifonly.review.answers import Agreed, Note
from ifonly.review.session import ReviewSession

SAMPLES = Path(__file__).parents[1] / "samples"
FACTS = ["unit", "first", "last", "time", "alarms", "position", "doubt", "status", "sentence"]
FACTS += ["group"]


@pytest.fixture(scope="module")
def table():
    return plant.readings(machines=3)


def grow(explainer, data, path, **options):
    return plant.explain(explainer, data, path, **{"budget": 1} | options)


def facts(study):
    return study.table()[FACTS].sort_values(["unit", "first"], ignore_index=True)


def incidents(study):
    return study.query(
        "SELECT unit, since, raised, cleared FROM incidents JOIN machines ON machine = machines.id "
        "ORDER BY unit, since"
    )


def days(table, rows=7):
    return [part for _, part in table.groupby((table["cycle"] - 1) // rows)]


def text(part, header=True):
    return part.to_csv(index=False, header=header, lineterminator="\n")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "exports").mkdir()
    return folder


@pytest.mark.parametrize("how", ["files", "one file", "tables", "windows"])
def test_day_by_day_equals_at_once(explainer, table, tmp_path, folder, path, how):
    table = table.sort_values("cycle", kind="stable")
    for day, part in enumerate(days(table, 11)):
        data = {"tables": part, "windows": plant.cut(table[table["cycle"] <= 11 * day + 11])}
        with (folder / f"day {day * (how == 'files')}.csv").open("a") as file:
            file.write(text(part, header=not file.tell()))
        study = grow(explainer, data.get(how, folder), path, budget=40)
    whole = grow(explainer, table, tmp_path / "whole.db", budget=40)
    if how == "windows":  # whose cases are numbered, and placed, as the windows are
        pd.testing.assert_frame_equal(*(facts(s).drop(columns="position") for s in (study, whole)))
    else:
        same = [s.table().drop(columns="source") for s in (study, whole)]
        pd.testing.assert_frame_equal(*same)
        assert study.edits().equals(whole.edits())
    assert len(incidents(whole)) > 3 and incidents(study).equals(incidents(whole))
    assert study.history(2).equals(whole.history("machine 2"))


@pytest.mark.parametrize(
    ("pick", "stride", "dated"),
    [
        ("first", 1, False),
        ("settled", 1, False),
        ("strongest", 1, True),
        ("last", 3, False),
        ("alarms", 2, True),
    ],
)
def test_any_order_of_rows_and_corrections_gives_the_same_study(
    table, tmp_path, folder, path, pick, stride, dated, monkeypatch
):
    monkeypatch.setattr("ifonly.fleet.store.series._BLOCK_BYTES", 1)
    rng, right = np.random.default_rng(stride), table.copy()
    right.loc[rng.random(len(right)) < 0.04, "hum"] = np.nan
    if dated:  # across a change of the clock
        start = pd.Timestamp("2024-10-26", tz="Europe/Berlin")
        right["cycle"] = start + pd.to_timedelta(right["cycle"], "h")
    explainer = plant.explainer_of(plant.cut(right), plant.model_of(0.3))
    age = table["cycle"].to_numpy()
    wrong = right.assign(heat=right["heat"] + 2 * np.sin(age // 4 + table["machine"]))
    spoilt = (age > 3) & ((age // 6 + table["machine"]) % 3 == 0)
    turn = np.where(age <= 9, -1, age // 12 + 3 * (rng.random(len(age)) < 0.15))
    pieces = [right.mask(spoilt, wrong)[turn == t] for t in (-1, 0, 2, 1, 3, 5, 4, 6, 7, 8)]
    pieces += [right[spoilt & (age > 30)], right[spoilt & (age <= 30)]]
    for number, piece in enumerate(pieces):
        piece.to_parquet(folder / f"{number}.parquet")
        study = grow(explainer, ifonly.Folder(folder, stride=stride), path, pick=pick)
    right.to_parquet(one := tmp_path / "right.parquet")
    whole = grow(explainer, ifonly.Folder(one, stride=stride), tmp_path / "whole.db", pick=pick)
    pd.testing.assert_frame_equal(facts(study), facts(whole))
    assert len(incidents(whole)) and incidents(study).equals(incidents(whole))


def test_a_correction_reopens_only_what_it_touches(table, windows, folder, path):
    model = Counted(plant.model_of())
    explainer, file = plant.explainer_of(windows, model), folder / "plant.csv"
    file.write_text(text(table))
    before = grow(explainer, folder, path).table().set_index("case")
    touched, gone = before.index[before["alarms"] > 3][:2]
    session = ReviewSession(path)
    for case in (touched, gone):
        session.give(case, 0, Agreed())

    def rows(case, first):
        own = table["machine"] == before["unit"][case]
        return own & table["cycle"].between(first, before["last"][case] if case == gone else first)

    table = table.copy()
    table.loc[rows(touched, before["time"][touched]), "draught"] += 0.1
    table.loc[rows(gone, before["first"][gone] - 2), "heat"] = 0
    file.write_text(text(table))
    model.rows, explained = 0, []
    study = grow(explainer, folder, path, progress=lambda *step: explained.append(step))
    after = study.table().set_index("case")
    assert explained[-1] == ("Explaining", 1, 1) and model.rows < 48 + 40  # probes, and windows
    assert after["answer"][[touched, gone]].tolist() == ["agreed", "agreed"]
    assert after["status"][gone] == "withdrawn" and study.counts.total() == len(before) - 1
    assert after.drop([touched, gone]).equals(before.drop([touched, gone]))


def test_old_rows_are_dropped_and_can_still_be_corrected(
    explainer, table, tmp_path, folder, path, monkeypatch
):
    monkeypatch.setattr("ifonly.fleet.growth.rows._KEPT_SAMPLES", 1)
    monkeypatch.setattr("ifonly.fleet.store.series._BLOCK_BYTES", 1)
    table = plant.readings(machines=1, cycles=200)
    for day, part in enumerate(days(table, 50)):
        (folder / f"{day}.csv").write_text(text(part))
    study = grow(explainer, folder, path)
    assert study.query("SELECT sum(rows) AS n FROM readings")["n"][0] < 60
    table.loc[70:80, "heat"] = 2
    (folder / "1.csv").write_text(text(days(table, 50)[1]))
    grow(explainer, folder, path)
    assert facts(study).equals(facts(grow(explainer, table, tmp_path / "whole.db")))


def test_a_half_written_file_waits(explainer, table, tmp_path, folder, path):
    first, second = days(table, 30)
    (folder / "1.csv").write_text(text(first).rstrip())  # many finished files end so
    before = grow(explainer, folder, path).table()
    assert ifonly.Study.open(path).status().machines[0].last_row == 30
    second.to_parquet(whole := tmp_path / "second.parquet")
    (folder / "2.parquet").write_bytes(whole.read_bytes()[:900])
    (folder / "3.csv").write_text(text(second)[:-12])
    (folder / "4.csv").touch()
    study = grow(explainer, folder, path)
    assert study.table().equals(before) and len(study.status().notes) == 3
    assert "3.csv is half-written" in str(study)
    shutil.copy(whole, folder / "2.parquet")
    (folder / "3.csv").write_text(text(second))
    (folder / "4.csv").unlink()
    assert not grow(explainer, folder, path).status().notes
    assert facts(study).equals(facts(grow(explainer, table, tmp_path / "whole.db")))


def test_of_a_growing_file_only_the_new_whole_lines_are_read(
    explainer, table, folder, path, monkeypatch
):
    lines, file = text(table.sort_values("cycle", kind="stable")).splitlines(True), folder / "l.csv"
    file.write_text("".join(lines[:151]))
    grow(explainer, folder, path)
    read, sizes = ifonly.read_panel, []
    monkeypatch.setattr(
        "ifonly.fleet.sources.folder.read_panel",
        lambda file, **options: sizes.append(file.read_text().count("\n")) or read(file, **options),
    )
    file.write_text("".join(lines[:158])[:-9])
    status = grow(explainer, folder, path).status()
    assert sizes == [7] and {machine.last_row for machine in status.machines} == {52}


def test_machines_without_ids_are_told_apart_by_their_files(
    explainer, table, tmp_path, folder, path
):
    for day, part in enumerate(days(table, 20), 1):
        for machine, rows in part.groupby("machine"):
            name = f"pump{machine}_2024-03-0{day}.csv"
            (folder / name).write_text(text(rows.drop(columns="machine")))
        study = grow(explainer, folder, path)
    ours = study.table().assign(unit=lambda cases: cases["machine"].str[4:].astype(int))
    whole = facts(grow(explainer, table, tmp_path / "whole.db"))
    assert ours.sort_values(["unit", "first"], ignore_index=True)[FACTS[:5]].equals(
        whole[FACTS[:5]]
    )


def test_cycles_that_start_again_with_other_readings_are_a_new_life(explainer, table, folder, path):
    (folder / "a.csv").write_text(text(table))
    before = grow(explainer, folder, path).table()
    (folder / "b.csv").write_text(text(plant.readings(1, 40, seed=5).assign(heat=2)))
    study = grow(explainer, folder, path)
    assert len(study.table()) > len(before) and study.table()[: len(before)].equals(before)
    assert {m.name: m.last_row for m in study.status().machines}["machine 1"] == 40


def test_ids_stay_as_written(explainer, table, tmp_path, folder, path):
    table = table.assign(machine=table["machine"].map({1: "7", 2: "007", 3: "1.10"}))
    first, second = days(table, 30)
    (folder / "1.csv").write_text(text(first))
    for number, (_, rows) in enumerate(second.groupby("machine"), 2):
        (folder / f"{number}.csv").write_text(text(rows))
    study = grow(explainer, folder, path)
    assert sorted(m.name for m in study.status().machines) == [
        f"machine {name}" for name in ("007", "1.10", "7")
    ]
    study.export(tmp_path / "cases.csv")
    assert set(pd.read_csv(tmp_path / "cases.csv", dtype=str)["unit"]) == {"7", "007", "1.10"}


def test_channels_are_found_by_name(explainer, table, tmp_path, path):
    first, second = days(table, 30)
    study = grow(explainer, first, path).add(second.iloc[:, ::-1].rename(columns=str.title))
    assert facts(study).equals(facts(grow(explainer, table, tmp_path / "whole.db")))


def test_a_retrained_model_takes_over_and_each_case_names_its_model(explainer, table, path):
    first, second = days(table, 30)
    before = grow(explainer, first, path).table()
    ReviewSession(path).give(1, 0, Note("seen"))
    study = ifonly.Study.open(path)
    retrained = ifonly.Model(plant.model_of(0.7), name="plant")
    with pytest.raises(IfonlyError, match="cannot hold its model"):
        study.add(second)
    with pytest.raises(IfonlyError, match=r"other answers.*take_over"):
        study.add(second, retrained)
    after = study.add(table, retrained, take_over=True).table()
    old, new = after[: len(before)], after[len(before) :]
    assert old[["case", "first", "model"]].equals(before[["case", "first", "model"]])
    assert set(new["model"]) == {"plant (model 2)"} and new["first"].min() > 30
    assert after["notes"][0] == "seen" and study.add(table).table().equals(after)
    ReviewSession(path).attach(retrained)


@pytest.mark.parametrize("given", ["everything", "the new rows"])
def test_a_released_study_grows(tmp_path, path, given):
    shutil.copy(SAMPLES / "study-2.db", path)
    table = plant.readings(machines=2, cycles=40)
    later = table.assign(cycle=table["cycle"] + 40, heat=np.where(table["cycle"] < 5, 2, 0))
    both = pd.concat([table, later])
    ReviewSession(path).give(2, 0, Agreed())
    study = ifonly.Study.open(path)
    before = study.table()
    after = study.add(both if given == "everything" else later, plant.model_of()).table()
    kept = ["case", "first", "time", "sentence", "answer"]
    assert after[:2][kept].equals(before[kept]) and after["last"][1] > 43
    whole = grow(plant.explainer_of(plant.cut(table)), both, tmp_path / "whole.db")
    assert facts(study)[FACTS[:5]].equals(facts(whole)[FACTS[:5]])
    assert len(study.status().machines) == 2


@pytest.mark.parametrize("given", ["everything", "the new rows", "another reference"])
def test_a_released_study_finds_its_machines_under_their_ids_as_written(folder, path, given):
    shutil.copy(SAMPLES / "study-2.db", path)
    if given == "another reference":  # so that it holds no rows
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE plan SET record = json_set(record, '$.data', json('{\"a\": \"\"}'))")
    table = plant.readings(machines=2, cycles=40)
    later = table.assign(cycle=table["cycle"] + 40, heat=0)
    rows = later if given == "the new rows" else pd.concat([table, later])
    (folder / "a.csv").write_text(text(rows.assign(machine="00" + rows["machine"].astype(str))))
    before = (study := ifonly.Study.open(path)).table()
    after = study.add(folder, plant.model_of()).table()
    assert after[["case", "first", "sentence"]].equals(before[["case", "first", "sentence"]])
    assert sorted(m.name for m in study.status().machines) == ["machine 001", "machine 002"]
    assert after["unit"].tolist() == [f"00{unit}" for unit in before["unit"]]


def test_a_file_that_is_touched_but_the_same_changes_no_case(explainer, table, folder, path):
    (file := folder / "plant.csv").write_text(text(table))
    before = grow(explainer, folder, path).table()
    os.utime(file, (1e9, 1e9))
    assert grow(explainer, folder, path).table().equals(before)
