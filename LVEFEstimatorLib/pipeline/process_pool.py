"""One process for each core. Imports nothing heavy, so that they can start while the inputs are still being listed."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from ..utils.process_setup import set_up_process

# More would be wasted on an input that turns out to be one clip, or to be finished.
_PRESTARTED_PROCESS_COUNT = 4


class _WorkerProcess(NamedTuple):
    executor: ProcessPoolExecutor
    pid: "Future[int]"


def count_available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerPool:
    """Each process has an executor of its own, so that a crash costs only the job that it was running."""

    def __init__(self, process_count: int) -> None:
        self._process_count = process_count
        self._idle_workers: list[_WorkerProcess] = []

    def prestart_workers(self) -> None:
        self._idle_workers += [_start_worker() for _ in range(min(self._process_count, _PRESTARTED_PROCESS_COUNT))]

    def run_jobs[Job, Value](
        self, function: Callable[[Job, int], Value], jobs: Iterable[Job]
    ) -> Generator[tuple[Job, "Future[Value]"], None, None]:
        """Call `function` with each job and its thread count. A job whose process crashes is retried once."""
        pending_jobs, retried_jobs = deque(jobs), set()
        process_count = min(self._process_count, len(pending_jobs))
        running_jobs: dict[Future[Value], tuple[Job, _WorkerProcess]] = {}

        def submit_jobs() -> None:
            while pending_jobs and len(running_jobs) < process_count:
                worker = self._idle_workers.pop() if self._idle_workers else _start_worker()
                thread_count = max(1, count_available_cores() // process_count)
                with suppress(BrokenProcessPool):
                    future = worker.executor.submit(function, pending_jobs[0], thread_count)
                    running_jobs[future] = pending_jobs.popleft(), worker

        try:
            submit_jobs()
            while running_jobs:
                for future in wait(running_jobs, return_when=FIRST_COMPLETED).done:
                    job, worker = running_jobs.pop(future)
                    has_crashed = isinstance(future.exception(), BrokenProcessPool)
                    self._idle_workers += [] if has_crashed else [worker]
                    if should_retry := has_crashed and job not in retried_jobs:
                        retried_jobs.add(job)
                        pending_jobs.append(job)
                    submit_jobs()
                    if not should_retry:
                        yield job, future
        finally:
            for _, worker in running_jobs.values():
                worker.executor.shutdown()

    def close(self) -> None:
        """Terminate the idle workers. They hold nothing to save, and unloading their libraries would be slow."""
        while self._idle_workers:
            executor, pid = self._idle_workers.pop()
            for child in multiprocessing.active_children() if pid.exception() is None else ():
                if child.pid == pid.result():
                    child.terminate()
            executor.shutdown()


def _start_worker() -> _WorkerProcess:
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _initialize_worker)
    pid = executor.submit(os.getpid)
    executor.submit(_preload_modules)
    return _WorkerProcess(executor, pid)


def _initialize_worker() -> None:
    set_up_process()
    # The main process handles Ctrl+C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _preload_modules() -> None:
    import_module(f"{__package__}.task_runner")


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
