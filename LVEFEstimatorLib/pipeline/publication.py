"""Deriving the studies, the tables and the report from the stored results. Imports nothing heavy."""

from collections.abc import Sequence

from ..reporting.outputs import write_reports
from ..reporting.tables.results import validate_summary_table, write_summary_table
from ..storage.layout import SUMMARY_FILENAME
from ..storage.repository import ResultsRepository
from ..storage.snapshot import ResultsSnapshot
from ..utils.errors import InputError


def validate_output_directory(repository: ResultsRepository) -> None:
    """Raise InputError if results.csv is another program's. Call it before changing any result."""
    if not validate_summary_table(repository.path / SUMMARY_FILENAME):
        # The table does not say yet which cells the user typed, and only the unchanged results can tell.
        with repository.acquire_lock():
            rows = repository.list_rows()
            try:
                write_summary_table(repository.path / SUMMARY_FILENAME, rows)
            except InputError:
                # Once the records have lost their identifiers, those in the table would count as typed, and stay.
                if any(row.study and row.study.has_identifiers for row in rows):
                    raise


def publish_results(
    repository: ResultsRepository,
    reader: str | None = None,
    include_report: bool = True,
    last_names: Sequence[str] = (),
    include_exam_files: bool = True,
) -> ResultsSnapshot:
    """Update the studies, and write the tables and the report with the latest revisions or with those of `reader`.

    The rows of the directories in `last_names` come last. The studies' exam files take longer than all the rest.
    """
    with repository.acquire_lock():
        latest = repository.update_studies()
        write_reports(snapshot := latest.with_reader(reader), last_names, include_report)
    if include_exam_files:
        repository.write_missing_exam_files(latest.studies)
    return snapshot
