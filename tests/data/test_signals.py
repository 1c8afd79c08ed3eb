import numpy as np
import pytest
from scipy.io import savemat, wavfile

from ifonly import IfonlyError, Windows, load_model, read_table

TONE = 0.5 * np.sin(2 * np.pi * 50 * np.arange(800) / 8000)


@pytest.mark.parametrize(
    "samples",
    [TONE.astype("f4"), (TONE * 2**15).astype("i2"), (TONE * 128 + 128.5).astype("u1")],
    ids=["float", "16 bits", "8 bits"],
)
def test_wav_comes_in_seconds_and_full_scale(tmp_path, samples):
    wavfile.write(tmp_path / "a.wav", 8000, np.c_[samples, samples])
    windows = Windows.from_table(read_table(tmp_path / "a.wav"), length=400, stride=400)
    assert (windows.sample_rate, windows.time_unit) == (8000, "s")
    assert windows.channels == ("channel_1", "channel_2")
    assert windows.times[:, 0].tolist() == [0, 0.05]
    np.testing.assert_allclose(windows.values[:, 1].ravel(), TONE, atol=0.005)


def test_matlab_vectors_matrices_and_structs(tmp_path):
    savemat(
        tmp_path / "a.mat", {"rig": {"xy": np.c_[TONE, -TONE].T, "Fs": 8000}, "z": TONE, "rpm": 9}
    )
    table = read_table(tmp_path / "a.mat")
    assert list(table) == ["time", "rig.xy_1", "rig.xy_2", "z"]
    assert table["rig.xy_2"].tolist() == (-TONE).tolist()
    assert table.attrs["sample_rate"] == 8000
    assert table.attrs["rpm"] == {"a": 9}
    halved = read_table(tmp_path / "a.mat", resample="4kHz")
    assert halved.attrs["sample_rate"] == 4000
    np.testing.assert_allclose(halved.z[10:-10], TONE[::2][10:-10], atol=1e-4)


@pytest.mark.parametrize(("unit", "rate"), [("s", 3000), ("ms", 3)])
def test_a_column_of_seconds_gives_the_sample_rate(tmp_path, unit, rate):
    rows = "".join(f"{n / rate:.5f},{x}\n" for n, x in enumerate(TONE))
    (tmp_path / "a.csv").write_text(f"Time ({unit}),shake [g]\n{rows}")
    windows = Windows.from_table(read_table(tmp_path / "a.csv"), length=800)
    assert windows.sample_rate == pytest.approx(3000, rel=1e-4)
    assert (windows.time_unit, windows.physical_units) == ("s", ("g",))


def test_a_folder_of_records_is_labelled_by_file(tmp_path):
    savemat(tmp_path / "normal.mat", {"X097_DE_time": TONE})
    savemat(tmp_path / "worn.mat", {"X105_DE_time": 2 * TONE, "X105_BA_time": TONE})
    table = read_table(tmp_path, sample_rate=8000)
    windows = Windows.from_table(table, length=800, label="file")
    assert windows.labels.tolist() == ["normal", "worn"]
    assert windows.values.max(axis=(1, 2)).tolist() == [0.5, 1]
    assert windows.times[:, 0].tolist() == [0, 0]
    assert "'BA_time'" in table.attrs["notes"][0]
    assert "do not state their sample rates" in table.attrs["notes"][-1]


def hum(rate, *pitches):
    return sum(np.sin(2 * np.pi * pitch * np.arange(rate // 10) / rate) for pitch in pitches)


@pytest.fixture
def rig(tmp_path):
    """The same 2 kHz hum twice. The faster record also holds what would alias to 3 kHz."""
    savemat(tmp_path / "Normal_0.mat", {"x": hum(48000, 2000, 9000)})
    savemat(tmp_path / "inner.mat", {"x": hum(12000, 2000)})
    savemat(tmp_path / "outer.mat", {"x": hum(12000, 2000)})
    (tmp_path / "earlier.html").write_text("A page is no data.")
    return tmp_path


def test_a_faster_record_is_filtered_down_to_the_others_rate(rig):
    table = read_table(rig, sample_rate={"*": 12000, "normal*": 48000})
    windows = Windows.from_table(table, length=1200)
    assert (len(windows), windows.sample_rate) == (3, 12000)
    np.testing.assert_allclose(windows.values[0, 0, 20:-20], hum(12000, 2000)[20:-20], atol=1e-3)
    assert (windows.values[1, 0] == hum(12000, 2000)).all()
    alone = read_table(rig / "Normal_0.mat", sample_rate=48000, resample="12kHz")
    assert (alone["x"] == windows.values[0, 0]).all()


@pytest.mark.parametrize(
    ("rate", "status", "message"),
    [
        ("12000", 0, "'Normal_0' is far from the others' length"),
        ("12kHz,Normal_0=48000", 0, "Brought 'Normal_0' down to 12000 Hz"),
        ("12000,Norml=48000", 2, "names 'Norml'"),
        ("Normal_0=48000", 2, "rate of 'inner', 'outer' is not known"),
        ("12000,48000", 2, "Give hertz"),
    ],
)
def test_rates_are_stated_or_doubted(run, rig, rate, status, message):
    done = run("describe", rig, "--sample-rate", rate)
    assert done.status == status and message in done.err


@pytest.mark.parametrize("rate", [None, 12000])
def test_records_of_doubtful_rates_are_not_cut(rig, rate):
    with pytest.raises(IfonlyError, match="HZ,Normal_0=HZ"):
        Windows.from_table(read_table(rig, sample_rate=rate), length=1200)
    confirmed = read_table(rig, sample_rate={"*": 12000, "Normal_0": 12000})
    assert len(Windows.from_table(confirmed, length=1200, stride=1200)) == 6


def test_a_model_of_signals_knows_its_rate_and_its_healthy_record(run, rig):
    model, rates = rig / "model.ifonly", "--sample-rate=12000,Normal_0=48000"
    done = run("train", rig, rates, "--label=file", "--length=32", "--stride=32", "--out", model)
    assert done.status == 0 and load_model(model).card.healthy == "Normal_0"
    explain = ("explain", rig / "Normal_0.mat", "--model", model)
    assert "does not state its rate" in run(*explain).err
    assert "at 48000 Hz, but the model learnt at 12000 Hz" in run(*explain, rates).err
    done = run(
        "fleet",
        rig,
        rates,
        "--model",
        model,
        "--stride=400",
        "--budget=1",
        "--study",
        rig / "s.db",
    )
    assert (
        done.status == 0
        and "Hz and the reference" not in done.out
        and "down to 12000 Hz" in done.err
    )


@pytest.mark.parametrize("options", [{}, {"do_compression": True}, {"format": "4"}], ids=str)
def test_a_damaged_matlab_file_is_read_or_refused(tmp_path, options):
    path, x = tmp_path / "a.mat", np.arange(6, dtype="i2").reshape(3, 2)
    others = {} if "format" in options else {"rig": {"fs": 8.0, "by": "me"}}
    savemat(path, {"x": x, **others}, **options)
    assert (read_table(path)[["x_1", "x_2"]] == x).all(axis=None)
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 1 if len(whole) < 100 else 4):  # Tags start every 4 bytes.
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x5A]) + whole[place + 1 :])
        try:
            read_table(path)
        except IfonlyError:
            refused += 1
    assert refused > 10


def test_bytes_that_crash_scipy_are_refused_in_one_line(tmp_path, capfd):
    savemat(tmp_path / "good.mat", {"x": TONE})
    content = bytearray((tmp_path / "good.mat").read_bytes())
    content[176] ^= 0x5A  # the type of the numbers
    (tmp_path / "bad.mat").write_bytes(content)
    with pytest.raises(IfonlyError, match=r"bad\.mat: it is damaged"):
        read_table(tmp_path / "bad.mat")
    assert capfd.readouterr().err == ""
    assert (read_table(tmp_path / "good.mat").x == TONE).all()
