"""A watch on a folder, with a receiver of our own on loopback."""

import json
import logging
import os
import re
import signal
import sqlite3
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fleet import plant

import ifonly
from ifonly.data.simulated_plant import Fault, reactor
from ifonly.review.answers import Note
from ifonly.review.session import ReviewSession

pytest.importorskip("apprise")
CALM, HOT = "." * 12, "......######"


class Hook(HTTPServer):
    """Takes a webhook's messages, and fails the share `failing` of the time."""

    failing = 0.0

    def __init__(self):
        got, rng = [], np.random.default_rng(0)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(handler):
                body = handler.rfile.read(int(handler.headers["Content-Length"]))
                works = rng.random() >= self.failing
                got.extend([json.loads(body)] * works)
                handler.send_response(200 if works else 500)
                handler.end_headers()

            def log_message(*_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.got, self.url = got, f"json://ann:hunter2@127.0.0.1:{self.server_port}/s3cret"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def ids(self):
        return [re.search(r"Message (\S+)\.$", message["message"])[1] for message in self.got]


@pytest.fixture
def hooks(monkeypatch):
    monkeypatch.setattr("ifonly.fleet.messages._PAUSE", 0)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield (made := [Hook(), Hook()])
    for hook in made:
        hook.shutdown()
        hook.server_close()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path("exports")).mkdir()
    return folder


def days(*machines):
    """For each day, the rows of all machines."""
    each = [plant.hot_days(marks, number) for number, marks in enumerate(machines, 1)]
    return [pd.concat(day) for day in zip(*each, strict=True)]


def watch(folder, hooks, **options):
    urls = [hook.url for hook in hooks]
    return ifonly.Watch(plant.hot_explainer(), folder, notify=urls, budget=40, **options)


def test_each_lasting_alarm_gets_one_message_with_its_sentence(folder, hooks):
    watching = watch(folder, hooks[:1])
    flickers, blip = [CALM, HOT, "#..#..#..##.", CALM, HOT], [CALM, ".#.....#....", *[CALM] * 3]
    for day, rows in enumerate(days(flickers, blip)):
        rows.to_csv(folder / f"{day}.csv", index=False)
        assert len(watching.check().alerts) == (day in (1, 4))
        assert not watching.check().alerts
    first, second = hooks[0].got
    assert first["title"] == "machine 1: alarm (failing) since cycle 19"
    cases = watching.study.table().set_index(["unit", "first"])
    assert second["message"].startswith(cases["sentence"][1, 55]) and len(set(hooks[0].ids)) == 2


def test_a_receiver_that_is_down_gets_its_messages_later_and_holds_up_no_other(
    folder, hooks, caplog
):
    caplog.set_level(logging.DEBUG)
    days([CALM + HOT], [CALM + HOT], [CALM + HOT])[0].to_csv(folder / "1.csv", index=False)
    hooks[0].failing = 1
    check = watch(folder, hooks).check()
    assert (len(hooks[0].got), len(hooks[1].got), check.sent) == (0, 3, 0)
    assert "Not yet delivered to receiver 1 (json://): 3 messages" in str(check)
    seen = f"{check}{check.to_json()}{check.to_html()}{caplog.text}".encode()
    assert not re.search(b"hunter2|s3cret", seen + Path("study.db").read_bytes())
    hooks[0].failing = 0
    assert watch(folder, hooks).check().sent == 3
    assert sorted(hooks[0].ids) == sorted(hooks[1].ids) and len(hooks[1].got) == 3


def test_history_is_no_flood(folder, hooks):
    days([(HOT + CALM) * 22 + HOT])[0].to_csv(folder / "1.csv", index=False)
    plant.explain(plant.hot_explainer(), folder, "known.db", budget=1)
    ifonly.Watch(plant.hot_explainer(), folder, path="known.db", notify=hooks[0].url).check()
    ifonly.Watch(plant.hot_explainer(), folder, notify=hooks[1].url, budget=1).check()
    standing = "machine 1: alarm (failing) since cycle 535"
    assert [message["title"] for message in hooks[0].got] == [standing]
    assert [m["title"] for m in hooks[1].got] == [
        "22 earlier alarms were found in exports",
        standing,
    ]


def test_it_rides_out_a_folder_that_is_gone(folder, hooks):
    first, second = days([CALM, HOT])
    first.to_csv(folder / "1.csv", index=False)
    checks = watch(folder, hooks[:1]).every(0.001)
    assert next(checks).status.counts == {"normal": 1}
    away = folder.rename("away")
    assert "no folder" in next(checks).error
    second.to_csv(away / "2.csv", index=False)
    away.rename(folder)
    assert next(checks).sent == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_twenty_kills_and_a_failing_receiver_lose_nothing(folder, hooks):
    """Each watch is killed at a random SQL statement, so within transactions as well."""
    rng, hook, notes = np.random.default_rng(0), hooks[0], Counter()
    arriving = days([CALM, HOT] * 4, [HOT, CALM] * 4)
    whole = plant.explain(plant.hot_explainer(), pd.concat(arriving), "whole.db", budget=40)
    hook.failing, kills = 0.5, 0
    watch(folder, [hook])
    while kills < 20:
        if arriving and kills >= 2 * (8 - len(arriving)):
            arriving.pop(0).to_csv(folder / f"{8 - len(arriving)}.csv", index=False)
        moment = rng.integers(1, 320)
        if (child := os.fork()) == 0:
            try:
                # Apprise's pools of threads do not survive the fork.
                pools = dict.fromkeys(("_shared_executor", "_coordinator_executor"))
                vars(sys.modules["apprise.apprise"]).update(pools)
                watching = watch(folder, [hook])
                plant.kill_at_statement(moment)
                for _ in watching.every(1e-6):
                    pass
            finally:
                os._exit(0)
        assert os.WTERMSIG(os.waitpid(child, 0)[1]) == signal.SIGKILL
        kills += 1
        if len(cases := ifonly.Study.open("study.db").query("SELECT id, revision FROM cases")):
            ReviewSession("study.db").give(*cases.iloc[-1].tolist(), Note("seen"))
            notes[cases["id"].iloc[-1]] += 1
    assert len(set(hook.ids)) > 0 and len(notes) > 3
    watching = watch(folder, [hook])
    while watching.check().troubles:
        pass
    table = watching.study.table()
    assert table["notes"].dropna().str.count("seen").tolist() == list(notes.values())
    columns = ["unit", "first", "last", "sentence"]
    assert sorted(table[columns].values.tolist()) == sorted(whole.table()[columns].values.tolist())
    assert len(set(hook.ids)) == len(table) == len({m["message"] for m in hook.got}) == 8


def test_a_full_disk_is_not_a_damaged_study(folder, hooks, monkeypatch):
    first, second = days([CALM, (HOT + CALM) * 9])
    first.to_csv(folder / "1.csv", index=False)
    watching, connect = watch(folder, []), sqlite3.connect
    watching.check()
    second.to_csv(folder / "2.csv", index=False)

    def cramped(*arguments, **options):
        (db := connect(*arguments, **options)).execute("PRAGMA max_page_count = 1")
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        assert "full. Free some space" in watching.check().error
    assert len(watching.check().alerts) == 9


MODEL = ["--model", "fleet.plant:is_hot", "--classes", "healthy,failing", "--length", 8]
WATCH = ["watch", "exports", *MODEL, "--model-layout", "channels_first", "--budget", 40, "--once"]


def test_the_exit_status_tells_alarms_and_silence_from_errors(folder, hooks, run):
    calm, hot, more, last = days(
        [HOT + CALM * 2, HOT, "#" * 12, CALM], [CALM * 3, CALM, CALM, CALM]
    )
    calm.to_csv(folder / "1.csv", index=False)
    assert run("fleet", *WATCH[1:-1]).status == run(*WATCH).status == 0
    hot.to_csv(folder / "2.csv", index=False)
    done = run(*WATCH, "--notify", hooks[0].url)
    assert done.status == 4 and hooks[0].got[0]["title"] in done.out
    more[more["machine"] == 1].to_csv(folder / "3.csv", index=False)
    done = run(*WATCH, "--json")
    assert done.status == 8
    assert [m["status"] for m in json.loads(done.out)["machines"]] == ["ongoing", "no usable data"]
    assert run(*WATCH, "--retire", 2).status == 0
    last.drop(columns="hum").to_csv(folder / "4.csv", index=False)
    assert run(*WATCH).status == 1
    folder.rename("away")
    assert run(*WATCH).status == 2


def test_fleet_gives_no_all_clear_on_rows_that_it_could_not_judge(folder, run):
    [past], [calm] = days([HOT + CALM * 2], [CALM + HOT * 2]), days([CALM * 2], [CALM * 2])
    past.to_csv("past.csv", index=False)
    calm.to_csv(folder / "1.csv", index=False)
    os.utime(folder / "1.csv", (1e9, 1e9))  # an old record is history, and not silence
    command = "fleet", *WATCH[1:-1], "--reference", "past.csv"
    assert (done := run(*command)).status == 0 and "There is no alarm:" in done.out
    (folder / "2.csv").write_text("other,columns\n1,2\n3,4\n")
    assert (done := run(*command)).status == 1 and "Left out 2.csv" in done.out
    calm.assign(cycle=calm["cycle"] + 24, hum="Bad").to_csv(folder / "2.csv", index=False)
    done = run(*command)
    assert done.status == 1 and "not all could" in done.out and "hum" in done.out


@pytest.mark.parametrize(
    "words",
    [
        [*WATCH, "--notify", "nosuch://ann:hunter2@127.0.0.1/s3cret"],
        [*WATCH, "--notify", "ann:hunter2@127.0.0.1/s3cret"],
        [*WATCH, "json://ann:hunter2@127.0.0.1/s3cret"],
        [*WATCH, "--notifi=json://ann:hunter2@127.0.0.1/s3cret"],
        ["fleet", "postgresql://ann:hunter2@127.0.0.1/plant", *MODEL],
        ["watch", "postgresql://ann:hunter2@127.0.0.1/plant", *WATCH[2:]],
        ["watch", "postgresql://ann:x@hunter2@127.0.0.1/plant", "--query", "t", *WATCH[2:]],
        ["watch", "nosuch://ann:hunter2@127.0.0.1/plant", "--query", "t", *WATCH[2:]],
    ],
)
def test_a_mistyped_command_shows_no_password(folder, run, words):
    days([CALM + HOT])[0].to_csv(folder / "1.csv", index=False)
    done = run(*words)
    assert done.status == 2 and not re.search("hunter2|s3cret", done.out + done.err)


@pytest.mark.parametrize("form", ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"])
def test_daily_files_take_the_order_of_day_and_month_from_each_other(folder, form):
    rows = plant.hot_days(["." * 24] * 4 + ["." * 18 + "#" * 6] + ["." * 24] * 8, dated=True)
    watching = ifonly.Watch(plant.hot_explainer(True), folder, budget=40)
    for day in rows[3:12]:
        day.to_csv(folder / f"{day['cycle'].min():%d.%m.%Y}.csv", index=False, date_format=form)
    assert "read both day-first and month-first" in watching.check().troubles[0]
    rows[12].to_csv(folder / "13.03.2024.csv", index=False, date_format=form)
    check = watching.check()
    assert not check.troubles and "from 2024-03-05 18:00" in check.alerts[0].title
    reference = ifonly.Folder(folder, length=plant.LENGTH, time="cycle").reference(plant.is_hot)
    assert set(pd.DatetimeIndex(reference.ends).day) == set(range(4, 14))


def test_people_hear_once_of_machines_that_give_no_usable_data(folder, hooks, monkeypatch):
    first, second = (plant.hot_days(["." * 24] * 4, n, dated=True) for n in (1, 2))
    watching = ifonly.Watch(plant.hot_explainer(True), folder, notify=hooks[0].url)

    def titles_after(name, *tables):
        pd.concat(tables).to_csv(folder / f"{name}.csv", index=False)
        watching.check(), watching.check()
        return [message["title"] for message in hooks[0].got]

    assert not titles_after(1, first[0], second[0])
    assert not titles_after(2, first[1])  # the other's export may come later in the day
    assert titles_after(3, first[2]) == ["machine 2: no usable data"]
    assert "Its last row is from 2024-03-01 23:00" in hooks[0].got[0]["message"]
    assert len(titles_after(4, first[3], *second[1:])) == 1
    now = folder.stat().st_mtime
    for days_on in (1.1, 2, 3):  # and then the exports stop
        monkeypatch.setattr("time.time", lambda at=now + 86_400 * days_on: at)
        watching.check()
    assert [message["title"] for message in hooks[0].got][1:] == ["2 machines: no usable data"]


def test_a_trained_detector_watches_on_the_second_day_too(folder, run):
    rows = reactor().run(900, [Fault("coolant inlet", "step", 850, 6.0)])
    rows[:800].to_csv(folder / "1.csv", index=False)
    assert run("train", folder, "--normal", "--out", "plant.ifonly").status == 0
    words = "watch", folder, "--model", "plant.ifonly", "--once", "--budget", 20
    assert run(*words).status == 0
    rows[800:].to_csv(folder / "2.csv", index=False)
    done = run(*words)
    assert done.status == 4 and "coolant inlet stepped up" in done.out


def test_people_hear_of_a_file_that_lacks_a_channel(folder, hooks):
    watching = watch(folder, hooks[:1])
    for day, rows in enumerate(days([CALM] * 3)):
        rows.drop(columns=["hum"] if day else []).to_csv(folder / f"{day}.csv", index=False)
        watching.check()
    [message] = hooks[0].got
    assert message["title"] == "1 file could not be read"
    assert message["message"].startswith("Left out 1.csv: It lacks 'hum', which the model reads.")


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m-%d-%Y"])
def test_files_named_with_the_year_last_are_read_oldest_first(folder, form):
    names = [f"line 2 {day:{form}}.csv" for day in pd.date_range("2025-12-30", periods=40)]
    for name in names:
        (folder / name).touch()
    assert list(ifonly.Folder(folder).files()) == names


def test_a_day_that_comes_late_into_a_hole_is_no_other_machine(folder, monkeypatch):
    monkeypatch.setattr("ifonly.fleet.store.series._BLOCK_BYTES", 1)  # so that none spans the hole
    times = pd.date_range("2024-03-01", periods=6 * 48, freq="30min")
    rows = plant.hot_days(["." * len(times)])[0].drop(columns="machine").assign(cycle=times)
    hot = plant.hot_days(["." * 30 + "#" * 9])[0].drop(columns="machine").assign(cycle=times[:39])
    reference = ifonly.Windows.from_table(hot, time="cycle", length=plant.LENGTH)
    watching = ifonly.Watch(plant.explainer_of(reference, plant.is_hot), folder)
    for day in (1, 6, 3, 2, 5, 4):
        rows[times.day == day].to_csv(folder / f"pump 2024-03-0{day}.csv", index=False)
        assert watching.check().status.counts == {"normal": 1}
