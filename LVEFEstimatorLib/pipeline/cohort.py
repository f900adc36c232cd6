"""Analysing many inputs into one results directory. An interruption loses only the clips in progress."""

import shutil
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from ..storage.repository import ResultsRepository
from ..storage.snapshot import ResultsSnapshot
from ..utils.errors import InputError
from .executors import TaskResults
from .planner import CohortPlanner, RequestOutcome
from .publication import publish_results, validate_output_directory
from .request import AnalysisRequest
from .tasks import Task, TaskResult

type TaskExecutor = Callable[[Sequence[Task]], TaskResults]
# results.csv is always rewritten entirely, so a long one is rewritten less often.
_MIN_WRITE_INTERVAL_S, _WRITE_INTERVAL_FACTOR = 1, 30


def run_cohort(
    requests: Sequence[AnalysisRequest],
    repository: ResultsRepository,
    executor: TaskExecutor,
    overwrite: bool = False,
    reader: str | None = None,
    on_published: Callable[[ResultsSnapshot], object] = lambda snapshot: None,
) -> Iterator[RequestOutcome]:
    """Yield the reusable results, and then each new one as it finishes. The tables and the report follow."""
    validate_output_directory(repository)
    planner, next_write_s = CohortPlanner(repository, requests, overwrite), time.monotonic() + _MIN_WRITE_INTERVAL_S

    def publish_interim_results(include_report: bool) -> None:
        # A spreadsheet may hold a table open for a while.
        with suppress(InputError):
            publish_results(repository, reader, include_report, planner.new_directory_names, include_exam_files=False)

    try:
        with (
            repository.create_staging_directory() as staging_directory,
            closing(_run_requests(planner, requests, executor, staging_directory)) as outcomes,
        ):
            for outcome in outcomes:
                yield outcome
                if outcome.disposition == "analysed" and (start_s := time.monotonic()) > next_write_s:
                    publish_interim_results(include_report=False)
                    end_s = time.monotonic()
                    next_write_s = end_s + max(_MIN_WRITE_INTERVAL_S, _WRITE_INTERVAL_FACTOR * (end_s - start_s))
    except BaseException:  # Includes Ctrl+C.
        publish_interim_results(include_report=True)
        raise
    on_published(publish_results(repository, reader, last_names=planner.new_directory_names))


def _run_requests(
    planner: CohortPlanner, requests: Iterable[AnalysisRequest], executor: TaskExecutor, staging_directory: Path
) -> Generator[RequestOutcome, None, None]:
    pending_tasks, plan_request = list[Task](), partial(planner.plan_request, staging_directory=staging_directory)

    def dispatch_steps(steps: Iterable[RequestOutcome | Task]) -> Iterator[RequestOutcome]:
        for step in steps:
            if isinstance(step, Task):
                pending_tasks.append(step)
            else:
                yield step

    yield from dispatch_steps(map(plan_request, requests))
    while pending_tasks:
        tasks, pending_tasks = pending_tasks, []
        with closing(executor(tasks)) as task_results:
            for task, task_result in task_results:
                if task_result.subrequests:
                    yield from dispatch_steps(map(plan_request, planner.split_request(task.request, task_result)))
                else:
                    yield from dispatch_steps([_commit_or_record_error(planner, task, task_result)])


def _commit_or_record_error(planner: CohortPlanner, task: Task, task_result: TaskResult) -> RequestOutcome | Task:
    """A result that cannot be committed, as when one of its files is open, stops no other."""
    try:
        return planner.commit_task_result(task, task_result)
    except InputError as error:
        return planner.commit_task_result(task, TaskResult.from_error(task.request, error))
    finally:
        if task_result.staged_directory:
            shutil.rmtree(task_result.staged_directory, ignore_errors=True)
