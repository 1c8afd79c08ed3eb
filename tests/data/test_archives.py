import numpy as np
import pytest

from ifonly import IfonlyError, read_windows
from ifonly.data.io.archives import is_archive

TS = (
    "# About\n@problemName Toy\n@classLabel true Up down\n@data\n1,2,3:4,5,6:Up\n3,2,1:6,5,4:down\n"
)


def test_ts(tmp_path):
    (tmp_path / "a.ts").write_text(TS)
    windows = read_windows(tmp_path / "a.ts")
    assert windows.values.tolist() == [[[1, 2, 3], [4, 5, 6]], [[3, 2, 1], [6, 5, 4]]]
    assert windows.labels.tolist() == ["Up", "down"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("3,2,1", "3,2", "differ"), ("3,2,1", "3,?,1", "window 1"), ("3,2,1", "3,x,1", "'x'")],
)
def test_faulty_ts(tmp_path, old, new, words):
    (tmp_path / "a.ts").write_text(TS.replace(old, new))
    with pytest.raises(IfonlyError, match=words):
        read_windows(tmp_path / "a.ts")


def test_a_tsv_is_an_archive_only_without_a_header(tmp_path):
    path = tmp_path / "a.tsv"
    path.write_text("-1\t0.5\t0.6\t0.7\n1.0\t1\t2\t3\n")
    assert list(map(str, read_windows(path).labels)) == ["-1", "1"]
    assert [is_archive(path, length) for length in (None, 3, 2)] == [True, True, False]
    path.write_text("time\t1\t2\t3\n0\t1\t2\t3\n")
    assert not is_archive(path)


def test_numpy_files(tmp_path):
    values = np.arange(24, dtype=np.float32).reshape(2, 4, 3)
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(IfonlyError, match="layout"):
        read_windows(tmp_path / "a.npy")
    assert (read_windows(tmp_path / "a.npy", "channels_first").values == values).all()
    np.savez(tmp_path / "a.npz", X=values, y=["a", "b"], channels=list("xyz"), sample_rate=50)
    windows = read_windows(tmp_path / "a.npz", "channels_last")
    assert windows.values.shape == (2, 3, 4)
    assert (windows.channels, windows.sample_rate) == (("x", "y", "z"), 50)
    assert windows.pick(at="0").labels.tolist() == ["a"]


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz")])
def test_pickles_are_not_loaded(tmp_path, save, name):
    save(tmp_path / name, np.array([[1.0, 2.0]], object))
    with pytest.raises(IfonlyError, match="plain numbers"):
        read_windows(tmp_path / name)


def test_an_archive_takes_names_and_a_rate_but_is_not_cut_again(tmp_path):
    (tmp_path / "a.ts").write_text(TS)
    windows = read_windows(tmp_path / "a.ts", channels=["x", "y"], sample_rate="2kHz", length=3)
    assert (windows.channels, windows.sample_rate, windows.source) == (("x", "y"), 2000, "a.ts")
    with pytest.raises(IfonlyError, match="Leave out --length, --stride"):
        read_windows(tmp_path / "a.ts", length=2, stride=1)


def test_a_table_is_read_and_cut_in_one_call(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("pump,x,y\n" + "".join(f"{n // 3},{n},0\n" for n in range(9)))
    windows = read_windows(path, length=2, stride=2, channels=["x"], missing="8")
    assert windows.values[:, 0].tolist() == [[1, 2], [4, 5], [6, 7]]
    assert windows.left_out[0].startswith("Read 8 as missing")
    assert windows.source == "log.csv"
    assert read_windows(path, length=9, unit="none").channels == ("pump", "x", "y")
    with pytest.raises(IfonlyError, match="--layout is for arrays"):
        read_windows(path, "channels_last")
