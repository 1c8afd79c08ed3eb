"""What holds for every page: those of the demo, and those of each command on awkward data."""

import datetime
import html
import io
import json
import re
import warnings
from contextlib import chdir, redirect_stdout
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from review import tabs

import ifonly
from ifonly.cli.main import main

HEAT, LOAD = "軸受の温度", "нагрузка_главного_привода_печи"
MODEL = "--model model.ifonly --budget 200"
ALARM = "plant.csv --model model.ifonly --id 炉1 --reference calm.csv"
SALES = f"plant.csv --target {HEAT} --control {LOAD} --horizon 4"
COMMANDS = {
    "explain": f"explain plant.csv {MODEL} --id 炉1",
    "diagnose": f"diagnose {ALARM}",
    "what-if": f"diagnose {ALARM} --do {LOAD}=0.5",
    "links": "diagnose calm.csv --model model.ifonly --links",
    "compare": f"compare plant.csv {MODEL} --methods comte,segment --cases 2 --repeats 0",
    "timeline": f"timeline plant.csv {MODEL} --id 炉1 --clusters 3",
    "fleet": f"fleet plant.csv {MODEL} --jobs 1",
    "audit": f"audit plant.csv --target {HEAT} --lags 2 --folds 2",
    "classifier": "audit plant.csv --model model.ifonly",
    "log": f"audit log.csv --target {HEAT} --predicted guess",
    "forecaster": f"audit plant.csv --target {HEAT} --model last.py:last --horizon 3",
    "plan": f"forecast {SALES} --maximize profit --price 4 --unit-cost 1 --most-steps 2",
}
SCREENS = 320, 390, 780, 1280
A4 = 703  # pixels, within the margins

FAULTS = """(width) => {
  document.querySelectorAll("details").forEach((one) => (one.open = true));
  const faults = [], root = document.documentElement, box = (one) => one.getBoundingClientRect();
  const shown = (selector, within = document) =>
    [...within.querySelectorAll(selector)].filter((one) => box(one).width > 0);
  if (root.scrollWidth > root.clientWidth) faults.push("the page overflows");
  for (const frame of shown(".scroll, .drawing"))
    if (width >= 390 && frame.scrollWidth > frame.clientWidth + 1)
      faults.push(`out of sight: ${frame.textContent.trim().slice(0, 60)}`);
  for (const one of shown("body *:not(svg *)"))
    if (parseFloat(getComputedStyle(one).fontSize) < 10) faults.push(`small: ${one.tagName}`);
  for (const figure of shown("figure")) {
    const drawings = shown("svg", figure), edge = box(drawings[0]);
    if (drawings.length !== 1) faults.push("a chart shows twice");
    const scale = edge.width / drawings[0].viewBox.baseVal.width, seen = [];
    for (const text of shown("text", drawings[0])) {
      const at = box(text), words = text.textContent, slack = 0.35 * Math.min(at.width, at.height);
      if (parseFloat(getComputedStyle(text).fontSize) * scale < 10) faults.push(`small: ${words}`);
      const beyond = Math.max(edge.left - at.left, at.right - edge.right,
                              edge.top - at.top, at.bottom - edge.bottom);
      if (width >= 390 && beyond > slack) faults.push(`cut off: ${words}`);
      for (const [other, said] of seen)
        if (!/^\\d$/.test(words)  // the numbered dots of a front may lie on each other
            && Math.min(at.right, other.right) - Math.max(at.left, other.left) > slack
            && Math.min(at.bottom, other.bottom) - Math.max(at.top, other.top) > slack)
          faults.push(`${words} covers ${said}`);
      seen.push([at, words]);
    }
  }
  return faults;
}"""


def printed(command):
    with redirect_stdout(io.StringIO()) as out:
        assert main([*command.split(), "--json"]) in (0, 1), command
    return json.loads(out.getvalue())


def write_plant():
    """Weekly readings in millions, under long names in other scripts."""
    rng, week = np.random.default_rng(0), np.tile(np.arange(90), 6)
    load = rng.integers(2, size=len(week)) * 0.2
    table = pd.DataFrame({"machine": np.repeat([f"炉{n}" for n in range(1, 7)], 90)})
    table["week"] = pd.Timestamp("2022-01-03") + pd.to_timedelta(7 * week, "D")
    table[LOAD] = load
    heat = 1.5e6 + 2e5 * load + rng.normal(0, 1e4, len(week))
    table[HEAT] = (heat + 2e4 * (week - 65).clip(0)).round()
    table.to_csv("plant.csv", index=False)
    table[week < 60].to_csv("calm.csv", index=False)
    table.assign(guess=heat.round() + 9e3).to_csv("log.csv", index=False)
    Path("last.py").write_text("def last(past, horizon):\n    return [past[-1]] * horizon\n")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The folder of all pages, and each command's JSON."""
    folder = tmp_path_factory.mktemp("pages")
    with chdir(folder), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # such as a missing glyph, or a failed layout
        write_plant()
        printed("train plant.csv --fails-within 15 --length 8")
        records = {
            name: printed(f"{command} --out {name}.html")
            for name, command in COMMANDS.items()
            if name != "plan" or find_spec("torch")
        }
        records["describe"] = printed("describe plant.csv")
        ifonly.describe("plant.csv").to_html("describe.html")
        records["demo"] = printed("demo --out demo")
    return folder, records


def words_of(page):
    text = re.sub(r"(?s)<style.*?</style>|<footer.*?</footer>", "", page.read_text("utf-8"))
    return html.unescape(re.sub(r"<[^>]*>", " ", text))


def test_the_index_leads_to_a_page_for_each_question(made):
    folder, examples = made[0] / "demo", made[1]["demo"]["examples"]
    index = (folder / "index.html").read_text("utf-8")
    pages = re.findall(r'<a href="(.+?)"', index)
    assert len(pages) >= 5 and pages == [example["page"] for example in examples if example["page"]]
    for page in pages:
        text = (folder / page).read_text("utf-8")
        assert "<svg" in text and not re.search(r'<script|(src|href)="http', text)
        assert "Data: simulated" in text and "Made by ifonly" in index
    # The simulated burst is on the radial axis.
    assert re.search(r"Had radial .* would have said healthy", html.unescape(index))


def test_each_page_and_json_says_what_it_is_about(made):
    folder, records = made
    for name, record in records.items():
        source = record["provenance"]
        assert source["version"] == version("ifonly"), name
        assert (datetime.date.today() - datetime.date.fromisoformat(source["date"])).days in (0, 1)
        if name in COMMANDS:
            words = COMMANDS[name].split()
            assert source["data"] == words[1] and source["model"] and source["options"], name
            if "model.ifonly" in words:
                assert source["model"] == "model.ifonly", name
            page = (folder / f"{name}.html").read_text("utf-8")
            masthead = html.unescape(re.search(r"(?s)<header.*</header>", page)[0])
            assert all(source[key][:40] in masthead for key in ("data", "model", "date")), name
            assert ("--id" in words) <= ("炉1" in page and "炉1" in str(record)), name


def test_numbers_are_in_full_and_weeks_are_weeks(made):
    odd = r"(?<![\d.])\d{5,}|\de\+?\d+\b|mathdefault|\bnan\b|\d steps?\b|\bsteps (?:ahead|before)"
    found = {
        page.name: set(re.findall(rf".{{0,25}}(?:{odd}).{{0,15}}", words_of(page)))
        for page in made[0].rglob("*.html")
    }
    assert not {name: phrases for name, phrases in found.items() if phrases}


@pytest.mark.parametrize("browser", [tabs.chromium, tabs.firefox], ids=lambda one: one.__name__)
def test_every_word_can_be_read_at_any_width_and_on_paper(made, browser):
    faults = {}
    with browser() as new_tab:
        tab = new_tab()
        for page in sorted(made[0].rglob("*.html")):
            tab.load(page.as_uri())
            name = str(page.relative_to(made[0]))
            tab.resize(1280, 720)
            if tab.run("() => document.querySelector('h1').getBoundingClientRect().bottom") > 360:
                faults[name] = ["the answer is not at the top"]
            for width in SCREENS:
                tab.resize(width, 800)
                faults[name, width] = tab.run(FAULTS, width)
            if browser is tabs.chromium:  # WebDriver cannot lay a page out for print
                tab.page.emulate_media(media="print")
                tab.resize(A4, 1000)
                faults[name, "A4"] = tab.run(FAULTS, A4)
                tab.page.emulate_media(media="screen")
    assert not "\n".join(f"{place}: {found}" for place, found in faults.items() if found)
