import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.dates import date2num
from matplotlib.figure import Figure

import ifonly
from ifonly.report.result import Result
from ifonly.report.theme import panels


def test_panels_divide_axes_that_were_placed_by_hand():
    place = Figure().add_axes((0.5, 0.1, 0.4, 0.8))
    with panels(2, ax=place, sharex=True) as (_, axes):
        assert len(axes) == 2
        assert all(place.get_position().padded(1e-9).contains(*p.get_position().p0) for p in axes)


@pytest.mark.parametrize(
    ("values", "scale", "label"),
    [([1e6, 2e6], "linear", "1,600,000"), ([1, 1e5], "log", "10,000"), ([0, 1], "linear", "1.0")],
)
def test_ticks_are_written_in_full(values, scale, label):
    with panels(ax=Figure().subplots()) as (_, (panel,)):
        panel.plot(values)
        panel.set_yscale(scale)
    assert label in [tick.get_text() for tick in panel.get_yticklabels()]


def labels_at(times):
    with panels(ax=Figure().subplots()) as (_, (panel,)):
        panel.plot(times, range(len(times)))
    return {tick.get_position()[0]: tick.get_text() for tick in panel.get_xticklabels()}


@pytest.mark.parametrize("frequency", ["MS", "ME"])
def test_a_month_stands_over_its_own_name(frequency):
    months = pd.date_range("2023-04-01", periods=9, freq=frequency)
    labels = labels_at(months)
    named = [(labels[day], month) for month in months if (day := date2num(month)) in labels]
    assert len(named) >= 3 and all(label[:3] == f"{month:%b}" for label, month in named)


def test_hours_are_those_of_the_datas_own_zone():
    hours = pd.date_range("2024-01-01 08:00", periods=5, freq="h", tz="Asia/Tokyo")
    assert labels_at(hours)[date2num(hours[2])] == "10:00"


def test_pyplot_saves_a_results_plot_and_never_learns_of_a_page(tmp_path):
    windows = np.random.default_rng(0).normal(size=(80, 12)) + np.repeat([0, 3], 40)[:, None]

    def model(batch):
        return np.where(batch.mean(axis=1) > 1.5, "worn", "ok")

    edit = ifonly.Explainer(model, windows).explain(windows[-1], budget=200)
    clusters = ifonly.ClusterExplainer(model, windows, n_clusters=2)
    pyplot.close("all")
    for result in (edit, edit.best, clusters.explain(windows[-1]), clusters.timeline()):
        if isinstance(result, Result):
            result.to_html()
        assert not pyplot.get_fignums()
        figure = result.plot()
        pyplot.savefig(tmp_path / "plot.png", dpi=30)
        assert figure is pyplot.gcf() and pyplot.imread(tmp_path / "plot.png").std() > 0.01
        assert figure._repr_svg_().startswith("<svg")
