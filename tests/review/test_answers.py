import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from fleet import plant

import ifonly


def show(client, case):
    return client.get(f"api/cases/{case}").raise_for_status().json()


def give(client, case, revision=None, **answer):
    revision = show(client, case)["revision"] if revision is None else revision
    return client.post(f"api/cases/{case}/answers", json={"revision": revision, "answer": answer})


def undo(client, case, entry):
    body = {"revision": show(client, case)["revision"], "id": entry}
    return client.post(f"api/cases/{case}/undo", json=body)


def listed(client, **filters):
    return [row["id"] for row in client.get("api/queue", params=filters).json()["cases"]]


def heat_edits(view):
    """The recorded heat, with each of its edited versions."""
    real = np.array(view["channels"][0]["values"])
    return [(real, np.array(m["values"]["0"])) for m in view["members"] if "0" in m["values"]]


def test_the_queue_is_most_doubtful_first_and_filters(client, path):
    study = ifonly.Study.open(path)
    table, edits = study.table().set_index("case"), study.edits()
    assert (
        listed(client) == table["doubt"].sort_values(ascending=False, kind="stable").index.tolist()
    )
    assert listed(client, count=3) == listed(client)[:3]
    assert set(listed(client, text="MACHINE 3,")) == set(table.index[table["unit"] == 3])
    assert set(listed(client, channel="hum")) == set(edits["case"][edits["channel"] == "hum"])
    assert listed(client, status="failed") == listed(client, text="%' OR 1=1 --") == []
    give(client, 2, kind="agreed")
    assert listed(client, answer="agreed") == [2] and 2 not in listed(client)
    assert client.get("api/queue").json()["counts"] == {
        "open": len(table) - 1,
        "agreed": 1,
        "wrong": 0,
        "pending": 0,
        "failed": 0,
    }


def test_answers_are_in_the_file_and_undo_brings_back_the_one_before(client, path):
    def stored():
        return ifonly.Study.open(path).table()["answer"][0]

    first = give(client, 1, kind="agreed").json()["given"]
    second = give(client, 1, kind="wrong").json()["given"]
    assert stored() == "wrong"
    undo(client, 1, second)
    assert stored() == "agreed"
    undo(client, 1, first)
    assert stored() == "open" and show(client, 1)["answers"] == []
    assert undo(client, 1, first).status_code == 409


def test_of_tabs_that_answer_at_once_only_one_is_stored(client):
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda n: give(client, 1, 0, kind="note", text=f"{n}"), range(6)))
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 5
    assert len(show(client, 1)["answers"]) == 1


@pytest.mark.parametrize(
    ("rule", "limit", "forbidden"),
    [
        ("frozen", None, lambda real, new: (real != new).any()),
        ("max_change", 0.05, lambda real, new: abs(new - real).max() > 0.05),
        (
            "max_step",
            0.1,
            lambda real, new: abs(np.diff(new))[(real != new)[1:]].max(initial=0) > 0.1,
        ),
    ],
)
@pytest.mark.parametrize("with_model", [True, False])
def test_no_forbidden_edit_is_shown_after_its_constraint(
    serve, path, made, with_model, rule, limit, forbidden
):
    client = serve(path, made.explainer if with_model else None)
    cases = listed(client)[:6]

    def forbidden_edits():
        return sum(forbidden(*pair) for case in cases for pair in heat_edits(show(client, case)))

    before = forbidden_edits()
    entry = give(
        client, cases[0], kind="impossible", channel="heat", rule=rule, limit=limit
    ).json()["given"]
    assert before > 0 and forbidden_edits() == 0
    if rule == "frozen":
        assert "heat" not in str([row["remedy"] for row in client.get("api/queue").json()["cases"]])
    if with_model:
        assert any(show(client, case)["found"] and show(client, case)["revised"] for case in cases)
    undo(client, cases[0], entry)
    assert forbidden_edits() == before


def test_constraints_export_with_those_of_the_run(serve, made, tmp_path):
    base = ifonly.Constraints(max_change={0: 0.5, "HUM": 2}, bounds={"draught": (None, 3)})
    explainer = made.explainer.replace(constraints=base)
    client = serve(
        plant.explain(explainer, made.windows[:53], tmp_path / "own.db"), plant.model_of()
    )
    give(client, 1, kind="impossible", channel="draught")
    give(client, 1, kind="impossible", channel="heat", rule="max_change", limit=0.9)
    give(client, 1, kind="impossible", channel="hum", rule="max_change", limit=0.25)
    (tmp_path / "plant.toml").write_bytes(client.get("export/constraints.toml").content)
    assert ifonly.Constraints.from_toml(tmp_path / "plant.toml") == ifonly.Constraints(
        frozen=["draught"], max_change={"heat": 0.5, "hum": 0.25}, bounds=base.bounds
    )


def test_an_own_edit_gets_the_models_verdict_and_its_plausibility(client):
    heat = np.array(show(client, 1)["channels"][0]["values"])

    def trial(values):
        return client.post("api/cases/1/trial", json={"0": values.tolist()}).json()

    assert trial(heat)["says"].startswith("failing") and trial(heat)["fault"] is None
    assert trial(heat - 1)["says"].startswith("healthy")
    assert "jumps" in trial(np.r_[heat[:-1], -9])["fault"]
    assert "does not fit" in trial(heat[1:])["error"]
    give(client, 1, kind="impossible", channel="heat")
    assert trial(heat - 1)["breaks"] == ["heat cannot be changed"]


def test_labels_cover_the_episode_or_the_window_and_notes_stay_text(client, path):
    table = ifonly.Study.open(path).table().set_index("case")
    whole, single, agreed = table.index[table["alarms"] > 2][:3].tolist()
    give(client, whole, kind="wrong", label="healthy")
    give(client, single, kind="wrong", scope="window")
    give(client, agreed, kind="agreed")
    give(client, agreed, kind="note", text="=cmd('x'); DROP TABLE cases")
    labels = pd.read_csv(io.BytesIO(client.get("export/labels.csv").content))
    first, last = table.loc[whole, ["first", "last"]]
    assert labels[["case", "time", "label"]].to_numpy().tolist() == [
        *([whole, time, "healthy"] for time in range(first, last + 1)),
        [single, table["time"][single], "healthy"],
        [agreed, table["time"][agreed], "failing"],
    ]
    cases = pd.read_csv(io.BytesIO(client.get("export/cases.csv").content), index_col="case")
    assert cases["notes"][agreed] == "'=cmd('x'); DROP TABLE cases"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"kind": "maybe"}, "maybe"),
        ({"kind": "wrong", "label": "failing"}, "'healthy'"),
        ({"kind": "impossible", "channel": "speed"}, "'heat'"),
        ({"kind": "impossible", "channel": "heat", "rule": "max_step"}, "a number above 0"),
        ({"kind": "impossible", "channel": "heat", "rule": "max_step", "limit": 0}, "above 0"),
        ({"kind": "impossible", "channel": "heat", "rule": "max_change", "limit": -1}, "above 0"),
        ({"kind": "note", "text": " \n"}, "The note is empty"),
        ({"kind": "note", "text": "x" * 10_001}, "too long"),
    ],
)
def test_a_bad_answer_is_refused_and_stores_nothing(client, answer, words):
    reply = give(client, 1, **answer)
    assert reply.status_code == 400 and words in reply.json()["error"]
    assert show(client, 1)["revision"] == 0


@pytest.mark.parametrize("with_model", [True, False])
def test_filters_and_the_board_follow_the_new_explanations(serve, path, made, with_model):
    client = serve(path, made.explainer if with_model else None)
    cases, heated = listed(client), listed(client, channel="heat")
    entry = give(client, 1, kind="impossible", channel="heat").json()["given"]
    assert client.get("api/queue").json()["outdated"] == len(heated) > 0
    assert listed(client, channel="heat") == [] and "heat" not in client.get("api/board").text
    assert not set(heated) & set(listed(client, status="found"))
    while client.get("api/queue").json()["outdated"]:
        assert client.post("api/revise", json=[]).json() == {}
    views = {case: show(client, case) for case in cases}
    best = {n: view["members"][view["best"]] for n, view in views.items() if view["found"]}
    assert listed(client, channel="hum") == [n for n in best if "1" in best[n]["values"]]
    assert listed(client, channel="heat") == [] and "heat" not in client.get("api/board").text
    assert listed(client, status="found") == list(best)
    lost = listed(client, status="not found") + listed(client, status="blind spot")
    assert sorted(lost) == sorted(set(cases) - set(best))
    if with_model:
        assert any(
            best[n]["worth"][0] == "This edit clears the alarm." for n in heated if n in best
        )
    else:
        assert serve(path, made.explainer).get("api/queue").json()["outdated"] == len(heated)
    undo(client, 1, entry)
    assert listed(client, channel="heat") == heated


def test_a_search_puts_the_name_that_was_meant_first(serve, tmp_path):
    units = ["76", "7", "195", "95", "Öl-Pumpe"]
    table = pd.concat(plant.hot_days(["." * 94 + "###"], unit)[0] for unit in units)
    client = serve(plant.explain(plant.hot_explainer(), table, tmp_path / "own.db", budget=1))
    for text, first in {
        "machine 7": ["7", "76"],
        " 95 ": ["95"],
        "öl": ["Öl-Pumpe"],
        "O\u0308L-pumpe": ["Öl-Pumpe"],
        "pumpe  ol": ["Öl-Pumpe"],
    }.items():
        for route, key in (("queue", "cases"), ("board", "machines")):
            found = client.get(f"api/{route}", params={"text": text}).json()[key]
            names = [row["name"].split(",")[0] for row in found]
            assert names[: len(first)] == [f"machine {unit}" for unit in first]
    assert listed(client, text="machine 8") == [] and len(listed(client, text="  ")) == 5


def test_charts_show_telling_sensors_before_settings_and_constants(serve, tmp_path):
    table = plant.readings()
    table["hum"] += 3 * (table["heat"] > 0.7)
    table.insert(0, "load", np.random.default_rng(0).normal(0, 0.002, len(table)))
    table.insert(0, "supply", 518.67)
    windows = plant.cut(table)
    model = ifonly.Model(lambda x: 9 * (x[:, 2, -3:].mean(1) - 0.8), classes=plant.CLASSES)
    explainer = ifonly.Explainer(model, windows, settings=["load"])
    client = serve(plant.explain(explainer, windows[:53], tmp_path / "own.db"), explainer)
    view = show(client, 1)
    order = [view["channels"][i]["name"] for i in view["telling"]]
    assert set(order[:2]) == {"heat", "hum"} and set(order[3:]) == {"load", "supply"}


def test_raising_a_channel_that_never_varies_is_implausible(serve, tmp_path):
    windows = plant.cut(plant.readings().assign(draught=518.67))
    explainer = plant.explainer_of(windows)
    client = serve(plant.explain(explainer, windows[:53], tmp_path / "o.db", budget=1), explainer)
    for level, plausible in ((518.67, True), (528.67, False)):
        trial = client.post("api/cases/1/trial", json={"2": [level] * plant.LENGTH}).json()
        assert (trial["fault"] is None) == plausible
