import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cyclopts import App

from ifonly import IfonlyError, Windows, load_model
from ifonly.cli.subject import SubjectOptions
from ifonly.data.simulated_machines import pump_fleet, vibration_records
from ifonly.data.simulated_plant import reactor

PUMPS = Path(__file__).parents[1] / "samples" / "model-forest-1.ifonly"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    table = pump_fleet(6, regimes=2)
    table.to_csv("pumps.csv", index=False)
    return table


def opened(*arguments):
    app = App(result_action="return_value")

    @app.default
    def command(data: Path, *, options: SubjectOptions):
        model = options.load()
        return SimpleNamespace(model=model, windows=options.windows(model, data))

    return app([str(argument) for argument in arguments], exit_on_error=False)


def test_train_reports_beside_the_baseline_and_drops_a_leak(run, table):
    table.assign(hours=table["day"] * 24).to_csv("hours.csv", index=False)
    options = "--unit pump --time day --stride 4 --fails-within 30 --settings speed"
    done = run("train", "hours.csv", *options.split())
    card = load_model("model.ifonly").card
    assert "2 operating regimes" in done.out and "'hours', which counts time" in done.out
    assert f"{card.scores['accuracy'].baseline:.1%}" in done.out
    assert (card.channels, card.length) == (tuple(table.columns[2:]), 30)


def test_labelled_records_are_learnt_whole(run):
    vibration_records(40, length=100).to_csv("gears.csv", index=False)
    options = "--unit record --time time --label condition --healthy faulty --json"
    card = json.loads(run("train", "gears.csv", *options.split()).out)
    assert (card["length"], card["healthy"]) == (100, "faulty")
    assert card["channels"] == ["radial", "axial", "tangential"]
    assert card["scores"]["accuracy"]["model"] == 1


def test_an_archive_trains_and_opens_with_its_model(run):
    records = Windows.from_table(vibration_records(24, 64), length=64, label="condition")
    np.savez("gears.npz", X=records.values.swapaxes(1, 2), y=records.labels.astype(str))
    assert run("train", "gears.npz", "--layout", "channels_last", "--channels", "r,a,t").status == 0
    subject = opened("gears.npz", "--model", "model.ifonly", "--layout", "channels_last")
    assert subject.windows.channels == ("r", "a", "t")
    assert subject.model.layout == "channels_first"
    assert (subject.model.wrapped.predict(subject.windows) == records.labels).all()


def test_the_card_says_what_it_was_trained_on(run, tmp_path):
    reactor().run(2000).to_csv(data := tmp_path / "plant.csv", index=False)
    done = run("train", data, "--normal", "--out", tmp_path / "plant.ifonly", "--json")
    origin = json.loads(done.out)["provenance"]
    assert (origin["data"], origin["model"]) == ("plant.csv", "plant.ifonly")
    assert origin["options"]["normal"] and origin["version"] and origin["date"]


def test_turbofans_need_no_word_of_regimes(run, public_data):
    data = public_data / "cmapss" / "train_FD002.txt"
    card = json.loads(run("train", data, "--fails-within", 30, "--stride", 15, "--json").out)
    assert (card["regimes"], card["unit"], card["time"]) == (6, "engine", "cycle")
    assert card["scores"]["balanced_accuracy"]["model"] > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--unit pump", "give --normal"),
        ("--fails-within 30 --label speed", "Give one"),
        ("--fails-within 30 --unit pump --out pumps.csv", "overwrite"),
    ],
)
def test_train_refuses(run, options, message):
    done = run("train", "pumps.csv", *options.split())
    assert done.status == 2 and message in done.err
    assert not Path("model.ifonly").exists()


def test_a_trained_model_brings_all_that_it_needs(table):
    table[table.columns[::-1]].assign(extra=1.5).to_csv("reversed.csv", index=False)
    subject = opened("reversed.csv", "--model", PUMPS, "--classes", "fine,worn")
    expected = Windows.from_table(table, length=12)
    np.testing.assert_allclose(subject.windows.values, expected.values)
    assert (subject.windows.unit_name, subject.windows.time_name) == ("pump", "day")
    assert (subject.windows.settings, subject.model.healthy) == (("speed",), "fine")


def test_one_machines_export_needs_no_unit_column(table):
    table[table["pump"] == 2].drop(columns="pump").to_csv("one.csv", index=False)
    assert opened("one.csv", "--model", PUMPS).windows.unit_ids is None
    assert opened("one.csv", "--model", PUMPS, "--resample", 1).windows.unit_ids is None


@pytest.mark.parametrize("option", ["--length=30", "--model-layout=channels_last"])
def test_options_that_contradict_a_trained_model_are_refused(option):
    with pytest.raises(IfonlyError, match=f"Leave out {option.split('=')[0]}"):
        opened("pumps.csv", "--model", PUMPS, option)


def test_any_other_model_is_described_by_options():
    options = "--unit pump --time day --length 10 --settings speed --classes a,b"
    more = "--model numpy:mean --model-layout channels_last --model-output logits"
    subject = opened("pumps.csv", *options.split(), *more.split())
    assert subject.model.wrapped is np.mean and subject.windows.values.shape[1:] == (7, 10)
    model = subject.model
    assert (model.layout, model.classes) == ("channels_last", ["a", "b"])
    assert subject.windows.settings == ("speed",)
    model(subject.windows[0])
    assert model.output == "logits"


@pytest.mark.parametrize(
    ("shape", "length", "expected"),
    [
        ([10, 7], 10, "channels_last"),
        ([10, 7], None, "channels_last"),
        ([7, "time"], None, "Say how many rows"),
        ([7, "time"], 10, "channels_first"),
        ([7, 7], 7, "Give --model-layout"),
        (["a", "b"], 10, "Give --model-layout"),
        ([70], 10, "Give --model-layout"),
        ([70], 12, "Set --channels and --length"),
    ],
)
def test_an_axis_order_is_declared_or_asked_for(shape, length, expected):
    onnx = pytest.importorskip("onnx")
    make = onnx.helper
    x, y = (make.make_tensor_value_info(name, 1, [None, *shape]) for name in "xy")
    graph = make.make_graph([make.make_node("Identity", ["x"], ["y"])], "net", [x], [y])
    opsets = [make.make_opsetid("", 13)]
    onnx.save(make.make_model(graph, opset_imports=opsets, ir_version=8), "net.onnx")
    try:
        answer = opened(
            "pumps.csv", "--model=net.onnx", *[f"--length={length}"] * bool(length)
        ).model.layout
    except IfonlyError as error:
        answer = str(error)
    assert answer == expected or (" " in expected and expected in answer)


def test_a_function_needs_its_axis_order_for_several_channels():
    arguments = ("pumps.csv", "--model=numpy:mean", "--length=10")
    assert opened(*arguments, "--channels=speed").model.layout == "channels_first"
    with pytest.raises(IfonlyError, match=r"channels_last for \(n, 10, 7\)"):
        opened(*arguments)


def test_a_regressors_numbers_are_not_taken_for_logits(run):
    Path("speed.py").write_text("def last(x):\n    return x[:, 0, -1] + 0.123\n")
    done = run(
        "explain", "pumps.csv", "--model=speed.py:last", "--channels=speed", "--length=9", "--id=2"
    )
    assert done.status == 2 and "quantities or logits" in done.err


def test_the_default_window_fits_between_gaps(run, table):
    table[table["day"] % 25 != 0].to_csv("gappy.csv", index=False)
    options = "--unit pump --time day --stride 4 --fails-within 30 --json"
    assert json.loads(run("train", "gappy.csv", *options.split()).out)["length"] == 8
