"""all_beats.csv: a row for each beat in a results directory. Imports nothing heavy."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ...storage.current_results import ResultRow
from ...storage.studies import StudyResult
from ...utils.errors import InputError
from .sheet import Cells, Sheet, TableFormat, format_cells

_BEATS_FORMAT = TableFormat(
    columns=(
        *("folder", "id", "file", "pane", "study", "stage", "chosen_for_study", "view", "status", "method", "read_by"),
        *("beat", "ed_frame", "es_frame", "kind", "counted", "left_out", "corrected"),
        *("ef_percent", "edv_ml", "esv_ml", "endocardial_strain_percent"),
    ),
    signature_columns=("folder", "chosen_for_study"),
    min_signature_count=2,
)


def write_beats_table(path: Path, rows: Sequence[ResultRow], studies: Sequence[StudyResult]) -> None:
    """Leave an existing file unchanged unless all its columns are generated: a beat has no key to merge by."""
    try:
        sheet = Sheet.read(path, _BEATS_FORMAT)
    except InputError:
        return
    selected_directories = {row.result.directory for study in studies for row in study.selected_rows}
    beat_cells = [cells for row in rows for cells in _iter_beat_cells(row, selected_directories)]
    if not (sheet.is_new or sheet.has_user_columns) if path.exists() else beat_cells:
        replace(sheet, lines=[]).write(beat_cells, {})


def _iter_beat_cells(row: ResultRow, selected_directories: Container[Path]) -> Iterator[Cells]:
    study = row.study
    for role, view in row.record.views.items():
        measurement, edited_frames = view.measurement, view.segmentation.user_edited_frames
        clip_values = {
            "folder": row.result.directory.name,
            "id": row.id,
            "file": view.identity.source_filename,
            "pane": view.identity.pane,
            "study": study and study.name,
            "stage": study and study.stage,
            "chosen_for_study": study and row.result.directory in selected_directories,
            "view": view.segmentation.view if role == "single" else role,
            "status": measurement.status,
            "method": measurement.method,
            "read_by": row.record.signature.reader,
        }
        for number, beat in enumerate(measurement.beats, 1):
            is_counted = beat.is_counted and measurement.ef_percent is not None
            flags = {"counted": is_counted, "corrected": not edited_frames.isdisjoint(beat.span)}
            yield format_cells({**vars(beat), **clip_values, **flags, "beat": number})
