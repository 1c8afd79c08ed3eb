"""A watch on SQLite, and on a PostgreSQL server that the test starts for itself on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from fleet import plant

import ifonly

sa = pytest.importorskip("sqlalchemy")
PASSWORD = "hunter2/@:"
FACTS = ["unit", "first", "last", "alarms"]
DAYS = ["." * 12, "......######", "####........"]


@pytest.fixture(scope="module")
def postgres():
    pytest.importorskip("psycopg")
    found = [shutil.which("pg_ctl"), *Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")]
    if not (programs := [Path(path).resolve().parent for path in found if path]):
        pytest.skip("needs PostgreSQL's server programs")
    user = "nobody" if getattr(os, "geteuid", lambda: 1)() == 0 else None  # it refuses to be root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
        spare.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *words):
            command = [programs[0] / program, "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        server = SimpleNamespace(
            url=f"postgresql+psycopg://ann:hunter2%2F%40%3A@127.0.0.1:{port}/postgres",
            start=lambda: call("pg_ctl", "start", "-w", "-l", "log", "-o", options),
            stop=lambda: call("pg_ctl", "stop", "-w", "-m", "fast"),
        )
        call(
            "initdb", "-N", "-U", "ann", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8"
        )
        server.start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    url = f"sqlite:///{tmp_path / 'plant.db'}"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").url
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.begin() as db:
        db.execute(sa.text("DROP TABLE IF EXISTS readings"))
    return SimpleNamespace(
        url=url,
        insert=lambda rows: rows.to_sql("readings", engine, if_exists="append", index=False),
    )


@pytest.fixture
def fetched(monkeypatch):
    """The number of rows in each batch that a query has given."""
    from ifonly.fleet.sources import query

    sizes, as_file = [], query._as_file
    monkeypatch.setattr(
        query, "_as_file", lambda c, rows: sizes.append(len(rows)) or as_file(c, rows)
    )
    return sizes


def facts(study):
    return study.table()[FACTS].sort_values(FACTS, ignore_index=True)


def watch(
    url, path, dated=True, sql="SELECT * FROM readings WHERE 'a:b' = 'a:b' -- all;", **reading
):
    query = ifonly.Query(url, sql, **reading)
    return ifonly.Watch(plant.hot_explainer(dated), query, path=path, budget=1)


@pytest.mark.parametrize("dated", [False, True])
def test_only_new_rows_are_fetched_and_a_late_machine_loses_none(
    database, fetched, path, tmp_path, dated, monkeypatch
):
    monkeypatch.setattr("ifonly.fleet.sources.query._LAGGARDS", 1)
    a, b, c, d = (plant.hot_days(DAYS, name, dated) for name in ("007", "7", "x'y", "new"))
    batches = [[a[0], b[0], c[0]], [a[1], b[1]], [a[2]], [], [b[2], c[1], c[2], d[0], d[1]]]
    for batch in batches:
        for rows in batch:
            database.insert(rows)
        check = watch(database.url, path, dated).check()
    assert fetched == [36, 24, 12, 60] and not check.error
    everything = pd.concat([rows for batch in batches for rows in batch])
    whole = plant.explain(plant.hot_explainer(dated), everything, tmp_path / "whole.db", budget=1)
    assert len(facts(whole)) == 4 and facts(ifonly.Study.open(path)).equals(facts(whole))


def test_a_long_table_comes_in_batches(database, fetched, path, monkeypatch):
    monkeypatch.setattr("ifonly.fleet.sources.query._ROWS_AT_ONCE", 25)
    for machine in (1, 2):
        database.insert(pd.concat(plant.hot_days(DAYS, machine, True)))
    assert len(watch(database.url, path, sql="readings").check().alerts) == 2
    assert fetched == [24, 24, 24]


def test_tags_that_arrive_apart_and_are_resampled(database, path, tmp_path):
    wide = pd.concat(plant.hot_days(DAYS, 1, True))
    halves = pd.concat([wide, wide.assign(cycle=wide["cycle"] + pd.Timedelta("30min"))])
    tags = halves.melt(["machine", "cycle"], var_name="tag").sort_values("cycle", kind="stable")
    for rows in (tags[:100], tags[100:122], tags[122:]):
        database.insert(rows)
        study = (watching := watch(database.url, path, resample="1h")).study
        assert not watching.check().error
    whole = plant.explain(plant.hot_explainer(True), wide, tmp_path / "whole.db", budget=1)
    assert facts(study).equals(facts(whole)) and study.history(1).equals(whole.history(1))


def test_it_rides_out_a_server_that_is_down_and_keeps_its_password(postgres, path, run, tmp_path):
    engine = sa.create_engine(postgres.url, poolclass=sa.NullPool)
    first, second, _ = plant.hot_days(DAYS, 1, True)
    first, second = (d.assign(cycle=d["cycle"].dt.tz_localize("UTC")) for d in (first, second))
    first.to_sql("readings", engine, if_exists="replace", index=False)
    checks = watch(postgres.url, path).every(0.001)
    seen = [next(checks)]
    second.to_sql("readings", engine, if_exists="append", index=False)
    postgres.stop()
    seen.append(next(checks))
    postgres.start()
    seen += [next(checks), watch(postgres.url.replace("%3A", ""), path).check()]
    assert [(bool(c.error), len(c.alerts)) for c in seen] == [(0, 0), (1, 0), (0, 1), (1, 0)]
    assert "password authentication failed" in seen[-1].error
    model = "--model fleet.plant:is_hot --length 8 --model-layout channels_first --target 0"
    command = ["watch", postgres.url, "--query", "readings", *model.split(), "--once"]
    done = run(*command, "--budget", 1, "--study", tmp_path / "own.db")
    assert done.status == 4
    shown = [done.out, done.err, ifonly.Study.open(path).to_html(), *(c.to_json() for c in seen)]
    assert "hunter2" not in "".join(shown)
    assert b"hunter2" not in path.read_bytes() + (tmp_path / "own.db").read_bytes()


def test_times_that_a_database_cannot_sort_are_refused(tmp_path, path):
    rows, url = plant.hot_days(["." * 400], 1, True)[0], f"sqlite:///{tmp_path / 'plant.db'}"
    assert "no database" in watch(url, path).check().error
    rows = rows.assign(cycle=rows["cycle"].dt.strftime("%d/%m/%Y %H:%M"))
    rows.to_sql("readings", sa.create_engine(url, poolclass=sa.NullPool), index=False)
    assert "cannot sort times" in watch(url, path).check().error
