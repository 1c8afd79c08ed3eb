import json

import numpy as np
import pytest

from ifonly import ClusterExplainer, IfonlyError, Windows, dtw_distances


def levels(*counts, seed=0):
    """Flat noisy series at levels 0, 10, 20, ..., as (n, time)."""
    level = np.repeat(10.0 * np.arange(len(counts)), counts)
    return level[:, None] + np.random.default_rng(seed).normal(0, 0.3, (len(level), 8))


def by_level(batch):
    return np.array(["ok", "worn", "failed"])[np.rint(batch.mean(axis=1) / 10).astype(int)]


def test_the_clusters_and_members_are_the_nearest_real_ones(clusters, windows, model):
    window, verdicts = windows.pick(3, 55), model(windows.values)
    result = clusters.explain(window)
    assert (result.verdict, result.target, result.found) == ("worn", "healthy", True)
    sensors = windows.values[:, 1:3]
    mean, spread = sensors.mean(axis=(0, 2))[:, None], sensors.std(axis=(0, 2))[:, None]
    own = (window.values[:, 1:3] - mean) / spread
    distances = dtw_distances(own, (sensors - mean) / spread, radius=1)[0]
    for cluster in (result.factual, result.counterfactual):
        assert (
            cluster.members.tolist() == np.flatnonzero(clusters.labels == cluster.number).tolist()
        )
        assert cluster.purity == np.mean(verdicts[cluster.members] == cluster.verdict) > 0.5
        centre = (cluster.centre[1:3] - mean) / spread
        assert cluster.distance == pytest.approx(dtw_distances(own, [centre], radius=1).item())
        eligible = (verdicts == cluster.verdict) & (windows.unit_ids != 3)
        eligible &= clusters.labels == cluster.number
        assert cluster.nearest.position == np.where(eligible, distances, np.inf).argmin()
        assert cluster.nearest.distance == pytest.approx(distances[cluster.nearest.position])
        np.testing.assert_array_equal(
            cluster.nearest.values, windows.values[cluster.nearest.position]
        )
        assert cluster.nearest.name in result.sentence
    assert clusters.examples(window).rule is None


def test_the_nearest_of_several_clusters_with_the_target_verdict_wins():
    clusters = ClusterExplainer(lambda x: x.mean(axis=1) > 15, levels(20, 20, 20), n_clusters=3)
    result = clusters.explain(np.full(8, 20.0))
    assert result.counterfactual.centre.mean() == pytest.approx(10, abs=0.2)


def test_many_classes():
    clusters = ClusterExplainer(by_level, levels(30, 30, 30))
    assert clusters.labels.max() == 2
    assert clusters.explain(np.full(8, 20.0)).target == "worn"
    result = clusters.explain(np.full(8, 20.0), target="OK")
    assert (result.verdict, result.target, result.counterfactual.purity) == ("failed", "ok", 1)
    assert result.rule.holds
    assert {branch.verdict for branch in result.rule.branches} == {"failed", "ok"}
    with pytest.raises(IfonlyError, match="Choose from 'failed', 'ok', 'worn'"):
        clusters.explain(np.zeros(8), target="new")


def test_the_number_of_clusters_gives_each_verdict_one():
    series = levels(30, *[0] * 48, 30, 10) + np.random.default_rng(1).normal(0, 1.5, (70, 1))
    clusters = ClusterExplainer(lambda x: x.mean(axis=1) > 495, series)
    assert max(clusters.candidates, key=lambda c: c.silhouette).clusters == 2
    assert clusters.explain(series[-1]).factual.purity >= 0.9


def test_a_quiet_verdict_gets_a_cluster_beside_lively_ones():
    lively = 300 + np.random.default_rng(0).normal(0, 90, (60, 8))
    series = np.concatenate([levels(10, 10), lively])
    clusters = ClusterExplainer(lambda x: np.digitize(x.mean(axis=1), [5, 50]), series)
    result = clusters.explain(series[0], target=1)
    assert (result.factual.purity, result.counterfactual.purity) == (1, 1)


def test_a_mixed_cluster_is_called_mixed():
    clusters = ClusterExplainer(by_level, levels(30, 10), n_clusters=1)
    result = clusters.explain(np.zeros(8))
    assert (result.factual.purity, result.counterfactual.purity) == (0.75, 0.25)
    assert result.counterfactual.nearest.values.mean() == pytest.approx(10, abs=1)
    assert "is mixed: the model calls 25% of its members 'worn'" in str(result)
    assert json.loads(result.to_json())["counterfactual"]["mixed"] is True
    assert "The counterfactual cluster is mixed" in result.to_html()


def test_no_example_is_invented():
    clusters = ClusterExplainer(by_level, levels(20), classes=["ok", "worn", "failed"])
    for target, reason in (None, "every window"), ("ok", "already"), ("worn", "no window"):
        result = clusters.explain(np.zeros(8), target)
        assert (result.found, result.counterfactual, result.rule) == (False, None, None)
        assert reason in result.reason
    alarm = clusters.explain(np.full(8, 10.0))
    assert (alarm.found, alarm.factual, alarm.target) == (True, None, "ok")
    assert "no rule" in alarm.to_html()


def test_a_window_is_not_its_own_example(make_fleet, model):
    series = levels(10, 10)
    assert ClusterExplainer(by_level, series).explain(series[4]).factual.nearest.position != 4
    alone = Windows.from_table(make_fleet(1), length=12)
    result = ClusterExplainer(model, alone, n_clusters=1).examples(alone.pick(at=25))
    assert abs(alone.times[result.factual.nearest.position, -1] - 25) >= 12


def test_axis_order_and_physical_units_change_nothing(windows, model):
    values = windows.values[:, :, -4:]  # as many channels as steps
    stretch = np.array([1, 1e-6, 1e3, 1])
    first = ClusterExplainer(model, values, layout="channels_first")
    last = ClusterExplainer(
        lambda x: model((x / stretch).swapaxes(1, 2)),
        values.swapaxes(1, 2) * stretch,
        layout="channels_last",
    )
    np.testing.assert_array_equal(first.labels, last.labels)
    one, other = first.explain(values[45]), last.explain(values[45].T * stretch)
    np.testing.assert_allclose(one.counterfactual.centre.T * stretch, other.counterfactual.centre)
    assert one.rule.importances[0].feature == other.rule.importances[0].feature


def test_the_same_seed_gives_the_same_explanation_whatever_came_before(clusters, windows, model):
    clusters.explain(windows[0])
    again = ClusterExplainer(model, windows, n_jobs=1)
    assert again.explain(windows[40]).to_json() == clusters.explain(windows[40]).to_json()


@pytest.mark.parametrize("n_clusters", ["auto", 3])
def test_another_seed_changes_no_cluster_without_cause(windows, model, n_clusters):
    one, other = (
        ClusterExplainer(model, windows, n_clusters=n_clusters, random_state=seed)
        for seed in (1, 2)
    )
    np.testing.assert_array_equal(one.labels, other.labels)


def test_a_clearly_better_random_start_wins():
    series = np.random.default_rng(0).normal(size=(30, 8))
    fits = (
        ClusterExplainer(lambda x: x[:, 0] > 0, series, n_clusters=5, random_state=seed)
        for seed in range(10)
    )
    assert len({tuple(fit.labels) for fit in fits}) > 1


def test_clusters_follow_wear_and_leave_the_settings_alone(make_fleet, model):
    windows = Windows.from_table(make_fleet(regimes=True), length=12)
    age, window = windows.times[:, -1], windows.pick(2)

    def follows_age(settings):
        labels = ClusterExplainer(model, windows, settings=settings, n_clusters=2).labels
        return abs(np.corrcoef(labels, age)[0, 1])

    assert follows_age(["load"]) > 0.8
    assert follows_age([]) < 0.3
    result = ClusterExplainer(model, windows, settings=["load"]).explain(window)
    centre = result.counterfactual.centre
    np.testing.assert_array_equal(centre[[0, 3]], window.values[0, [0, 3]])
    assert model(centre[None]) == "healthy"
    assert np.abs(centre[1] - window.values[0, 1]).max() < 1
    cut = result.rule.crossings[0]
    assert (cut.feature.channel_name, cut.feature.unit) == ("heat", "°C")
    load = float(result.note.removesuffix(".").split()[-1])
    assert cut.threshold == pytest.approx(100.7 + 400 * load, abs=0.03)


def test_the_band_is_used():
    spikes = np.eye(20)[[3, 15] * 5] + levels(10)[:, :1] / 100
    for radius, near in ("auto", False), (None, True):
        clusters = ClusterExplainer(lambda x: x[:, 3] > 0.5, spikes, radius=radius)
        assert (clusters.explain(spikes[0]).counterfactual.nearest.distance < 1) == near


def test_plots_show_the_window_and_the_curve(clusters, windows):
    from matplotlib.figure import Figure

    figure = Figure()
    assert clusters.explain(windows[45]).plot(figure.add_subplot()) is figure
    heat = next(panel for panel in figure.axes if panel.get_ylabel() == "heat (°C)")
    np.testing.assert_array_equal(heat.lines[-1].get_ydata(), windows.values[45, 1])
    curve = clusters.plot_choice().axes[0].lines[0].get_xydata().tolist()
    assert curve == [[c.clusters, c.silhouette] for c in clusters.candidates]


@pytest.mark.parametrize(
    ("model", "reference", "options", "message"),
    [
        (lambda x: x.mean(axis=1), levels(9, 9), {"output": "values"}, "Clusters need verdicts"),
        (by_level, np.zeros((9, 8)), {}, "No sensor varies"),
        (by_level, levels(3), {"n_clusters": 4}, "cannot fill 4 clusters"),
        (by_level, levels(9), {"radius": "wide"}, "radius is 'wide'"),
        (by_level, levels(9), {"settings": ["speed"]}, "Unknown setting"),
        (
            lambda x: x[:, 0] > 9,
            np.arange(1e6).reshape(20, -1).repeat(2, 1),
            {"radius": None},
            "smaller radius",
        ),
    ],
)
def test_refusals(model, reference, options, message):
    with pytest.raises(IfonlyError, match=message):
        ClusterExplainer(model, reference, **options)


def test_a_function_of_quantities_is_refused():
    values = np.random.default_rng(0).normal(size=(30, 8))
    with pytest.raises(IfonlyError, match="Clusters need verdicts"):
        ClusterExplainer(lambda rows: 2000 + 500 * rows.mean(1), values)
