"""Runs the manual's examples: each page's blocks in order, in an empty folder.

`python` blocks share a namespace, `sh` blocks run their `ifonly` lines, and a block whose first
line is `# name.ext` is saved under that name. The public data sets are at `data/`.
"""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"--[a-z][a-z-]*")
FILE_NAME = re.compile(r"# ([\w-]+\.\w+)\n")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_examples_run(page, tmp_path, monkeypatch, request, run):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    namespace = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if "data/" in code and not Path("data").exists():
            Path("data").symlink_to(request.getfixturevalue("public_data"))
        try:
            if name := FILE_NAME.match(code):
                Path(name[1]).write_text(code, "utf-8")
            elif language == "python":
                exec(compile(code, page.name, "exec"), namespace)
            else:
                for line in code.replace("\\\n", " ").splitlines():
                    if line.startswith("ifonly "):
                        done = run(*shlex.split(line, comments=True)[1:])
                        if "'torch' extra" in done.err:
                            pytest.skip("the rest of this page needs torch")
                        assert done.status == 0, f"{line}\n{done.err}"
        except (ImportError, ValueError) as error:
            if "'torch' extra" in str(error) or getattr(error, "name", "") == "torch":
                pytest.skip("the rest of this page needs torch")
            raise


def test_commands_and_options_exist(run, monkeypatch):
    """This also covers what cannot be run here: servers, endless watches and prose."""
    monkeypatch.setenv("COLUMNS", "300")
    guides = [page for page in PAGES if page.stem != "benchmarks"]
    text = "".join(page.read_text("utf-8") for page in guides).replace("\\\n", " ")
    shown = re.findall(r"(?:\n|`|run: )ifonly ([a-z]+)([^`\n]*)", text)
    known = {name: set(OPTION.findall(run(name, "--help").out)) for name in dict(shown)}
    wrong = [(name, set(OPTION.findall(rest)) - known[name]) for name, rest in shown]
    assert [pair for pair in wrong if pair[1]] == []
    assert set(re.findall(r"`(--[a-z-]+)", text)) <= set().union(*known.values())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_architecture_names_files_that_exist():
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    named = re.findall(r"`([\w/]+(?:\.py|\.js|/))`", text)
    folders = [ROOT / "src" / "ifonly", ROOT / "tests", ROOT / "benchmarks"]
    paths = [*folders, *(path for folder in folders for path in folder.rglob("*"))]
    assert named
    assert [name for name in named if not any(path.match(name) for path in paths)] == []


def test_the_reference_matches_the_docstrings():
    pytest.importorskip("torch")
    built = runpy.run_path(str(ROOT / "docs" / "build_reference.py"))["reference"]()
    stored = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert built == stored, "run: python docs/build_reference.py"


def test_the_reference_has_every_kind_of_result():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    results = re.findall(r"^class (\w+)\(.*Result\):", source, re.MULTILINE)
    assert "Forecast" in results
    listed = anchors(ROOT / "docs" / "reference.md")
    assert [name for name in results if name.lower() not in listed] == []
