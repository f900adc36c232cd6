"""studies.csv: a row for each study, or for each stage of a stress echo. Imports nothing heavy."""

from collections.abc import Sequence
from pathlib import Path
from statistics import stdev

from ...core.choices import PAIR_ROLES, ViewRole
from ...storage.current_results import ResultRow
from ...storage.schema import ResultRecord
from ...storage.studies import StudyResult
from ...utils.errors import InputError
from .sheet import FILLED_COLUMN, Cells, Sheet, TableFormat, format_cells

_MEASUREMENT_COLUMNS = (
    *("status", "method", "ef_percent", "ef_low_percent", "ef_high_percent", "edv_ml", "esv_ml", "stroke_volume_ml"),
    *("bsa_m2", "edv_index_ml_m2", "esv_index_ml_m2", "ef_grade", "size_grade", "failure_class", "heart_rate_bpm"),
    "endocardial_strain_percent",
)
_VIEW_COLUMNS = ("ef_percent", "other_loops", "other_ef_min_percent", "other_ef_max_percent", "ef_sd_percent")
_IDENTITY_COLUMNS = ("patient_id", "study_date")
_STUDIES_FORMAT = TableFormat(
    columns=(
        *("study", "stage", "study_uid", *_IDENTITY_COLUMNS, *_MEASUREMENT_COLUMNS, "corrected", "reviewed"),
        *("reasons", "notes", "why_chosen"),
        *(f"{role}_{name}" for role in PAIR_ROLES for name in (*_VIEW_COLUMNS, "source", "pane", "folder")),
        *("files", "folder", "study_key", "reason_codes", FILLED_COLUMN),
    ),
    signature_columns=("study_key", "why_chosen"),
    foreign_message="{path} is another program's, so the studies are not listed. Move it away, and try again.",
    # A study gets a new key when its clips are regrouped.
    match_rules=("study_key", "~study stage study_uid"),
    editable_columns=_IDENTITY_COLUMNS,
    label_columns=("study_key", "study", "stage"),
)


def write_studies_table(path: Path, studies: Sequence[StudyResult]) -> None:
    """Raise InputError if there are studies to list and the file is another program's."""
    is_identified = any(study.label.patient_id or study.label.date for study in studies)
    try:
        sheet = Sheet.read(path, _STUDIES_FORMAT, optional_columns=() if is_identified else _IDENTITY_COLUMNS)
    except InputError:
        if studies:
            raise
        return
    if studies or not sheet.is_new:
        rows = list(map(_build_cells, studies))
        sheet.write(rows, sheet.match_rows([[cells] for cells in rows]))


def _build_cells(study: StudyResult) -> Cells:
    label, measurement = study.label, study.record.measurement
    values = {
        **{name: getattr(measurement, name) for name in _MEASUREMENT_COLUMNS},
        "study": label.name,
        "stage": label.stage,
        "study_uid": label.uid,
        "patient_id": label.patient_id,
        "study_date": label.date,
        "corrected": study.record.segmentation.corrected,
        "reviewed": study.record.bookkeeping.reviewed,
        "reasons": " ".join(measurement.reasons),
        "reason_codes": " ".join(measurement.reason_codes),
        "notes": " ".join(measurement.notes),
        "why_chosen": " ".join(study.selection_reasons),
        "files": len(study.rows),
        "folder": study.relative_directory,
        "study_key": label.key,
    }
    for view in study.selected_views:
        values |= _build_view_values(view.view, view.row.record, view.row, view.alternative_rows)
    if pair := study.given_pair:
        for role, record in pair.record.views.items():
            values |= _build_view_values(role, record, pair, ())
    return format_cells(values)


def _build_view_values(
    role: ViewRole, record: ResultRecord, row: ResultRow, alternative_rows: Sequence[ResultRow]
) -> dict[str, object]:
    ef_percent = record.measurement.ef_percent
    other_efs = [other.record.measurement.ef_percent or 0.0 for other in alternative_rows]
    return {
        f"{role}_ef_percent": ef_percent,
        f"{role}_other_loops": len(other_efs),
        f"{role}_other_ef_min_percent": min(other_efs, default=None),
        f"{role}_other_ef_max_percent": max(other_efs, default=None),
        f"{role}_ef_sd_percent": stdev([ef_percent or 0.0, *other_efs]) if other_efs else None,
        f"{role}_source": record.identity.source,
        f"{role}_pane": record.identity.pane,
        f"{role}_folder": row.result.directory.name,
    }
