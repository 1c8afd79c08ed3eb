"""Runs a job's cases in processes on this machine, or on a Dask cluster.

Each runner yields cases as they finish, and draws on `cases` only as workers fall free, so that
memory does not grow with the fleet.
"""

import contextlib
import hashlib
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from ifonly.errors import IfonlyError, cause, require
from ifonly.fleet.job import FinishedCase, Job, forget, receive, work

Cases = Iterator[tuple[int, bytes]]
Finished = Generator[tuple[int, FinishedCase], None, None]
_CRASH = FinishedCase("failed", "Its worker died: the model crashed, or memory ran out.")
_CONNECT_SECONDS = 10
_PLAIN_LIBRARIES = tuple(f"sklearn.{p}" for p in ("ensemble", "linear_model", "svm", "tree"))
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def in_processes(job: Job, cases: Cases, count: int) -> Finished:
    """A crash takes the whole pool down, so its cases then run one by one to find the cause."""
    sent = job if _can_fork(job) else job.pickled()
    while lost := (yield from _pool(sent, cases, count, 2 * count)):
        suspects = iter(lost)
        while culprit := (yield from _pool(sent, suspects, 1, 1)):
            yield culprit[0][0], _CRASH


def _can_fork(job: Job) -> bool:
    """A forked worker is ready at once, where a new interpreter imports for seconds.

    It would share the threads and connections of a user's own code, and so is for models that are
    known to have none.
    """
    explainer = job.explainer
    home = type(explainer.model.wrapped).__module__
    plain = hasattr(explainer.model.wrapped, "card") and home.startswith("ifonly.")
    return (
        sys.platform == "linux"
        and explainer.constraints.predicate is None
        and (plain or home.startswith(_PLAIN_LIBRARIES))
    )


def _pool(job: Job | bytes, cases: Cases, count: int, depth: int) -> Any:
    """Yields finished cases, and returns those that were under way if a worker died."""
    if (first := next(cases, None)) is None:
        return []
    cases = itertools.chain([first], cases)
    context = multiprocessing.get_context("fork") if isinstance(job, Job) else None
    pool = ProcessPoolExecutor(
        count, context=context, initializer=_start, initargs=(job, os.getpid()), env=_ONE_THREAD
    )
    running: dict[Future, tuple[int, bytes]] = {}
    try:
        try:
            pool.submit(int).result()
        except BrokenProcessPool as error:
            raise IfonlyError(
                "A worker could not load the model. Use one job, or see that the model's code can "
                "be imported in a new process and that there is memory for each worker."
            ) from error
        while True:
            for case in itertools.islice(cases, depth - len(running)):
                try:
                    running[pool.submit(work, "", case[1])] = case
                except BrokenProcessPool:
                    return [*running.values(), case]
            if not running:
                return []
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if isinstance(future.exception(), BrokenProcessPool):
                    return list(running.values())
                yield running.pop(future)[0], future.result()
    finally:
        pool.shutdown(kill_workers=True)


def _start(job: Job | bytes, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    receive("", job)


def _end_with(parent: int) -> None:
    """A killed parent cannot stop its workers."""
    if sys.platform == "win32":  # where an orphan keeps its parent's id
        multiprocessing.parent_process().join()
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    os._exit(1)


def on_cluster(job: Job, cases: Cases, scheduler: str, study: Path) -> Finished:
    """A plugin hands the job to each worker once, also to those that join later."""
    distributed = require("distributed", "dask", "--scheduler")
    # Named for the study, so that a resume replaces the plugin that a killed run left behind.
    identity = hashlib.sha256(f"{study.resolve()} {study.stat().st_ino}".encode())
    name = f"ifonly-{identity.hexdigest()[:16]}"

    class Delivery(distributed.WorkerPlugin):  # type: ignore[name-defined]
        def __init__(self, pickled: bytes) -> None:
            self.pickled = pickled

        def setup(self, worker: Any) -> None:
            receive(name, self.pickled)

        def teardown(self, worker: Any) -> None:
            forget(name)

    delivery = Delivery(job.pickled())
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IfonlyError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). Check the address."
        ) from error
    with client:
        try:
            try:
                client.register_plugin(delivery, name=name)
            except Exception as error:
                raise IfonlyError(
                    f"The Dask workers could not load the model ({cause(error)})."
                    " Install this version of ifonly and the model's packages on each of them."
                ) from error
            # Dask blames every case that a dying worker had queued, so those then run alone.
            for suspect in (yield from _dispatch(distributed, client, cases, name)):
                if (yield from _dispatch(distributed, client, iter([suspect]), name)):
                    yield suspect[0], _CRASH
        finally:
            with contextlib.suppress(Exception):  # it must not hide why the run ended
                client.unregister_worker_plugin(name)


def _dispatch(distributed: Any, client: Any, cases: Cases, name: str) -> Any:
    """Yields finished cases, and returns those whose workers died."""
    running: dict[Any, tuple[int, bytes]] = {}
    suspects: list[tuple[int, bytes]] = []
    finishing = distributed.as_completed(loop=client.loop)
    while True:
        depth = 2 * max(1, sum(client.nthreads().values()))
        for number, window in itertools.islice(cases, max(0, depth - len(running))):
            future = client.submit(work, name, window, pure=False)
            running[future] = number, window
            finishing.add(future)
        if not running:
            return suspects
        for future in finishing.next_batch():
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                suspects.append(running.pop(future))
                continue
            except Exception as error:
                raise IfonlyError(
                    f"The Dask cluster failed ({cause(error)}). The finished "
                    "cases are kept: run the same command again."
                ) from error
            yield running.pop(future)[0], outcome
