"""All that the tables and the report are derived from. Imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .current_results import ResultRow, with_reader_revision
from .studies import StudyResult, build_study_results


@dataclass(frozen=True)
class ResultsSnapshot:
    path: Path
    """The results directory."""
    rows: Sequence[ResultRow]
    studies: Sequence[StudyResult]
    reader: str | None
    """Whose revisions `rows` and `studies` show; None for the latest."""
    latest_rows: Sequence[ResultRow]
    """The same rows in the same order, with their latest revisions."""

    def with_reader(self, reader: str | None) -> "ResultsSnapshot":
        """Show the revisions by `reader`. A study's directory, like a clip's, still holds the latest."""
        if not reader:
            return self
        rows = [with_reader_revision(row, reader) for row in self.latest_rows]
        directories = {study.label.key: study.relative_directory for study in self.studies}
        studies = [
            replace(study, relative_directory=study.relative_directory or directories[study.label.key])
            for study in build_study_results(rows)
        ]
        return replace(self, rows=rows, studies=studies, reader=reader)
