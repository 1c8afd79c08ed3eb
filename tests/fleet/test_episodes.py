import numpy as np
import pandas as pd
import pytest
from fleet import plant

import ifonly

# Machine, first and last cycle, and the hottest one.
EPISODES = [(1, 10, 14, 12), (1, 16, 16, 16), (1, 25, 40, 33), (2, 8, 22, 9), (3, 40, 40, 40)]


@pytest.fixture(scope="module")
def table():
    table = plant.readings(machines=3, cycles=40)
    table["heat"] /= 10
    for machine, first, last, hottest in EPISODES:
        own = table["machine"] == machine
        table.loc[own & table["cycle"].between(first, last), "heat"] = 2.0
        table.loc[own & (table["cycle"] == hottest), "heat"] = 3.0
    return table


@pytest.fixture(scope="module")
def hot(table):
    return plant.explainer_of(plant.cut(table), lambda x: 1 / (1 + np.exp(2 - 2 * x[:, 0, -1])))


def cases(explainer, alarms, path, *columns, **options):
    found = plant.explain(explainer, alarms, path, budget=1, **options).table()
    return sorted(found[list(columns or ("unit", "first", "last"))].itertuples(False, None))


@pytest.mark.parametrize(("pick", "column"), [(None, 1), ("last", 2), ("strongest", 3)])
def test_consecutive_alarms_are_explained_once(hot, table, path, pick, column):
    found = cases(hot, plant.cut(table), path, "unit", "first", "last", "alarms", "time", pick=pick)
    assert found == [(*e[:3], e[2] - e[1] + 1, e[column]) for e in EPISODES]
    ends = [result.case.times[-1] for result in ifonly.Study.open(path)]
    assert ends == [episode[column] for episode in EPISODES]


def test_every_alarm_can_be_explained(hot, table, path):
    expected = [(m, t) for m, first, last, _ in EPISODES for t in range(first, last + 1)]
    assert cases(hot, plant.cut(table), path, "unit", "time", pick="alarms") == expected


def test_shuffled_alarms_without_the_healthy_windows_form_the_same_episodes(hot, table, path):
    windows = plant.cut(table)
    alarms = np.random.default_rng(0).permutation(np.flatnonzero(windows.values[:, 0, -1] > 1))
    assert cases(hot, windows[alarms], path) == [episode[:3] for episode in EPISODES]
    assert ifonly.Study.open(path).table()["position"].is_monotonic_increasing


@pytest.mark.parametrize("given", [plant.cut, pd.DataFrame])
@pytest.mark.parametrize(
    ("lost", "expected"), [([30], [(1, 25, 40)]), ([28, 29, 30], [(1, 25, 27), (1, 38, 40)])]
)
def test_a_gap_ends_an_episode_unless_it_is_brief(hot, table, path, given, lost, expected):
    broken = table[(table["machine"] == 1) & ~table["cycle"].isin(lost)]
    assert cases(hot, given(broken), path)[2:] == expected


@pytest.mark.parametrize("pick", ["first", "strongest", "last"])
@pytest.mark.parametrize("rows", [3, 13])
def test_windows_and_episodes_run_on_across_a_folders_files(hot, table, tmp_path, pick, rows):
    (folder := tmp_path / "exports").mkdir()
    for number, part in table.groupby((table["cycle"] - 1) // rows):
        part.to_csv(folder / f"week {number}.csv", index=False)
    columns = "unit", "first", "last", "alarms", "time"
    whole = cases(hot, plant.cut(table), tmp_path / "whole.db", *columns, pick=pick)
    assert cases(hot, folder, tmp_path / "parts.db", *columns, pick=pick) == whole


def test_files_whose_times_start_again_are_other_lives(hot, table, tmp_path, path):
    (folder := tmp_path / "exports").mkdir()
    for machine, part in table.groupby("machine"):
        part = part[(part["machine"] != 3) | ~part["cycle"].between(20, 23)]
        part.drop(columns="machine").to_csv(folder / f"{machine}.csv", index=False)
    table.drop(columns="heat").to_csv(folder / "4.csv", index=False)
    expected = [(f"{machine}.csv", first, last) for machine, first, last, _ in EPISODES]
    assert cases(hot, folder, path, "source", "first", "last") == expected
    summary = str(ifonly.Study.open(path))
    assert "Left out 4.csv: It lacks" in summary and "records of 1 machine, such as 3." in summary


def test_dates_and_named_units(table, path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(table["cycle"], "h")
    windows = plant.cut(table.assign(cycle=days, machine="P" + table["machine"].astype(str)))
    explainer = plant.explainer_of(windows, lambda x: (x[:, 0, -1] > 1) * 1)
    found = cases(explainer, windows, path)
    assert found[0] == ("P1", pd.Timestamp("2024-01-01 10:00"), pd.Timestamp("2024-01-01 14:00"))
    assert len(found) == len(EPISODES)


def test_a_verdict_learnt_by_heart_is_the_most_doubtful(windows, path):
    odd = windows[int(windows.values[:, :2, -3:].sum((1, 2)).argmin())]

    def model(values):
        memorised = (values == odd.values).all((1, 2))
        return np.where(memorised[:, None], [0.0, 1.0], plant.model_of()(values))

    table = plant.explain(plant.explainer_of(windows, model), windows, path, budget=1).table()
    top = table.loc[table["doubt"].idxmax()]
    assert (top["unit"], top["time"], top["confidence"]) == (odd.unit_ids[0], odd.times[0, -1], 1)
