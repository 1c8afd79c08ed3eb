"""Closures and calendars are part of the clock."""

from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import ifonly
from ifonly import Windows
from ifonly.data.clock import Clock
from ifonly.data.panel import Panel
from ifonly.models.lives import steps_to_last_row
from ifonly.models.signature import Signature


def opening(keep, freq="h", days=70, start="2024-02-26", tz=None):
    times = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=freq, tz=tz)
    return times[keep(times.day_of_week, times.hour + times.minute / 60)]


def shop(day, hour):
    return (hour >= 8) & (hour <= 17)


def saturdays(day, hour):
    return (day < 5) & shop(day, hour) | (day == 5) & (hour >= 9) & (hour <= 13)


def in_utc(times):
    return times.tz_convert("UTC")


def panel_of(times):
    return Panel.from_table(pd.DataFrame({"ds": times, "y": np.arange(len(times))}))


CALENDARS = {
    "nights": opening(shop),
    "minutes": opening(shop, "min", days=12),
    "six days": opening(lambda d, h: shop(d, h) & (d < 6)),
    "one weekend": opening(lambda d, h: shop(d, h) & (d < 5), days=11),
    "short Saturdays": opening(saturdays, "15min"),
    "late Saturdays": opening(lambda d, h: shop(d, h) | (d == 5) & (h > 17)),
    "lunch": opening(lambda d, h: shop(d, h) & (h != 12)),
    "afternoons from half past": opening(
        lambda d, h: np.isin(h, [8, 9, 10, 11, 13.5, 14.5, 15.5]), "30min"
    ),
    "night shifts": opening(lambda d, h: (h >= 22) | (h < 6)),
    "round the clock on weekdays": opening(lambda d, h: d < 5),
    "clock change": opening(saturdays, tz="Europe/Berlin"),
    "hours kept in UTC": in_utc(opening(saturdays, tz="America/Chicago")),
    "Sundays": opening(lambda d, h: d < 6, "D"),
    "Mondays": opening(lambda d, h: d > 0, "D"),
    "Friday and Saturday": opening(lambda d, h: ~np.isin(d, [4, 5]), "D"),
    "four days": opening(lambda d, h: d < 4, "D"),
    "three days": opening(lambda d, h: np.isin(d, [0, 2, 4]), "D", days=140),
    "business month ends": pd.date_range("2020-01-01", periods=48, freq="BME"),
    "business month starts": pd.date_range("2020-01-01", periods=48, freq="BMS"),
    "business quarter ends": pd.date_range("2015-01-01", periods=40, freq="BQE"),
    "midnights in UTC": in_utc(pd.date_range("2023-01-01", "2023-11-03", tz="Europe/Berlin")),
    "bare midnights in UTC": in_utc(
        pd.date_range("2023-01-01", "2023-11-09", tz="America/Denver")
    ).tz_localize(None),
    "working days in UTC": in_utc(pd.bdate_range("2023-01-01", "2023-11-03", tz="Europe/London")),
    "months in UTC": in_utc(pd.date_range("2020-01-01", periods=48, freq="MS", tz="Europe/Paris")),
}


@pytest.mark.parametrize("times", CALENDARS.values(), ids=CALENDARS)
def test_the_clock_has_no_gaps_and_continues_the_times(times):
    past = panel_of(times[:-12])
    assert (past.steps[1:] == 1).all()
    clock = msgspec.json.decode(msgspec.json.encode(past.clock), type=Clock)
    assert list(pd.Index(clock.around(past.times[-1:], np.arange(-3, 13))[0])) == list(times[-16:])


def test_seasons_are_counted_in_open_steps():
    assert panel_of(CALENDARS["six days"]).clock.cycles()[:2] == [10, 60]
    assert panel_of(CALENDARS["Sundays"]).clock.cycles()[0] == 6
    panel = panel_of(opening(saturdays))
    assert panel.clock.cycles()[0] == 55
    assert "Mon–Fri 08:00–17:00; Sat 09:00–13:00" in panel.notes[-1]


@pytest.mark.parametrize("freq", ["D", "h", "10min"])
@pytest.mark.parametrize("lost", [0.02, 0.3, 0.7])
def test_rows_lost_by_chance_are_no_closure(freq, lost):
    rng = np.random.default_rng(0)
    for days in (3, 10, 20, 45) * 3:
        times = opening(lambda d, h: d >= 0, freq, days)
        assert not panel_of(times[rng.random(len(times)) > lost]).clock.hours


def test_an_outage_or_a_loggers_snapshots_are_no_closure():
    assert not panel_of(opening(lambda d, h: d >= 0, days=10).delete(range(50, 150))).clock.hours
    assert not panel_of(opening(lambda d, h: h % 1 < 0.2, "min", days=5)).clock.hours


def test_gaps_holidays_jitter_and_a_sunday_opening_keep_the_hours():
    times = CALENDARS["six days"]
    usual = panel_of(times).clock
    panel = panel_of(times.delete([33, *range(100, 110)]))
    assert panel.clock == usual and panel.gaps.sum() == 2 and panel.holidays.sum() == 1
    late = pd.to_timedelta(np.random.default_rng(0).integers(-90, 90, len(times)), "s")
    assert not (jittery := panel_of(times + late)).gaps.any() and not jittery.early.any()
    panel = panel_of(times.union(pd.date_range("2024-03-10 12:00", periods=5, freq="h")))
    assert panel.clock == usual and (panel.steps[1:] == 1).all()
    assert panel.in_hours().times.equals(times)


def test_windows_span_closures_and_lives_are_counted_in_open_steps():
    times = opening(saturdays, days=21)
    table = pd.DataFrame({"ds": [*times, *times], "unique_id": np.repeat([1, 2], len(times))})
    windows = Windows.from_table(table.assign(y=np.arange(len(table))), length=24)
    assert steps_to_last_row(windows).tolist() == [*range(len(times) - 24, -1, -1)] * 2
    hourly = Signature(("y",), ("",), 24, 3600.0)
    for window in (windows[0], windows[40]):
        assert hourly.arrange(window) is window


def test_a_model_knows_its_hours_in_a_record_too_short_to_show_them(tmp_path):
    times = opening(saturdays, days=42)
    worn = np.arange(len(times)) % 110 > 70
    noise = np.random.default_rng(0).normal(size=len(times))
    table = pd.DataFrame({"ds": times, "temp": noise + 5 * worn, "state": worn})
    ifonly.train(Windows.from_table(table, length=12, label="state")).save(tmp_path / "m.ifonly")
    saturday_and_monday = table[50:63]
    window = ifonly.Model.load(tmp_path / "m.ifonly").cut(saturday_and_monday).pick()
    assert (window.times[0] == times[51:63]).all() and not window.caveat


def shop_sales(keep):
    times, rng = opening(keep), np.random.default_rng(0)
    deal = (rng.random(len(times)) < 0.2).astype(float)
    usual = 40 + 25 * np.exp(-((times.hour - 12) ** 2) / 4)
    return pd.DataFrame({"ds": times, "y": rng.poisson(usual * (1 + deal / 2)), "control": deal})


def test_an_audit_looks_back_across_the_night():
    report = ifonly.audit(Ridge(), shop_sales(lambda d, h: shop(d, h) & (d < 6)), target="y")
    assert "gap" not in " ".join(note for note in report.notes if "no gap" not in note)
    assert report.test.proven


def test_no_sales_are_forecast_or_drawn_overnight():
    pytest.importorskip("torch")
    sales = shop_sales(saturdays)  # what the sample was fitted on
    sample = Path(__file__).parents[1] / "samples" / "forecaster-2.safetensors"
    forecast = ifonly.CausalDeepAR.load(sample).forecast(sales, do=0)
    rows = forecast.to_frame()
    assert rows["ds"].tolist() == opening(saturdays, start="2024-05-06")[:20].tolist()
    assert rows["mean"].idxmax() in (4, 14)  # noon
    assert np.isnan(forecast.plot().axes[0].lines[-1].get_ydata()).sum() == 1


@pytest.mark.parametrize("late", [3, 20, 200])
def test_a_loggers_jitter_hides_no_closure(late):
    sales = shop_sales(saturdays)
    seconds = np.random.default_rng(0).integers(0, late, len(sales))
    panel = ifonly.Panel.from_table(sales.assign(ds=sales["ds"] + pd.to_timedelta(seconds, "s")))
    assert panel.clock.hours and not panel.gaps.any()
