"""Groups are fault modes, however many there are, and experts can name them."""

import json
from html import escape

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import ifonly
from ifonly import IfonlyError
from ifonly.data.simulated_machines import bearing_records
from ifonly.data.simulated_plant import Fault, reactor
from ifonly.review.answers import Note
from ifonly.review.session import ReviewSession

CHANNELS = ["heat", "hum", "flow", "oil", "draught"]
# Each mode raises heat, which is all that the model looks at. The last also makes oil noisy.
MODES = np.array(
    [[1, 1, 1, 0, 0], [1, 1, -1, 0, 0], [1, -1, 0, -1, 0], [1, 0, 0, 1, -1], [1, 0, 0, 0, 0]]
)


def machines(modes, first=0):
    """Machines that differ a good deal when new, and wear out in these modes at their own pace."""
    lives, day = [], np.arange(60)
    for number, mode in enumerate(modes, first):
        rng = np.random.default_rng(number)
        wear = np.exp((day[:, None] - 60) / 10) * rng.uniform(8, 14)
        noise = rng.normal(size=(60, 5)) * (1 + wear * (mode == 4) * np.eye(5)[3])
        offsets = rng.normal(0, 5, 5) * [0, 1, 1, 1, 1]
        values = offsets + wear * MODES[mode] * rng.normal(1, 0.1, 5) + noise / 2
        lives.append(pd.DataFrame(values, columns=CHANNELS).assign(machine=number, day=day))
    return pd.concat(lives)


@pytest.fixture(scope="module")
def worn():
    windows = ifonly.Windows.from_table(machines([0, 1] * 6), unit="machine", time="day", length=12)
    model = ifonly.Model(lambda x: x[:, 0, -6:].mean(1) - 3, classes=["healthy", "worn"])
    return ifonly.Explainer(model, windows)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_groups_are_the_modes(worn, path, count):
    modes = np.arange(4 * count + 2) % count
    table = ifonly.explain_fleet(worn, machines(modes), path=path, budget=1).table()
    assert adjusted_rand_score(modes[table["unit"]], table["group"]) == 1


def test_a_channel_that_is_constant_in_the_reference_counts(path):
    table = machines([0] * 8).assign(trip=0.0)
    reference = ifonly.Windows.from_table(table, unit="machine", time="day", length=12)
    model = ifonly.Model(lambda x: x[:, 0, -6:].mean(1) - 3, classes=["healthy", "worn"])
    table["trip"] = 1e-4 * (table["day"] > 40) * (table["machine"] % 2 * 2 - 1)
    study = ifonly.explain_fleet(ifonly.Explainer(model, reference), table, path=path, budget=1)
    assert sorted("trip down" in group.name for group in study.groups) == [False, True]


def test_the_page_the_table_and_the_export_have_the_same_groups(worn, path, tmp_path):
    study = ifonly.explain_fleet(worn, machines([0, 1, 0] * 3), path=path, budget=60)
    study.export(tmp_path / "cases.csv")
    table = pd.read_csv(tmp_path / "cases.csv")
    sizes = {group.name: group.cases for group in study.groups}
    assert list(sizes.values()) == [6, 3] and table["group"].value_counts().to_dict() == sizes
    assert {g["name"]: g["cases"] for g in json.loads(study.to_json())["groups"]} == sizes
    assert study.groups[0].name == "heat, hum and flow up" and "flow down" in study.groups[1].name
    assert "They are of 2 kinds. The commonest (67%): heat, hum and flow up." in str(study)
    page = study.to_html()
    for name, cases in table.groupby("group"):
        listed = page.partition(f"<summary>{name}: ")[2].partition("</details>")[0]
        assert listed.count("<tr>") == len(cases) + 1
        assert all(case.name in listed for case in cases.itertuples())
        assert all(escape(words[:40], False) in listed for words in cases["sentence"])


def test_later_cases_take_the_name_and_the_notes_or_are_new(worn, path):
    study = ifonly.explain_fleet(worn, machines([0, 1] * 4), path=path, budget=1)
    case = int(study.table().set_index("unit")["case"][1])
    study.name_group(study.group_of(case), " blocked  filter ")
    ReviewSession(path).give(case, 0, Note("Changed the cartridge."))
    assert not study.table()["new"].any()
    watch = ifonly.Watch(worn, later := path.with_name("later.csv"), path=path)
    machines([1, 2, 0], first=20).to_csv(later, index=False)
    told = {alert.machine: alert.likeness for alert in watch.check().alerts}
    table = ifonly.Study.open(path).table().set_index("unit")
    assert table.index[table["group"] == "blocked filter"].sort_values().tolist() == [
        1,
        3,
        5,
        7,
        20,
    ]
    assert table["group_notes"][20] == f"{table['name'][1]}: Changed the cartridge."
    assert table.index[table["new"]].tolist() == [21] and table["group"][22] == table["group"][0]
    assert "4 other cases: blocked filter" in told["machine 20"]
    assert "cartridge" in told["machine 20"] and "This is new" in told["machine 21"]
    table = study.add(machines([2] * 4, first=30)).table()
    assert sorted(table["unit"][table["new"]]) == [21, 30, 31, 32, 33]
    study.name_group(table["group"].iloc[-1], "oil leak")
    assert not study.table()["new"].any() and "oil leak: 5 machines" in study.to_html()


def test_several_cases_of_a_new_mode_are_new_before_any_group_is_named(worn, path):
    study = ifonly.explain_fleet(worn, machines([0, 1] * 6), path=path, budget=1)
    table = study.add(machines([2, 0, 2, 2], first=20)).table()
    assert sorted(table["unit"][table["new"]]) == [20, 22, 23]
    assert not study.add(machines([0, 1, 2] * 3, first=30)).table()["new"].any()


def test_names_join_groups_move_cases_and_can_be_withdrawn(worn, path):
    study = ifonly.explain_fleet(worn, machines([0, 1] * 4), path=path, budget=1)
    before = study.table()["group"]
    for group in study.groups:
        study.name_group(group, "wear")
    assert [(group.name, group.named, group.cases) for group in study.groups] == [("wear", True, 8)]
    study.name_group([3], "bad sensor")
    assert [group.cases for group in study.groups] == [7, 1]
    study.name_group(range(1, 9), "")
    assert study.table()["group"].equals(before)
    for group, words in [("no such", "group"), ([99], "no case 99"), ([], "no cases")]:
        with pytest.raises(IfonlyError, match=words):
            study.name_group(group, "x")


def test_a_detectors_cases_lead_with_their_cause(path, tmp_path):
    plant = reactor()
    normal = ifonly.Windows.from_table(plant.run(3000), time="time", length=30)
    explainer = ifonly.Explainer(ifonly.train(normal, normal=True), normal)
    kinds = {"step": "stepped up", "oscillation": "began to oscillate"}
    size = 12 * plant.spreads["coolant inlet"]
    faults = [Fault("coolant inlet", kind, 70, size) for kind in [*kinds] * 2]
    table = pd.concat(plant.run(110, [f], n + 1).assign(machine=n) for n, f in enumerate(faults))
    study = ifonly.explain_fleet(explainer, table, path=path, budget=50)
    cases = study.table().sort_values("alarms").groupby("unit").last()
    for case, fault in zip(cases.itertuples(), faults, strict=True):
        assert case.group == case.cause == f"coolant inlet {kinds[fault.kind]}"
        assert case.sentence.startswith(case.cause)
        assert ifonly.Study.open(path).diagnosis(case.case).causes[0].kind == fault.kind
    assert cases["doubt"].nunique() == 4 and cases["doubt"].between(0.001, 0.9).all()
    other = ifonly.explain_fleet(explainer, table, path=tmp_path / "2.db", budget=50, n_jobs=2)
    assert other.table().equals(study.table())


def test_bearings_are_grouped_by_the_rate_of_their_impacts(path):
    table = bearing_records(24)
    windows = ifonly.Windows.from_table(table, label="condition")
    model = ifonly.Model(lambda x: 50 * (x[:, 0].std(1) - 0.1), classes=["healthy", "faulty"])
    study = ifonly.explain_fleet(ifonly.Explainer(model, windows), windows, path=path, budget=1)
    cases, condition = study.table(), table.groupby("record")["condition"].first()
    assert len(cases) == 16 and adjusted_rand_score(condition[cases["unit"]], cases["group"]) == 1
    assert all("beating at" in group.name for group in study.groups)


def test_the_two_modes_of_fd003(public_data, path):
    table = ifonly.read_table(public_data / "cmapss" / "train_FD003.txt.gz")
    windows = ifonly.Windows.from_table(table)
    explainer = ifonly.Explainer(ifonly.train(windows, fails_within=30), windows)
    cases = ifonly.explain_fleet(explainer, windows, path=path, budget=1).table()
    rises = table.groupby("engine")["phi"].apply(lambda phi: phi[-20:].mean() > phi[:20].mean())
    assert adjusted_rand_score(rises[cases["unit"]], cases["group"]) >= 0.85
