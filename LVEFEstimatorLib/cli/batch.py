"""Running the requests of `lvef analyze`, and reporting their progress."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ..core.ef_classes import round_half_up
from ..core.finding_catalogue import Status
from ..pipeline.cohort import run_cohort
from ..pipeline.executors import TaskResults, run_tasks_in_pool, run_tasks_in_process, run_tasks_on_dask
from ..pipeline.planner import RequestOutcome
from ..pipeline.process_pool import WorkerPool
from ..pipeline.request import AnalysisRequest
from ..pipeline.tasks import Task
from ..storage.repository import ResultsRepository
from ..storage.snapshot import ResultsSnapshot
from ..storage.studies import StudyResult
from .results import print_output_location, print_sync_conflicts
from .terminal import open_progress_bar, print_lines

# With more inputs than this, each gets one line.
_MAX_DETAILED_INPUT_COUNT = 10
_TERMINAL_INTERVAL_S, _LOG_INTERVAL_S = 0.2, 30
_REUSE_PHRASES = {"finished": "finished before, and skipped", "corrected": "corrected or accepted before, and kept"}


def run_requests(requests: Sequence[AnalysisRequest], options: Namespace, pool: WorkerPool) -> Counter[Status]:
    """Return how many results have each status."""
    repository, directories, scheduler = ResultsRepository(options.out), set[Path](), options.scheduler
    status_counts, reuse_counts = Counter[Status](), Counter[str]()

    def execute_tasks(tasks: Sequence[Task]) -> TaskResults:
        if len(requests) == 1 and not scheduler:
            with open_progress_bar() as progress:
                task_results = list(run_tasks_in_process(tasks, progress))
            yield from task_results
        else:
            results = run_tasks_on_dask(tasks, scheduler) if scheduler else run_tasks_in_pool(tasks, pool)
            # Skipped clips do not count, so that the estimate of the time left is right.
            interval_s = _TERMINAL_INTERVAL_S if sys.stderr.isatty() else _LOG_INTERVAL_S
            yield from tqdm(results, total=len(tasks), unit="clip", smoothing=0.05, mininterval=interval_s)

    def print_studies(snapshot: ResultsSnapshot) -> None:
        for study in snapshot.studies:
            study_directories = (result.directory for row in study.rows for result in row.history)
            if len(study.rows) > 1 and not directories.isdisjoint(study_directories):
                print_lines(_format_study_line(study))
        print_sync_conflicts(snapshot)

    for outcome in run_cohort(requests, repository, execute_tasks, options.overwrite, options.reader, print_studies):
        result = outcome.result
        directories.add(result.directory)
        status_counts[result.record.measurement.status] += 1
        reuse_counts[outcome.disposition] += 1
        is_other_view = outcome.request.precheck_view and result.record.segmentation.view == "other"
        if len(requests) <= _MAX_DETAILED_INPUT_COUNT:
            lines = outcome.summary_lines or [_format_outcome_line(outcome)]
            print_lines(*lines, f"  Results are in {result.directory}")
        elif outcome.disposition != "finished" and not is_other_view:
            print_lines(_format_outcome_line(outcome))
    clip_count = status_counts.total()
    statuses = ", ".join(f"{status_counts[status]} {status}" for status in ("ok", "review", "withheld", "error"))
    reuses = "".join(f"; {count} {phrase}" for name, phrase in _REUSE_PHRASES.items() if (count := reuse_counts[name]))
    print_lines(f"{clip_count} {'clip' if clip_count == 1 else 'clips'}: {statuses}{reuses}.")
    print_output_location(repository)
    return status_counts


def _format_outcome_line(outcome: RequestOutcome) -> str:
    measurement, request = outcome.result.record.measurement, outcome.request
    title = f"{request.study.title}, {request.title}" if request.study and request.precheck_view else request.title
    ef_percent = measurement.ef_percent
    text = " ".join(measurement.reasons) if ef_percent is None else f"EF {round_half_up(ef_percent)}%"
    phrase = _REUSE_PHRASES.get(outcome.disposition)
    return f"{title}: {measurement.status}: {text}" + (f" ({phrase})" if phrase else "")


def _format_study_line(study: StudyResult) -> str:
    measurement, ef_percent = study.record.measurement, study.record.measurement.ef_percent
    values = [] if ef_percent is None else [f"EF {round_half_up(ef_percent)}% ({measurement.method})."]
    return " ".join([f"Study {study.title}: {measurement.status}:", *values, *measurement.reasons])
