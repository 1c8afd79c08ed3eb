"""Each machine's status, on a model that says "failing" exactly where the last heat is high."""

import json
import time

import numpy as np
import pandas as pd
import pytest
from fleet import plant

import ifonly


def states(study):
    return {machine.unit: machine.words for machine in study.status().machines}


@pytest.fixture
def fed(path):
    """Adds tables to a study, and gives each machine's status in words."""

    def fed(*tables, **options):
        dated = tables[0]["cycle"].dtype.kind == "M"
        for table in tables:
            study = plant.explain(plant.hot_explainer(dated), table, path, budget=1, **options)
        return states(study)

    return fed


def test_an_alarm_must_last_and_does_not_flicker(fed, path):
    days = plant.hot_days(["." * 10, "..#....#..", ".....#.##.", "..#....#..", "." * 10, "." * 10])
    assert [fed(day)[1] for day in days] == [
        "normal",
        "normal",
        "new alarm since cycle 26",
        "ongoing since cycle 26",
        "cleared at cycle 44",
        "normal",
    ]
    study = ifonly.Study.open(path)
    assert len(study.table()) == 6 and len(study.query("SELECT * FROM incidents")) == 1


def test_one_alarm_counts_if_the_user_says_so(fed):
    assert fed(*plant.hot_days(["." * 9 + "#"]), lasts=1) == {1: "new alarm since cycle 10"}


def test_with_dates_an_alarm_is_new_for_a_day(fed):
    days = plant.hot_days(["." * 20 + "####", "#" * 12, "#" * 12], dated=True)
    words = [f"{state} since 2024-03-01 20:00" for state in ("new alarm", "new alarm", "ongoing")]
    assert [fed(day)[1] for day in days] == words


@pytest.mark.parametrize("dated", [False, True])
def test_a_machine_that_stops_reporting_is_not_normal(fed, path, dated):
    calm, hot = (plant.hot_days([mark * 12] * 3, n, dated) for n, mark in ((1, "."), (2, "#")))
    other = plant.hot_days(["." * 12] * 3, 3, dated)
    since = f"no usable data since {'2024-03-01 11:00' if dated else 'cycle 12'}"
    assert fed(pd.concat([calm[0], hot[0], other[0]]), other[1]) == {
        1: since,
        2: since,
        3: "normal",
    }
    study = ifonly.Study.open(path)
    assert "It was in alarm from" in study.status().machines[1].detail
    assert json.loads(study.status().to_json())["counts"]["no usable data"] == 2
    study.retire(2)
    assert fed(calm[1]) == {1: "normal", 3: "normal"}


@pytest.mark.parametrize("given", [plant.cut, pd.DataFrame])
def test_latest_rows_that_cannot_be_judged_give_no_all_clear(path, given):
    table = pd.concat([plant.hot_days(["." * rows], n)[0] for n, rows in enumerate([30, 30, 5])])
    table.loc[(table["machine"] == 0) & (table["cycle"] > 26), "hum"] = np.nan
    table.loc[(table["machine"] == 1) & (table["cycle"] % 5 == 0), "hum"] = np.nan
    study = plant.explain(plant.hot_explainer(), given(table), path)
    assert states(study) == {0: "no usable data since cycle 28", 2: "no usable data", 1: "normal"}
    assert "'hum' has no reading since cycle 27" in study.status().machines[0].detail
    assert "not all could" in study.overview().headline and "'hum'" in str(study)


@pytest.mark.parametrize("dated", [False, True])
def test_a_whole_fleet_that_falls_silent_is_not_normal(fed, path, monkeypatch, dated):
    assert fed(*plant.hot_days(["." * 24] * 2, dated=dated)) == {1: "normal"}
    now = time.time()
    for hours, expected in ((25, "normal"), (40, "no usable data")):
        monkeypatch.setattr("ifonly.fleet.status.time.time", lambda h=hours: now + 3600 * h)
        assert ifonly.Study.open(path).status().machines[0].status == expected
