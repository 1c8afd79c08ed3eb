import multiprocessing
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import cloudpickle
import pytest
from fleet import plant

from ifonly import IfonlyError
from ifonly.fleet.job import Job


def logged_model(log):
    """A model that notes each process in which it is unpickled."""
    inner = plant.model_of()

    def arrive():
        with Path(log).open("a") as file:
            file.write(f"{os.getpid()}\n")
        return inner

    class Model:
        __call__ = staticmethod(inner)

        def __reduce__(self):
            return arrive, ()

    return Model()


@pytest.fixture(autouse=True)
def models_travel_whole():
    """Workers cannot import the tests."""
    cloudpickle.register_pickle_by_value(plant)
    yield
    cloudpickle.unregister_pickle_by_value(plant)


def test_processes_get_the_model_once_and_give_the_same_study(study, windows, path, tmp_path):
    explainer = plant.explainer_of(windows, logged_model(tmp_path / "log"))
    plant.explain(explainer, windows, path, n_jobs=2)
    assert plant.contents(path) == plant.contents(study.path)
    workers = (tmp_path / "log").read_text().split()
    assert 1 <= len(workers) == len(set(workers) - {str(os.getpid())}) <= 2


def cluster_of(distributed, folder, **size):
    return distributed.LocalCluster(
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=folder,
        **size,
    )


def crashing(windows, at):
    """An explainer and three alarms, of which one kills any worker that explains it."""
    parent, inner = os.getpid(), plant.model_of()

    def model(values):
        if os.getpid() != parent and (values[:, 2, 0] == 0.1234).any():
            os._exit(1)
        return inner(values)

    alarms = windows.values[inner(windows.values)[:, 1] > 0.6][:3].copy()
    alarms[at, 2, 0] = 0.1234
    return plant.explainer_of(windows, model), alarms


def test_a_case_that_kills_its_worker_does_not_stop_the_rest(windows, path):
    table = plant.explain(*crashing(windows, at=2), path, n_jobs=2).table()
    assert (table["status"] == "failed").tolist() == [False, False, True]
    assert "worker died" in table["sentence"][2]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_workers_end_with_a_parent_that_is_killed(explainer, windows, path, tmp_path, monkeypatch):
    earlier = set(multiprocessing.active_children())  # other tests' pools

    def die(stage, done, _):
        if stage == "Explaining" and done:
            pids = [str(worker.pid) for worker in set(multiprocessing.active_children()) - earlier]
            (tmp_path / "pids").write_text(" ".join(pids))
            os.kill(os.getpid(), signal.SIGKILL)

    def running(pid):
        with suppress(OSError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"

    monkeypatch.setattr("ifonly.fleet.workers._can_fork", lambda job: True)
    if (child := os.fork()) == 0:
        try:
            plant.explain(explainer, windows, path, n_jobs=2, progress=die)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    workers, deadline = (tmp_path / "pids").read_text().split(), time.monotonic() + 60
    while any(map(running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(workers) == 2 and not any(map(running, workers))


def test_on_dask_a_crash_fails_no_case_that_was_queued_behind_it(windows, path, tmp_path):
    distributed = pytest.importorskip("distributed")
    explainer, alarms = crashing(windows, at=0)
    with (
        pytest.importorskip("dask").config.set({"distributed.scheduler.allowed-failures": 0}),
        cluster_of(distributed, tmp_path, n_workers=1, threads_per_worker=1) as cluster,
    ):
        study = plant.explain(explainer, alarms, path, scheduler=cluster.scheduler_address)
    assert (study.table()["status"] == "failed").tolist() == [True, False, False]


def test_a_dask_cluster_gets_the_model_once_and_gives_the_same_study(
    study, windows, path, tmp_path
):
    distributed = pytest.importorskip("distributed")
    explainer = plant.explainer_of(windows, logged_model(tmp_path / "log"))
    with cluster_of(distributed, tmp_path, n_workers=2, threads_per_worker=2) as cluster:
        plant.explain(explainer, windows, path, scheduler=cluster.scheduler_address)
        assert not [name for name in cluster.scheduler.worker_plugins if "ifonly" in name]
    assert plant.contents(path) == plant.contents(study.path)
    workers = (tmp_path / "log").read_text().split()
    assert len(workers) == len(set(workers)) == 2


def test_a_scheduler_that_does_not_answer_is_named(explainer, windows, path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("ifonly.fleet.workers._CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(IfonlyError, match=f"Cannot reach a Dask scheduler at {address}"):
            plant.explain(explainer, windows, path, scheduler=address)


def test_workers_are_not_sent_the_raw_reference(explainer):
    sent = Job(explainer, {}, "").pickled()
    assert explainer.reference.standard[200].tobytes() in sent
    assert explainer.windows.values[200].tobytes() not in sent
