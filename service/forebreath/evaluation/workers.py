"""Where trials run: in this process, on this computer's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from forebreath.evaluation.trial import Outcome, Trial, run_trial
from forebreath_client.errors import InputError

Tag = TypeVar("Tag")

QUEUED_EACH = 4  # Trials that wait for each worker. It bounds how many traces are in memory.
CLUSTER_QUEUE = 512  # Workers may join a cluster at any time, so this does not go by their number.
CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None
    capacity: int = 1

    def run(self, trials: Iterable[tuple[Tag, Trial]]) -> Iterator[tuple[Tag, Outcome]]:
        """Outcomes as they finish. Trials are drawn only as there is room for them."""
        if self.executor is None:
            yield from ((tag, run_trial(trial)) for tag, trial in trials)
            return
        pending: dict[Future[Outcome], Tag] = {}
        try:
            for tag, trial in trials:
                pending[self.executor.submit(run_trial, trial)] = tag
                if len(pending) >= self.capacity:
                    yield from _finished(pending)
            while pending:
                yield from _finished(pending)
        except BrokenExecutor:
            raise InputError("a worker died, perhaps for lack of memory; run the same command to go on") from None


def _finished(pending: dict[Future[Outcome], Tag]) -> Iterator[tuple[Tag, Outcome]]:
    for future in wait(pending, return_when=FIRST_COMPLETED).done:
        try:
            outcome = future.result()
        except BrokenExecutor:
            raise
        except Exception as error:  # `run_trial` raises nothing, so this is the cluster's own trouble.
            raise InputError(f"the cluster lost a trial ({error!r}); run the same command to go on") from None
        yield pending.pop(future), outcome


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if parent := multiprocessing.parent_process():

        def leave() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=leave, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r}: {error}") from None
    with client:
        yield Workers(client.get_executor(pure=False), CLUSTER_QUEUE)


@contextmanager
def start_workers(jobs: int, cluster: str | None = None) -> Iterator[Workers]:
    if cluster is not None:
        with _cluster(cluster) as workers:
            yield workers
    elif jobs == 1:
        yield Workers()
    else:
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent)
        try:
            yield Workers(pool, QUEUED_EACH * jobs)
        finally:
            pool.shutdown(cancel_futures=True)
