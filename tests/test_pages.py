import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

import ifonly
from ifonly.report.result import Result
from ifonly.report.theme import panels


def test_panels_divide_axes_that_were_placed_by_hand():
    place = Figure().add_axes((0.5, 0.1, 0.4, 0.8))
    with panels(2, ax=place, sharex=True) as (_, axes):
        assert len(axes) == 2
        assert all(place.get_position().padded(1e-9).contains(*p.get_position().p0) for p in axes)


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
