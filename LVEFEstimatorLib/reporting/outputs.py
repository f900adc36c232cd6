"""The entry point that writes every derived file at the top of a results directory. Imports nothing heavy."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from ..storage import layout
from ..storage.current_results import ResultRow
from ..storage.snapshot import ResultsSnapshot
from ..storage.studies import StudyResult
from .html.page import write_report
from .methods_file import write_methods
from .tables.beats import write_beats_table
from .tables.results import get_row_order, write_revisions_table, write_summary_table
from .tables.studies import write_studies_table


def write_reports(snapshot: ResultsSnapshot, last: Sequence[str] = (), include_report: bool = True) -> None:
    """Write the tables, the methods text and the report, and change nothing else.

    Rows keep the order of results.csv, but those of the directories named in `last` come last. An error in one file
    is raised after the others have been written.
    """
    directory, reader = snapshot.path, snapshot.reader
    order = get_row_order(directory / layout.SUMMARY_FILENAME, snapshot.rows, last)
    rows, latest_rows = ([unsorted[index] for index in order] for unsorted in (snapshot.rows, snapshot.latest_rows))
    studies = _sort_studies(snapshot.studies, rows)
    with ExitStack() as writers:
        writers.callback(write_revisions_table, directory / layout.REVISIONS_TABLE_FILENAME, latest_rows)
        writers.callback(write_studies_table, directory / layout.STUDIES_TABLE_FILENAME, studies)
        writers.callback(write_methods, directory / layout.METHODS_FILENAME, rows, studies, reader)
        writers.callback(write_beats_table, directory / layout.ALL_BEATS_FILENAME, rows, studies)
        if include_report:
            writers.callback(write_report, directory / layout.REPORT_FILENAME, rows, reader, studies)
        write_summary_table(directory / layout.SUMMARY_FILENAME, rows, last)


def _sort_studies(studies: Iterable[StudyResult], rows: Sequence[ResultRow]) -> list[StudyResult]:
    """Sort each study's rows as in `rows`, and the studies by their first rows."""
    positions = {row.result.directory: index for index, row in enumerate(rows)}

    def get_position(row: ResultRow) -> int:
        return positions[row.result.directory]

    studies = [replace(study, rows=tuple(sorted(study.rows, key=get_position))) for study in studies]
    return sorted(studies, key=lambda study: get_position(study.rows[0]))
