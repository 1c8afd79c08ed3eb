import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from ifonly import IfonlyError, audit_predictions


def plant(n=400, seed=0):
    """y follows heat and load, and yhat knows how."""
    rng = np.random.default_rng(seed)
    heat = 20 + lfilter([1], [1, -0.5], rng.normal(0, 3, n))
    table = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=n, unit="s"), "heat": heat})
    table["load"] = rng.normal(50, 5, n)
    table["y"] = 2 * table["heat"] + table["load"] + rng.normal(0, 2, n)
    return predicted(table)


def predicted(table):
    return table.assign(yhat=2 * table["heat"].fillna(20) + table["load"])


def kinds(report):
    return [finding.kind for finding in report.findings]


def test_skill_is_against_the_best_naive_forecast():
    table = plant()
    report = audit_predictions(table.sample(frac=1, random_state=0), target="y", predicted="yhat")
    y = table["y"]
    naive = ((y - y.expanding().mean().shift()) ** 2).sum()
    assert report.baseline == "the mean so far" and report.findings == []
    assert report.skill == pytest.approx(1 - ((y - table["yhat"])[1:] ** 2).sum() / naive)
    assert report.scores["MAE"] == pytest.approx((y - table["yhat"]).abs().mean())
    assert json.loads(report.to_json())["skill"] == report.skill
    assert report.over_time.index[-1] == table["ds"].iloc[-1]
    assert "smallest break that it could have seen" in str(report)


@pytest.mark.parametrize(("n", "rows"), [(400, 30), (400, 250), (100_000, 30)])
def test_errors_that_tripled_lead_the_headline(n, rows):
    table = plant(n).assign(ds=range(n))
    table["yhat"] += (table["yhat"] - table["y"]) * 2 * (table["ds"] >= n - rows)
    report = audit_predictions(table)
    assert report.present.state == "stopped" and abs(report.present.since - (n - rows)) < 8
    assert (
        report.headline.startswith("yhat has stopped working") and report.tiles()[0].tone == "bad"
    )
    assert f"{report.present.skill.value:.2f}" in report.headline and report.failures()


def test_what_is_no_stop():
    wild, mended, grown = plant(), plant(), plant()
    wild.loc[395, "yhat"] = 1e9
    mended.loc[200:280, "yhat"] += 15
    grown.loc[300:, ["y", "yhat"]] *= 3
    joined = plant(seed=1)[360:].assign(y=lambda t: 50 * t["y"], yhat=lambda t: 50 * t["yhat"])
    both = pd.concat([plant().assign(unique_id="small"), joined.assign(unique_id="large")])
    for table in (wild, mended, both):
        assert not audit_predictions(table).present.has_declined
    assert audit_predictions(grown, inputs=[]).present.state != "stopped"
    dated = [found.time.day_of_year - 1 for found in audit_predictions(mended).breaks]
    assert dated == pytest.approx([200, 281], abs=2)


LATE = np.arange(400) >= 340


@pytest.mark.parametrize(
    ("change", "kind", "column"),
    [
        (lambda t: predicted(t.assign(heat=t["heat"].mask(LATE, 17.0))), "frozen", "heat"),
        (lambda t: predicted(t.assign(heat=t["heat"].mask(LATE))), "missing", "heat"),
        (
            lambda t: predicted(t.assign(heat=t["heat"].mask(LATE, 1.8 * t["heat"] + 32))),
            "unit",
            "heat",
        ),
        (
            lambda t: predicted(t.assign(load=t["load"].mask(LATE, t["load"] / 1000))),
            "unit",
            "load",
        ),
        (lambda t: t.assign(y=t["y"] - LATE * 1.5 * (t["load"] - 50)), "relation", "load"),
        (
            lambda t: predicted(t.assign(heat=t["heat"] + 12 * LATE, y=t["y"] + 12 * LATE)),
            "moved",
            "heat",
        ),
        (lambda t: t.assign(yhat=t["yhat"].mask(LATE, 90.0)), "frozen", "yhat"),
        (lambda t: t.assign(y=t["y"].mask(LATE, t["y"] * 1000)), "unit", "y"),
    ],
)
def test_why_it_broke(change, kind, column):
    report = audit_predictions(change(plant()).assign(count=range(400)))
    (found,) = report.breaks
    assert [(reason.kind, reason.column) for reason in found.reasons] == [(kind, column)]
    assert report.present.state == "stopped" and found.reasons[0].summary in report.headline


def test_outcomes_that_have_not_arrived():
    table = plant()
    late = table.assign(y=table["y"].where(table.index < 395))
    report = audit_predictions(late)
    assert report.skill == audit_predictions(table[:395]).skill and report.findings == []
    assert "5 predictions is not known" in str(report)
    stale = audit_predictions(table.assign(y=table["y"].where(table.index < 200)))
    assert kinds(stale) == ["stale"] and stale.headline.startswith("As of 2024-07-18")
    for log in (late, table.drop(columns="y")):
        joined = audit_predictions(log, actuals=table[["ds", "y"]])
        assert joined.skill == audit_predictions(table).skill


def test_a_model_that_fell_silent_gets_no_all_clear():
    table = plant()
    report = audit_predictions(table.assign(yhat=table["yhat"].mask(LATE)))
    assert kinds(report) == ["unpredicted"] and "nothing since 2024-12-05" in report.headline


def stores(count=6):
    tables = [plant(200, seed).assign(store=f"{seed + 5:03}") for seed in range(count)]
    table = pd.concat(tables, ignore_index=True)
    return table, (table["store"] == "007") & (table["ds"] > "2024-06-01")


def test_a_log_that_ends_while_the_actuals_go_on_fails():
    table = plant()
    report = audit_predictions(table[:300].drop(columns="y"), actuals=table[["ds", "y"]])
    assert "nothing since 2024-10-26, though y goes on for 100 days" in report.headline
    assert report.failures()


def test_one_series_that_fell_silent_or_broke_is_named():
    table, late = stores()
    report = audit_predictions(table.assign(yhat=table["yhat"].mask(late)))
    assert "nothing for store 007 since 2024-06-01" in report.headline and report.failures()
    report = audit_predictions(table.assign(yhat=table["yhat"] + 25 * late))
    assert "007 since 2024-06-02" in report.headline


def test_one_series_without_outcomes_gets_no_all_clear():
    table, late = stores()
    (found,) = audit_predictions(table.assign(y=table["y"].mask(late))).findings
    assert found.kind == "stale" and "for store 007 since 2024-06-01" in found.evidence


def test_blanks_count_where_they_are_new():
    table = plant()
    rows = table.index
    for blank, found in [
        ((rows > 300) & (rows % 10 < 9), ["unpredicted"]),
        ((rows > 360) | ((rows > 50) & (rows < 100)), ["unpredicted"]),  # after an older outage
        (table["ds"].dt.day_of_week < 3, []),
        (rows % 7 > 0, []),
    ]:
        report = audit_predictions(table.assign(yhat=table["yhat"].mask(blank)))
        assert [reason.split(":")[0] for reason in report.failures()] == found


def test_outcomes_that_are_long_overdue_fail():
    table = plant()
    table["y"] = table["y"].where(table.index < 300)
    assert audit_predictions(table).failures()[0].startswith("stale")
    assert "stale" not in kinds(audit_predictions(table, horizon=100))


def test_copies_and_rows_that_bring_the_outcome_are_merged():
    table = plant()
    asked, told = table.assign(y=np.nan), table.assign(yhat=np.nan)
    mistaken = table.assign(y=table["y"].mask(table.index == 9, 0))
    for parts in [(table, table), (asked, told), (told, asked), (mistaken, told)]:
        assert audit_predictions(pd.concat(parts)).skill == audit_predictions(table).skill
    with pytest.raises(IfonlyError, match="repeated time"):
        audit_predictions(pd.concat([table, plant(seed=1)]))


@pytest.mark.parametrize("stuck", [0, 0.25])
def test_probabilities_that_froze_fail(stuck):
    rng = np.random.default_rng(0)
    chance = rng.beta(0.5, 1.5, 400)
    table = pd.DataFrame({"ds": range(400), "y": rng.random(400) < chance, "yhat": chance})
    table.loc[300:, "yhat"] = stuck
    report = audit_predictions(table)
    assert "froze" in report.headline and report.failures()
    assert stuck == 0 or report.present.state == "stopped"


def test_one_wild_row_is_named_in_the_advice():
    table = plant()
    table.loc[200, "yhat"] *= 1000
    advice = [finding.advice for finding in audit_predictions(table).findings]
    assert any("Check the row at 2024-07-19" in text for text in advice)


@pytest.mark.parametrize(("name", "step"), [("Cycle_No", "cycle"), ("t", "step")])
def test_steps_are_named_after_a_column_that_counts(name, step):
    table = plant().assign(ds=range(400)).rename(columns={"ds": name})
    report = audit_predictions(table, time=name, horizon=2)
    assert f"2 {step}s ahead" in report.headline and f"last 30 {step}s" in str(report)


def cross_validation(series=12, windows=8, horizon=5):
    """Random walks. Sharp sees half of each move, and Blunt a quarter."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=windows * horizon + 1)
    walks = rng.normal(size=(series, len(days))).cumsum(axis=1)
    rows = [
        (f"s{unit}", days[cut + step], days[cut], walk[cut + step], walk[cut], step)
        for unit, walk in enumerate(walks)
        for cut in range(0, windows * horizon, horizon)
        for step in range(1, horizon + 1)
    ]
    table = pd.DataFrame(rows, columns=["unique_id", "ds", "cutoff", "y", "last", "step"])
    last, spread = table.pop("last"), 1.2816 * 0.5 * np.sqrt(table.pop("step"))
    table = table.assign(Blunt=last + 0.25 * (table["y"] - last), Sharp=(last + table["y"]) / 2)
    bounds = {"Sharp-lo-80": table["Sharp"] - spread, "Sharp-hi-80": table["Sharp"] + spread}
    history = pd.DataFrame(
        {"unique_id": table["unique_id"].unique(), "ds": days[0], "y": walks[:, 0]}
    )
    return table.assign(**bounds), history


def test_a_cross_validation_table_is_read_as_it_is(run, tmp_path):
    table, history = cross_validation()
    report = audit_predictions(table.set_index("unique_id"))
    assert report.model == "Sharp" and report.skill == pytest.approx(0.75)
    assert list(report.by_horizon["skill"]) == pytest.approx([0.75] * 5)
    assert report.scores["coverage"] == pytest.approx(0.8, abs=0.06)
    assert report.models.loc["Blunt", "skill"] == pytest.approx(1 - 0.75**2)
    assert "clearly better than Blunt" in report.headline and "no earlier y" in str(report)
    assert "no earlier y" not in str(audit_predictions(table, actuals=history))
    named = audit_predictions(table, predicted=["Blunt", "Sharp"])
    assert kinds(named) == ["beaten"] and "Sharp is clearly better" in named.headline
    table.to_csv(tmp_path / "cv.csv", index=False)
    done = run("audit", tmp_path / "cv.csv", "--json", "--out", tmp_path / "cv.html")
    assert json.loads(done.out)["skill"] == pytest.approx(0.75)
    assert "How far ahead it works" in (tmp_path / "cv.html").read_text("utf-8")


def test_one_window_is_judged_across_its_series():
    table, history = cross_validation(series=40, windows=1)
    assert audit_predictions(table).baseline == "each series' own mean"
    report = audit_predictions(table, actuals=history)
    assert report.skill == pytest.approx(0.75) and report.test.proven


def test_horizons_that_overlap_face_what_was_known_then():
    y = np.random.default_rng(0).normal(size=300).cumsum()
    parts = [
        pd.DataFrame({"ds": range(300), "ahead": step, "y": y, "yhat": pd.Series(y).shift(step)})
        for step in (1, 4)
    ]
    report = audit_predictions(pd.concat(parts), horizon="ahead")
    assert report.by_horizon["skill"].to_dict() == {1: 0, 4: 0}
    with pytest.raises(IfonlyError, match="several horizons"):
        audit_predictions(pd.concat(parts))


def test_models_that_are_alike_are_not_ranked():
    table, rng = plant(), np.random.default_rng(1)
    table = table.assign(**{name: table["yhat"] + rng.normal(size=400) for name in "ab"})
    report = audit_predictions(table, predicted=["a", "b"], inputs=[])
    assert "cannot be told from b" in report.headline and report.findings == []


@pytest.mark.parametrize(("width", "found"), [(1, []), (0.4, ["coverage"])])
def test_quantiles(width, found):
    table = plant()
    table = table.assign(p10=table["yhat"] - 2.563 * width, p90=table["yhat"] + 2.563 * width)
    alone = audit_predictions(table, predicted=["p10", "p90"])
    misses = table["y"].to_numpy()[:, None] - table[["p10", "p90"]].to_numpy()
    loss = 2 * np.maximum(misses * [0.1, 0.9], misses * [-0.9, -0.1]).mean()
    assert alone.scores["quantile_loss"] == pytest.approx(loss) and alone.test.proven
    table = table.rename(columns={"p10": "low", "p90": "high"})
    beside = audit_predictions(table, predicted="yhat", quantiles={"low": 0.1, "high": 0.9})
    assert kinds(alone) == kinds(beside) == found
    assert beside.scores["coverage"] == table["y"].between(table["low"], table["high"]).mean()


def test_the_series_that_lose_most_are_named():
    parts = [plant(200, seed).assign(store=f"s{seed}") for seed in range(30)]
    parts[3]["yhat"] += 15
    parts[7].loc[165:, "yhat"] += 9
    report = audit_predictions(pd.concat(parts))
    assert report.by_series.index[0] == "s3" and report.by_series["loses"].sum() == 1
    assert list(report.by_series["stopped"].dropna().index) == ["s7"] and "s7" in report.headline


def test_probabilities_of_classes():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([0.5] * 3, 2000)
    truth = (rng.random((2000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    table = pd.DataFrame(chances, columns=["p_a", "p_b", "p_c"]).assign(y=np.array([*"abc"])[truth])
    report = audit_predictions(table, predicted="p")
    usual = 1 - (table["y"].value_counts(normalize=True) ** 2).sum()
    assert report.skill == pytest.approx(
        1 - ((chances - np.eye(3)[truth]) ** 2).sum(1).mean() / usual
    )
    assert report.findings == [] and "Calibration" in report.to_html()
    assert audit_predictions(table, predicted=["p_c", "p_a", "p_b"]).skill == report.skill
    verdicts = audit_predictions(
        table.assign(yhat=np.array([*"abc"])[chances.argmax(1)]), predicted="yhat"
    )
    assert verdicts.scores["accuracy"] == report.scores["accuracy"]
    binary = audit_predictions(pd.DataFrame({"y": truth == 0, "yhat": chances[:, 0] ** 3}))
    assert {"calibration", "bias"} <= set(kinds(binary))


def test_the_probability_of_the_healthy_class_is_no_alarm():
    states = np.where(np.random.default_rng(0).random(200) < 0.3, "worn", "ok")
    table = pd.DataFrame({"y": states, "p_ok": np.where(states == "ok", 0.9, 0.1)})
    assert audit_predictions(table, predicted="p_ok").scores["brier"] == pytest.approx(0.01)


def machines():
    """Ten machines fail on day 80 of 100. Their scores rise 8 days before, to 0.05, 0.15 and so on.
    Each has a false peak of 0.3 on days 20 to 22."""
    table = pd.DataFrame({"machine": np.repeat(range(10), 100), "day": np.tile(range(100), 10)})
    table["failed"] = (table["day"] == 80).astype(int)
    table["score"] = table["day"].between(72, 80) * (table["machine"] / 10 + 0.05)
    table.loc[table["day"].between(20, 22), "score"] = 0.3
    return table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table["day"], "D"))


def test_alarms_are_judged_as_events():
    options = {"target": "failed", "predicted": "score", "fails_within": 10}
    alarms = audit_predictions(machines(), **options, threshold=0.2).alarms
    assert (alarms.failures, alarms.caught, alarms.warning, alarms.false_calls) == (10, 8, 8, 10)
    # Of each machine's 100 days, an alarm is due on 11, and the last 10 may yet lead to a failure.
    assert alarms.false_rate == pytest.approx(1 / (79 / 30.4375))
    dear = audit_predictions(machines(), **options, miss_cost=100, false_alarm_cost=1)
    cheap = audit_predictions(machines(), **options, miss_cost=2, false_alarm_cost=1)
    assert dear.alarms.best_threshold < 0.05 and dear.alarms.best_cost == 10
    assert 0.3 <= cheap.alarms.best_threshold < 0.35 and cheap.alarms.best_cost == 6
    assert "catches 5 of 10 failures, typically 8 days ahead" in dear.headline
    assert "threshold" in kinds(dear) and "Alarms as events" in dear.to_html()


def test_alarms_that_begin_to_miss_have_stopped():
    day = np.arange(3000)
    table = pd.DataFrame({"ds": day, "y": day % 100 == 80})
    table["yhat"] = (day % 100 > 74) & (day % 100 <= 80)
    for until, state in ((2900, "steady"), (2400, "stopped")):
        log = table.assign(yhat=table["yhat"] & (day < until))
        report = audit_predictions(log, predicted="yhat", fails_within=10)
        assert report.present.state == state
    assert "since 2470 it caught 0 of 6" in report.headline


def test_false_calls_must_grow_by_more_than_a_burst():
    day = np.arange(3000)
    table = pd.DataFrame({"ds": day, "y": day % 100 == 80})
    sound = ((day % 100 > 74) & (day % 100 <= 80)) | (day % 500 == 30)
    for more, declined in (
        ((day > 2905) & (day < 2925), False),
        ((day > 2400) & (day % 2 == 0), True),
    ):
        report = audit_predictions(table.assign(yhat=sound | more), fails_within=10)
        assert report.present.has_declined == declined


def test_an_alarm_that_never_stops_is_not_one_call():
    report = audit_predictions(
        machines().assign(score=1), target="failed", predicted="score", fails_within=10
    )
    assert report.alarms.false_calls == 60 and report.skill == 0 and "no_skill" in kinds(report)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"predicted": "yhatt"}, "Did you mean 'yhat'"),
        ({}, {"predicted": "y"}, "two roles"),
        ({"y": np.nan}, {}, "has arrived"),
        ({"yhat": np.nan}, {}, "Only 0 rows"),
        ({"yhat": "n/a yet"}, {"predicted": "yhat"}, "such as 'n/a yet'"),
        ({"ds": 1}, {}, "repeated time"),
        ({"cutoff": 1}, {}, "different kinds"),
        ({"cutoff": pd.Timestamp("2030-01-01")}, {}, "came after"),
        ({}, {"threshold": 3}, "that is for classes"),
        ({}, {"miss_cost": 3}, "Give both"),
        ({}, {"quantiles": {"heat": 90}}, "such as 0.9"),
        ({"y": LATE}, {}, "outside 0 to 1"),
        ({"y": 0, "yhat": 0.1}, {}, "never varies"),
        ({"y": np.where(LATE, "a", "b")}, {}, "--healthy"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(IfonlyError, match=message):
        audit_predictions(plant().assign(**change), **options)


def test_the_command_gates_and_wraps(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "70")
    table = plant()
    predicted(table.assign(heat=table["heat"].mask(LATE, 17.0))).to_csv("log.csv", index=False)
    command = "audit", "log.csv", "--target", "y", "--predicted", "yhat"
    done = run(*command, "--predictions", "scored.csv")
    assert done.status == 0 and max(map(len, done.out.splitlines())) <= 70
    assert list(pd.read_csv("scored.csv")) == ["time", "actual", "predicted", "naive"]
    gates = {"--fail-under 0": 1, "--fail-under 0 --fail-on none": 0, "--fail-on leak": 0}
    gates |= {
        "--fail-on leak,feed": 1,
        "--fail-on caution": 1,
        "--fail-on stoped": 2,
        "--lags 2": 2,
    }
    assert {gate: run(*command, *gate.split()).status for gate in gates} == gates


def test_only_a_whole_log_that_fell_silent_leads_the_headline():
    days, rng = pd.date_range("2024-01-01", periods=200), np.random.default_rng(0)
    log = pd.DataFrame({"unique_id": np.repeat(["a", "b"], 200), "ds": np.tile(days, 2)})
    log["y"] = rng.normal(size=400)
    log["yhat"], late = log["y"] + rng.normal(0, 0.3, 400), log["ds"] > days[149]
    whole, one = (
        audit_predictions(log.assign(yhat=log["yhat"].mask(blank)), predicted="yhat")
        for blank in (late, late & (log["unique_id"] == "a"))
    )
    assert whole.headline.startswith("yhat has predicted nothing since 2024-05-29")
    assert " But it has predicted nothing for unique_id a since 2024-05-29" in one.headline
