"""Where tasks run: in this process, in one process for each core, or on a Dask cluster.

Only the workers import what analysis needs.
"""

import gc
from collections.abc import Generator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing

from ..utils.errors import InputError, import_optional, to_input_error
from ..utils.progress import ProgressCallback, ignore_progress
from .process_pool import WorkerPool
from .tasks import Task, TaskResult

type TaskResults = Generator[tuple[Task, TaskResult], None, None]
_WORKER_CRASH_MESSAGE = (
    "The process that analysed this clip ended unexpectedly. The file may be damaged, or memory may have run out."
)
_CONNECT_TIMEOUT_S = 15


def run_tasks_in_process(tasks: Sequence[Task], progress: ProgressCallback) -> TaskResults:
    for task in tasks:
        yield task, _run_worker_task(task, None, progress)


def run_tasks_in_pool(tasks: Sequence[Task], pool: WorkerPool) -> TaskResults:
    with closing(pool.run_jobs(_run_worker_task, tasks)) as completed_jobs:
        for task, future in completed_jobs:
            try:
                task_result = future.result()
            except BrokenProcessPool:
                task_result = TaskResult.from_error(task.request, InputError(_WORKER_CRASH_MESSAGE))
            except Exception as error:
                task_result = TaskResult.from_error(task.request, to_input_error(error))
            yield task, task_result


def run_tasks_on_dask(tasks: Sequence[Task], address: str) -> TaskResults:
    """The workers need this release, and the same paths to the inputs, the model and the results."""
    distributed = import_optional("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error

    def run_batch(batch: Sequence[Task]) -> Generator[tuple[Task, TaskResult], None, list[Task]]:
        """Return the tasks that Dask gave up on because workers kept dying."""
        tasks_by_future = dict(zip(client.map(_run_worker_task, batch, thread_count=1, pure=False), batch, strict=True))
        abandoned_tasks = []
        for future in distributed.as_completed(tasks_by_future, loop=client.loop):
            task = tasks_by_future.pop(future)
            try:
                task_result = future.result()
            except distributed.KilledWorker:
                abandoned_tasks.append(task)
            except Exception as error:  # Such as a worker without this library, or a scheduler that has gone.
                raise InputError(f"The Dask cluster failed ({error!r}). The same command goes on from here.") from error
            else:
                yield task, task_result
        return abandoned_tasks

    with client:
        # Dask blames a worker's death on every task that it held. Run alone, only the task at fault fails again.
        for task in (yield from run_batch(tasks)):
            if (yield from run_batch([task])):
                yield task, TaskResult.from_error(task.request, InputError(_WORKER_CRASH_MESSAGE))


def _run_worker_task(task: Task, thread_count: int | None, progress: ProgressCallback = ignore_progress) -> TaskResult:
    from ..utils.threads import limit_threads
    from .task_runner import run_task

    if thread_count:
        limit_threads(thread_count)
        # A worker seldom collects by itself, and an error may have left the last clip's frames in a cycle.
        gc.collect(0)
    return run_task(task, progress)
