"""report.html: every study and clip on one page that needs no other file and no network. Imports nothing heavy."""

from collections.abc import Iterable
from pathlib import Path

from ...storage.current_results import ResultRow, sort_by_review_priority
from ...storage.studies import StudyResult
from ...utils.atomic_write import write_atomically

_GENERATOR_META_TAG = b'<meta name="generator" content="LVEFEstimator">'


def write_report(
    path: Path, rows: Iterable[ResultRow], reader: str | None = None, studies: Iterable[StudyResult] = ()
) -> None:
    """Write the page one row at a time. `rows` includes the studies' clips. Another program's file is left alone."""
    if is_unrecognized_report(path):
        return
    from .environment import create_environment  # It imports Jinja2 and NumPy.

    studies = sort_by_review_priority(studies)
    study_rows = [row for study in studies for row in study.rows]
    study_directories = {row.result.directory for row in study_rows}
    clips = sort_by_review_priority(row for row in rows if row.result.directory not in study_directories)
    template = create_environment().get_template("report.html")
    chunks = template.generate(studies=studies, study_rows=study_rows, clips=clips, reader=reader)
    with (
        write_atomically(path) as partial_path,
        partial_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.writelines(chunks)


def is_unrecognized_report(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return _GENERATOR_META_TAG not in file.read(500)
