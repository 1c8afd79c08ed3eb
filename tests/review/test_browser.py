"""The review as an expert does it, in the Chromium and the Firefox on PATH."""

import sqlite3
import threading
from contextlib import closing

import pandas as pd
import pytest
from fleet import plant
from fleet.test_groups import machines
from review import tabs

import ifonly
from ifonly.data.simulated_plant import Fault, reactor
from ifonly.review.answers import Note
from ifonly.review.session import ReviewSession

SMALLEST_TEXT = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  let smallest = [Infinity];
  while (texts.nextNode()) {
    const {data, parentElement: one} = texts.currentNode;
    if (!data.trim() || !one.checkVisibility() || one.matches("title, style")) continue;
    const {a = 1, b = 0} = one.getScreenCTM?.() ?? {};
    const size = parseFloat(getComputedStyle(one).fontSize) * Math.hypot(a, b);
    if (size < smallest[0]) smallest = [size, data];
  }
  return smallest;
}"""
OVERFLOWING = """() => [...document.querySelectorAll("html, #main, header, footer, dialog[open]")]
  .filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.tagName)"""


@pytest.fixture(scope="module", params=[tabs.chromium, tabs.firefox], ids=lambda one: one.__name__)
def new_tab(request):
    with request.param() as new_tab:
        yield new_tab


@pytest.fixture
def visit(new_tab):
    """Serve a study and open it. No script may fail, or ask for anything beyond its own server."""
    tab, apps = new_tab(), []

    def visit(study, model=None, address="cases", width=1366):
        apps.append(ifonly.serve_review(study, model))
        tab.app = apps[-1]
        tab.resize(width, 800)
        tab.load(f"{tab.app.url}#{address}")
        return tab.settle()

    yield visit
    faults = tab.run("() => window.faults")
    tab.close()
    for app in apps:
        app.close()
    assert faults == []


def answers(path):
    """In the order of the queue."""
    table = ifonly.Study.open(path).table().sort_values("doubt", ascending=False, kind="stable")
    return table["answer"].tolist()


def open_case(tab):
    return int(tab.run("() => location.hash.slice(1)"))


def note_from_elsewhere(path, case):
    session = ReviewSession(path)
    session.give(case, session.store.case(case)["revision"], Note("from the night shift"))


def fits_the_screen(tab):
    size, text = tab.run(SMALLEST_TEXT)
    assert size >= 10, text
    assert tab.run(OVERFLOWING) == []


def test_the_whole_flow_from_the_keyboard(visit, path, made):
    tab = visit(path, made.explainer)
    names = tab.texts("#cases b")
    tab.press("j", "j", "k")
    assert tab.text("#name") == names[1]
    tab.press("k", "a", "w", "Enter")
    assert answers(path)[:3] == ["agreed", "wrong", "open"]
    assert tab.text("#tally") == f"2 of {len(names)} reviewed"
    tab.press("u", "u")
    assert tab.text("#name") == names[0] and set(answers(path)) == {"open"}

    suggested = tab.text("#sentence")
    assert tab.text("#remark") == "This edit clears the alarm."
    tab.press("]")
    assert tab.text("#sentence") != suggested
    tab.press("[", "e", "Shift+ArrowUp")
    assert tab.text("#amplitude-value") == "×1.1"
    tab.shows("#trial", "The model says")
    tab.press("Escape")
    assert tab.texts(".line.mine") == []

    channel = tab.texts("#sentence b")[0]
    tab.press("i", "Enter")
    assert f"{channel} cannot be changed" in tab.text("#constraints")
    assert channel not in tab.text("#sentence")
    tabs.eventually(lambda: tab.texts("#outdated"), [].__eq__)
    tab.choose("#filters [name=channel]", channel)
    tab.shows("#cases", "No case matches")
    tab.click("#constraints button")
    assert tab.text("#sentence") == suggested and names[0] in tab.texts("#cases b")

    tab.choose("#filters [name=channel]", "")
    tab.press("/")
    tab.type(" Machine 3 ")
    tab.press("Enter")
    assert tab.text("#name").startswith("machine 3,")


def test_dragging_a_stretch_down_turns_the_verdict(visit, path, made):
    tab = visit(path, made.explainer, 1)
    box = tab.box(".chart[aria-label^=heat] svg")
    left, right, top = int(box["x"] + 70), int(box["right"] - 20), int(box["y"] + 12)
    tab.drag((left, top), (right, top))
    tab.drag((right, top), (right, top + 100))
    tab.shows("#trial", "(?s)says healthy.*lausible")


def test_a_refused_undo_is_still_the_next_one(visit, path):
    tab = visit(path)
    tab.press("a")
    second = open_case(tab)
    tab.press("a")
    note_from_elsewhere(path, second)
    tab.press("u")
    assert "answered elsewhere" in tab.text("#toast") and "night shift" in tab.text("#answers")
    tab.press("u")
    assert answers(path)[:2] == ["agreed", "open"] and "night shift" in tab.text("#answers")


def test_undo_brings_a_removed_constraint_back_and_nothing_else(visit, path):
    tab = visit(path)
    tab.press("a", "i", "Enter")
    constraint = tab.text("#constraints li")
    tab.click("#constraints button")
    assert tab.text("#constraints li") == ""
    tab.press("u")
    assert tab.text("#constraints li") == constraint
    tab.press("u")
    assert tab.text("#constraints li") == "" and answers(path)[0] == "agreed"


@pytest.mark.parametrize(("key", "place"), [("n", "#answers span"), ("g", "#group-name")])
def test_text_begun_while_a_case_loads_runs_no_shortcut(visit, path, monkeypatch, key, place):
    tab, typed = visit(path), threading.Event()
    name, explain = tab.texts("#cases b")[1], ifonly.review.views.explanation
    monkeypatch.setattr(
        ifonly.review.views, "explanation", lambda *a: typed.wait(60) and explain(*a)
    )
    tab.type(f"j{key}was a")
    typed.set()
    tab.settle().type(" leak")
    tab.press("Enter")
    assert tab.text("#name") == name and tab.text(place) == "was a leak"
    assert set(answers(path)) == {"open"}


def test_a_note_starts_empty_and_survives_a_refusal(visit, path):
    tab = visit(path)
    tab.type("nold")
    tab.press("Escape", "j", "n")
    assert tab.text("#note-title") == f"Note on {tab.text('#name')}"
    tab.press(" ", "Enter")
    tab.shows("#note-dialog .error", "^The note is empty")
    note_from_elsewhere(path, open_case(tab))
    tab.press("x", "Enter")
    tab.shows("#note-dialog .error", "answered elsewhere")
    tab.press("Enter")
    assert tab.texts("#answers span") == ["from the night shift", "x"]


def test_one_gesture_gives_one_answer_and_the_last_verdict_counts(visit, path):
    tab = visit(path)
    first = open_case(tab)
    tab.click("#agree")
    tab.press(" ", "Enter")
    assert answers(path).count("agreed") == 1
    tab.click("#agree", times=2)
    assert answers(path).count("agreed") == 2
    tab.go(first).press("w", "Enter")
    tab.go(first)
    assert tab.texts("#answers .badge") == ["Replaced", "This counts"]
    assert tab.text("#answers .replaced span") == "Agreed" and "Marked wrong" in tab.text("#badges")


def test_slips_get_plain_words(visit, path):
    tab = visit(path, address=9999)
    assert "no case 9999" in tab.text("#empty") and tab.texts("#cases b")
    assert "no machine 9999" in tab.go("machine/9999").text("#machine-error")
    assert "no page #what?" in tab.go("what?").text("#toast") and tab.texts("#machine-list b")
    tab.go(1).press("i")
    tab.click("[name=rule][value=max_change]")
    tab.choose("[name=limit]", "0")
    tab.press("Enter")
    tab.shows("#impossible-dialog .error", "^The limit must be a number above 0")


def test_pending_cases_are_not_called_reviewed(visit, path):
    with closing(sqlite3.connect(path)) as db, db:
        pending = db.execute("UPDATE cases SET status = 'pending' WHERE id > 2").rowcount
    tab = visit(path)
    tab.press("a", "a")
    assert tab.text("#empty h1") == f"{pending} cases are pending"
    assert tab.text("#tally") == f"2 of {pending + 2} reviewed, {pending} pending"


def test_a_model_that_fails_after_a_save_is_told_beside_what_was_stored(visit, path, made):
    model, broken = plant.model_of(), []
    explainer = plant.explainer_of(made.windows, lambda x: 1 / 0 if broken else model(x))
    tab = visit(path, explainer)
    broken.append(True)
    tab.press("i", "Enter")
    tab.shows("#toast", "^Constraint saved.*is stored.*ZeroDivisionError")
    assert "Impossible" in tab.text("#answers") and "ZeroDivisionError" in tab.text("#trouble")
    assert tab.texts("dialog") == []


def test_a_server_that_stops_after_a_save_is_told_beside_what_was_stored(visit, path):
    tab = visit(path)
    app, give = tab.app, tab.app.session.give

    def give_and_stop(*arguments):
        threading.Thread(target=app.close).start()
        tabs.eventually(lambda: app._server.servers[0].is_serving(), False.__eq__)
        return give(*arguments)

    app.session.give = give_and_stop
    tab.press("a")
    tab.shows("#toast", "^Agreed.*is stored.*does not answer")
    assert answers(path)[0] == "agreed" and tab.text("#answers span") == "Agreed"
    tab.press("n", "x", "Enter")
    tab.shows("#note-dialog .error", "not confirmed")
    tab.shows("#offline", "Not updated since")


def test_the_board_follows_a_watch_and_leads_to_the_explanation(visit, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    marks = {"calm": ".", "hot": "#", "mute": "."}
    days = {name: plant.hot_days(["." * 12, mark * 12], name) for name, mark in marks.items()}
    watch = ifonly.Watch(plant.hot_explainer(), folder, path=tmp_path / "own.db", target="healthy")
    pd.concat(own[0] for own in days.values()).to_csv(folder / "1.csv", index=False)
    watch.check()
    tab = visit(tmp_path / "own.db", address="")
    assert tab.texts("#machine-list .state") == ["normal"] * 3
    pd.concat([days["calm"][1], days["hot"][1]]).to_csv(folder / "2.csv", index=False)
    watch.check()
    tab.shows("#headline", "1 with a new alarm, 1 without usable data, 1 normal")
    assert tab.texts("#machine-list b") == ["machine hot", "machine mute", "machine calm"]
    assert tab.texts("#machine-list .state")[1] == "no usable data since cycle 12"
    tab.type("aw")  # no case is in sight
    tab.click("#machine-list a")
    tab.shows("#machine-course .episode.current")
    tab.click("#machine-case")
    assert tab.text("#name").startswith("machine hot") and "heat" in tab.text("#sentence")
    assert answers(tmp_path / "own.db") == ["open"]


def test_later_cases_arrive_with_their_groups_name_and_notes_or_as_new(visit, tmp_path):
    windows = ifonly.Windows.from_table(machines([0, 1] * 4), unit="machine", time="day", length=12)
    model = ifonly.Model(lambda x: x[:, 0, -6:].mean(1) - 3, classes=["healthy", "worn"])
    explainer = ifonly.Explainer(model, windows)
    study = ifonly.explain_fleet(explainer, machines([0, 1] * 4), path=tmp_path / "o.db", budget=1)
    tab = visit(study, address=study.table().set_index("unit")["case"][1])
    tab.shows("#group")
    for keys in ("gslip", "u", "gfan wear", "nNew blades"):
        tab.type(keys)
        tab.press("Enter")
        assert ("slip" in tab.text("#group-name")) == (keys == "gslip")
    cases = study.add(machines([1, 2], first=20)).table().set_index("unit")["case"]
    tab.go(cases[20]).shows("#group-name", "^fan wear$")
    assert "New blades" in tab.text("#group-notes") and tab.texts("#group-new") == []
    tab.go(cases[21]).shows("#group-new")
    tab.go("groups").click("#group-list .review")
    tab.shows("#name")
    tab.type("gfan rub")
    tab.press("Enter")
    assert tab.texts("#cases .named") == ["fan rub"] * 5 and len(tab.texts("#cases b")) == 5


@pytest.fixture(scope="module")
def detected(tmp_path_factory):
    plant = reactor()
    normal = ifonly.Windows.from_table(plant.run(1500), time="time", length=30)
    explainer = ifonly.Explainer(ifonly.train(normal, normal=True), normal)
    cause = plant.channels[1]
    table = plant.run(110, [Fault(cause, "step", 70, 12 * plant.spreads[cause])], 1)
    path = tmp_path_factory.mktemp("detector") / "study.db"
    return ifonly.explain_fleet(explainer, table, path=path, budget=50, pick="strongest"), cause


def test_a_detectors_case_leads_with_its_cause(visit, detected):
    study, cause = detected
    tab = visit(study, address="", width=390)
    assert tab.text("#machine-list p").startswith(cause)
    tab.click("#machine-list a")
    tab.shows("#machine-course", "score.*threshold")
    tab.click("#machine-case")
    assert tab.texts("#case .sentence")[0].startswith(cause)
    assert tab.texts(".chart h3")[0].startswith(cause) and tab.texts(".line.restored")
    tab.click("#diagnosis summary")
    tab.shows("#diagnosis figure")
    fits_the_screen(tab)


def test_a_phone_shows_every_part_and_names_stay_text(visit, tmp_path):
    markup = "<img src=x>"
    table = plant.readings().rename(columns={"heat": markup})
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(table["cycle"], "h")
    windows = plant.cut(table.assign(machine=markup + table["machine"].astype(str), cycle=days))
    explainer = plant.explainer_of(windows)
    tab = visit(plant.explain(explainer, windows[:106], tmp_path / "o.db"), explainer, "", 390)
    for link in ("#machine-list a", "#tabs [href='#cases']", "#toggle-queue", "#cases a", "#note"):
        fits_the_screen(tab)
        tab.click(link)
    tab.type(markup)
    fits_the_screen(tab)
    tab.press("Enter", "g")
    tab.type(markup)
    tab.press("Enter")
    assert tab.text("#answers span") == tab.text("#group-name") == markup
    tab.box("#examples")
    tab.shows("#examples", f"It most resembles machine {markup}")
    tab.click("#timeline summary")
    tab.shows("#timeline figure")
    fits_the_screen(tab)
    fits_the_screen(tab.go("groups"))
    assert tab.run("() => document.images.length") == 0
