import numpy as np
import pandas as pd
import pytest

from ifonly import DTWKMeans, IfonlyError, dtw_distances, dtw_path


def plain_dtw(a, b, radius):
    """The textbook recurrence, on (channels, time) arrays."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    n, m = a.shape[1], b.shape[1]
    gaps = ((a[:, :, None] - b[:, None]) ** 2).sum(axis=0)
    table = np.full((n + 1, m + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(n, m):
        if radius is None or min(m - n, 0) - radius <= j - i <= max(m - n, 0) + radius:
            table[i + 1, j + 1] = gaps[i, j] + min(table[i, j], table[i, j + 1], table[i + 1, j])
    return np.sqrt(table[n, m])


def plain_matrix(A, B, radius):
    return [[plain_dtw(a, b, radius) for b in B] for a in A]


def ragged(rng, n, channels=2):
    return [rng.normal(size=(channels, length)) for length in rng.integers(1, 14, n)]


def test_a_shifted_spike_is_free_only_outside_the_band():
    a, b = [0, 0, 1, 0, 0], [0, 1, 0, 0, 0]
    assert dtw_distances([a], [b], radius=0).item() == pytest.approx(2**0.5)
    assert dtw_distances(a, b).tolist() == [[0]]
    path, distance = dtw_path(a, b)
    assert distance == 0
    assert [2, 1] in path.tolist()
    assert dtw_path(a, b, radius=0)[0].tolist() == [[step, step] for step in range(5)]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.astype(np.uint8),
        lambda x: x.astype(np.float32),
        lambda x: x[::-1, :, ::2],
        lambda x: np.broadcast_to(x.astype(">f8"), x.shape),
        lambda x: x.tolist(),
    ],
    ids=["integers", "float32", "strided", "read-only big-endian", "lists"],
)
def test_equals_the_plain_recurrence_and_shrinks_as_the_band_widens(form, channels):
    rng = np.random.default_rng(0)
    A, B = (form(rng.uniform(0, 250, (n, channels, 9))) for n in (19, 3))
    narrower = np.inf
    for radius in (0, 1, 3, 10**30, None):
        distances = dtw_distances(A, B, radius)
        np.testing.assert_allclose(distances, plain_matrix(A, B, radius), rtol=1e-13)
        assert (distances <= narrower).all()
        narrower = distances


@pytest.mark.parametrize("radius", [0, 2, None])
def test_unequal_lengths(radius):
    rng = np.random.default_rng(1)
    A, B = ragged(rng, 5), ragged(rng, 37)
    np.testing.assert_allclose(dtw_distances(A, B, radius), plain_matrix(A, B, radius), rtol=1e-13)
    np.testing.assert_array_equal(dtw_distances(B, radius=radius), dtw_distances(B, B, radius))


@pytest.mark.parametrize("radius", [0, 2, None])
def test_the_path_is_whole_stays_in_the_band_and_adds_up(radius):
    rng = np.random.default_rng(2)
    for a, b in zip(ragged(rng, 30), ragged(rng, 30), strict=True):
        if 1 in (a.shape[1], b.shape[1]):
            continue
        path, distance = dtw_path(a, b, radius)
        n, m = a.shape[1], b.shape[1]
        assert path[[0, -1]].tolist() == [[0, 0], [n - 1, m - 1]]
        assert set(map(tuple, np.diff(path, axis=0))) <= {(0, 1), (1, 0), (1, 1)}
        assert radius is None or np.abs(np.diff(path)).max() <= radius + abs(n - m)
        assert distance == pytest.approx(plain_dtw(a, b, radius))
        assert distance == pytest.approx(np.linalg.norm(a[:, path[:, 0]] - b[:, path[:, 1]]))


def test_offsets_cost_no_accuracy_even_when_they_differ_within_a_set():
    small = np.random.default_rng(3).integers(0, 1024, (6, 2, 12)) / 1024
    distances = dtw_distances(np.concatenate([small + 1e12, small - 1e9]))
    np.testing.assert_array_equal(distances[:6, :6], dtw_distances(small))
    np.testing.assert_array_equal(distances[6:, 6:], dtw_distances(small))


def test_threads_and_the_symmetric_shortcut_change_nothing():
    rng = np.random.default_rng(4)
    equal = rng.normal(size=(300, 2, 40))
    for A in (equal, [x[:, : rng.integers(25, 41)] for x in equal]):
        expected = dtw_distances(A, A, n_jobs=1)
        np.testing.assert_array_equal(dtw_distances(A, A, n_jobs=3), expected)
        np.testing.assert_array_equal(dtw_distances(A, n_jobs=3), expected)


def test_rows_of_a_table_are_series():
    table = pd.DataFrame([[0, 0, 0], [1, 1, 1.0]], index=["a", "b"])
    assert dtw_distances(table)[0].tolist() == [0, 3**0.5]


def test_a_band_makes_a_long_path_affordable():
    long = np.sin(np.arange(40_000) / 9)
    assert dtw_path(long, long, radius=5)[1] == 0
    with pytest.raises(IfonlyError, match="smaller radius"):
        dtw_path(long, long)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [3, np.nan]],), "Series 1 of A .* missing"),
        (([[1, 2]], [[1e200, 0]]), "Series 0 of B .* beyond"),
        ((np.zeros((2, 3, 4)), np.zeros((2, 4, 3))), "3 and with 4 channels"),
        (([np.zeros((2, 4)), np.zeros((3, 4))],), "Series 1 of A has shape"),
        (([[1, 2], []],), "not empty"),
        (([],), "none empty"),
        ((np.zeros((2, 2, 2, 2)),), "has shape"),
        ((["up", "down"],), "real numbers"),
        (([[1j, 2]],), "real numbers"),
        (([1, 2], [1, 2], -1), "radius is -1"),
        (([1, 2], [1, 2], 0.1), "whole number of steps"),
        (([1, 2], [1, 2], None, 0), "n_jobs is 0"),
        ((np.zeros((40_000, 2)),), "compare a sample"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(IfonlyError, match=message):
        dtw_distances(*arguments)


def test_series_with_time_before_channels_need_their_layout():
    early, late = np.eye(5)[[1, 2], :, None]
    both = np.stack([early, late])
    for call in (dtw_distances, DTWKMeans(2).fit, lambda series: dtw_path(*series)):
        with pytest.raises(IfonlyError, match="layout='channels_last'"):
            call(both)
    assert dtw_distances(both, layout="channels_last")[0, 1] == 0
    assert dtw_distances([early, late[:4]], layout="channels_last")[0, 1] == 0
    assert dtw_path(early, late, layout="channels_last")[1] == 0
    series = np.random.default_rng(0).normal(size=(12, 7, 2))
    last = DTWKMeans(3, random_state=0, layout="channels_last").fit(series)
    first = DTWKMeans(3, random_state=0).fit(series.swapaxes(1, 2))
    assert (last.cluster_centers_ == first.cluster_centers_.swapaxes(1, 2)).all()
    assert (last.predict(series) == first.labels_).all()
