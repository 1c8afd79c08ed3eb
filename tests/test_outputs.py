import shlex
import shutil
from pathlib import Path

import pytest

from ifonly import IfonlyError
from ifonly.cli.main import main
from ifonly.storage.kinds import check_kind
from ifonly.text import command_line

SAMPLES = Path(__file__).parent / "samples"
KINDS = {
    "model-forest-1.ifonly": "ifonly-model",
    "forecaster-1.safetensors": "ifonly.forecaster",
    "clusters-1.safetensors": "ifonly-clusters",
    "study-2.db": "study",
    "explanation-1.json": "json",
}


@pytest.mark.parametrize("name", KINDS)
def test_a_file_gives_way_only_to_its_own_kind(name):
    check_kind(SAMPLES / name, KINDS[name])
    for kind in {*KINDS.values(), "page", "table", "constraints"} - {KINDS[name]}:
        with pytest.raises(IfonlyError, match="would be lost"):
            check_kind(SAMPLES / name, kind)


@pytest.mark.parametrize(
    "command",
    [
        "train log.csv --out notes.csv",
        "train log.csv --out study.db",
        "forecast log.csv --save notes.csv",
        "forecast log.csv --save model.ifonly",
        "fleet log.csv --model other.onnx --study notes.csv",
        "review study.db --export-constraints notes.csv",
        "review study.db --export-constraints pyproject.toml",
    ],
)
def test_no_command_replaces_a_file_of_another_kind(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    Path("notes.csv").write_text("a,b\n1,2\n")
    Path("pyproject.toml").write_text("[project]\nname = 'mine'\n")
    shutil.copy(SAMPLES / "study-2.db", "study.db")
    shutil.copy(SAMPLES / "model-forest-1.ifonly", "model.ifonly")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(command.split()) == 2
    assert "would be lost" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_printed_commands_run_in_the_platforms_shell(monkeypatch):
    words = ["ifonly", "my data.csv", "R&D", "CO(GT)", '"a,b",c', "$x"]
    monkeypatch.setattr("sys.platform", "linux")
    assert shlex.split(command_line(words)) == words
    monkeypatch.setattr("sys.platform", "win32")
    assert command_line([*words, "C:\\logs\\a.csv", "C:\\my logs\\"]) == (
        r'ifonly "my data.csv" "R&D" "CO(GT)" """a,b"",c" "$x" C:\logs\a.csv "C:\my logs\\"'
    )


def test_notes_on_reading_come_before_the_refusal_that_they_explain(tmp_path, capsys):
    rows = [f"{t},{-9999 if t % 5 else 20 + t / 7}\n" for t in range(60)]
    (tmp_path / "log.csv").write_text("time,x\n" + "".join(rows))
    assert main(["train", str(tmp_path / "log.csv"), "--length=10", "--fails-within=5"]) == 2
    first, last = capsys.readouterr().err.splitlines()
    assert first.startswith("Read -9999 as missing") and last.startswith("ifonly: ")
