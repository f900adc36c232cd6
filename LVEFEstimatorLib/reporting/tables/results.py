"""results.csv, with a row for each clip, and readings.csv, with a row for each revision. Imports nothing heavy."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...export.file_names import MASKS
from ...storage.current_results import ResultRow, list_row_revisions
from ...storage.migrations.tables import infer_filled_columns, to_legacy_checksums
from ...storage.schema import CORE_MEASUREMENT_FIELDS, GUIDELINE_MEASUREMENT_FIELDS, MEASUREMENT_FIELDS, Checksums
from ...storage.stored_result import ResultState
from ...utils.errors import InputError
from .sheet import CLIP_KEY_COLUMN, FILLED_COLUMN, Cells, Sheet, TableFormat, format_cells

_RESULT_COLUMNS = (
    *("source", "folder", "status", *CORE_MEASUREMENT_FIELDS, "beats", "corrected", "automatic_ef_percent"),
    *("reasons", "model", "method", "software_version", "id", "reviewed", "rules", "visual_estimate_ef_percent"),
    *("read_by", "read_at", "reading_number", "view", "pane"),
)
_STUDY_COLUMNS = ("study", "study_uid", "patient_id", "study_date", "sex", *GUIDELINE_MEASUREMENT_FIELDS)
SUMMARY_FORMAT = TableFormat(
    columns=(*_RESULT_COLUMNS, "row_remark", *_STUDY_COLUMNS, "reason_codes", CLIP_KEY_COLUMN, FILLED_COLUMN),
    signature_columns=("source", "folder", "status", "ef_percent"),
    min_signature_count=3,
    foreign_message=(
        "{path} is not a table of LVEFEstimator's, but another program's. Move it away, or choose another folder."
    ),
    # A spreadsheet may have converted a name into a number or a date.
    match_rules=("source ~folder", "source ~id", "folder", "id", "~folder", "source", CLIP_KEY_COLUMN),
    editable_columns=("id", "study", "patient_id", "study_date", "sex"),
    label_columns=("folder", "source", "id"),
)
_REVISIONS_FORMAT = TableFormat(
    columns=(*_RESULT_COLUMNS, "masks", *_STUDY_COLUMNS),
    signature_columns=("read_by",),
    match_rules=("masks",),
    label_columns=("masks", "folder", "read_by", "read_at"),
)


def validate_summary_table(path: Path) -> bool:
    """Raise InputError if the file is another program's. Return False if it does not mark its generated cells yet."""
    sheet = Sheet.read(path, SUMMARY_FORMAT)
    return sheet.is_new or FILLED_COLUMN not in sheet.added_columns


def get_row_order(path: Path, rows: Sequence[ResultRow], last: Sequence[str] = ()) -> list[int]:
    """Return the indices of `rows`: those in the table at `path`, then new ones, then the directories in `last`."""
    line_indices, ranks = {}, {name: rank for rank, name in enumerate(last)}
    with suppress(InputError):
        line_indices = Sheet.read(path, SUMMARY_FORMAT).match_rows(list(map(_list_aliases, rows)))

    def get_position(index: int) -> tuple[int, bool, int]:
        return ranks.get(rows[index].result.directory.name, -1), index not in line_indices, line_indices.get(index, 0)

    return sorted(range(len(rows)), key=get_position)


def write_summary_table(path: Path, rows: Sequence[ResultRow], last: Sequence[str] = ()) -> None:
    """Write `rows`, which are in the order that `get_row_order` gives for `last`."""
    sheet, last_count = Sheet.read(path, SUMMARY_FORMAT), len({row.result.directory.name for row in rows} & {*last})
    line_indices = sheet.match_rows(list(map(_list_aliases, rows)))
    for row_index, line_index in line_indices.items() if FILLED_COLUMN in sheet.added_columns else ():
        line = sheet.lines[line_index]
        filled_columns = infer_filled_columns(sheet.get_cells(line), rows[row_index].history)
        line[sheet.column_indices[FILLED_COLUMN]] = " ".join(filled_columns)
    sheet.write(list(map(_build_cells, rows)), line_indices, last_count)


def write_revisions_table(path: Path, rows: Sequence[ResultRow]) -> None:
    """Write nothing until a clip has been reviewed, nor over another program's file."""
    try:
        sheet = Sheet.read(path, _REVISIONS_FORMAT)
    except InputError:
        return
    if not sheet.is_new or any(ResultState.REVIEWED in row.result.state for row in rows):
        revision_cells = [
            _build_cells(replace(row, result=revision)) | format_cells({"masks": revision.get_relative_path(MASKS)})
            for row in rows
            for revision in list_row_revisions(row)
        ]
        sheet.write(revision_cells, sheet.match_rows([[cells] for cells in revision_cells]), len(revision_cells))


def _build_cells(row: ResultRow) -> Cells:
    record, study = row.record, row.study
    measurement, segmentation, bookkeeping = record.measurement, record.segmentation, record.bookkeeping
    signature, checksums = bookkeeping.signature, _get_checksums(row)
    # The file that replaces an unreadable one is taken for the same clip.
    is_unreadable = measurement.status == "error" and not record.has_masks
    values = {
        **{name: getattr(measurement, name) for name in (*MEASUREMENT_FIELDS, "status", "method")},
        **{name: getattr(segmentation, name) for name in ("corrected", "automatic_ef_percent", "rules", "view")},
        "source": row.source,
        "id": row.id,
        "folder": row.result.directory.name,
        "pane": record.identity.pane,
        "beats": sum(beat.is_counted for beat in measurement.beats),
        "reasons": " ".join(measurement.reasons),
        "reason_codes": " ".join(measurement.reason_codes),
        "model": segmentation.provenance.model_name,
        "software_version": bookkeeping.software_version,
        "reviewed": bookkeeping.reviewed,
        "visual_estimate_ef_percent": record.visual_estimate and record.visual_estimate.ef_percent,
        "read_by": signature and signature.reader,
        "read_at": signature and signature.time,
        "reading_number": (signature and signature.number) or None,
        "row_remark": row.remark,
        "study": study and study.title,
        "study_uid": study and study.uid,
        "patient_id": study and study.patient_id,
        "study_date": study and study.date,
        "sex": measurement.body and measurement.body.sex,
        CLIP_KEY_COLUMN: None if is_unreadable else _compute_clip_key(checksums),
    }
    return format_cells(values)


def _list_aliases(row: ResultRow) -> list[Cells]:
    checksums = _get_checksums(row)
    return [
        format_cells({"source": clip.source, "folder": result.directory.name, "id": clip.id, CLIP_KEY_COLUMN: key})
        for key in map(_compute_clip_key, dict.fromkeys((checksums, to_legacy_checksums(checksums))))
        for result in (row.result, *row.history)
        for clip in [result.record.identity]
    ]


def _get_checksums(row: ResultRow) -> Checksums:
    """Take them from the history, since the row of a reader who has not read the clip has none."""
    return (*row.history, row.result)[0].record.identity.source_sha256


def _compute_clip_key(checksums: Checksums) -> str:
    # The prefix keeps a spreadsheet from parsing the key as a number.
    return f"k{hashlib.sha256(' '.join(checksums).encode()).hexdigest()[:12]}" if checksums else ""
