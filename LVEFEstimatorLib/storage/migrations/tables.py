"""How the tables of earlier releases differ from the present ones."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ...utils.csv_reader import normalize_numeric_id, read_raw_csv
from ...utils.csv_writer import format_csv_cell
from ...utils.errors import InputError
from ..layout import STUDIES_TABLE_FILENAME, SUMMARY_FILENAME
from ..schema import Checksums
from ..stored_result import StoredResult

_COLUMNS_SINCE_0_3 = ("read_by", "read_at", "reading_number", "view", "pane", "row_remark")
_COLUMNS_SINCE_0_4 = (
    *("study", "study_uid", "patient_id", "study_date", "sex", "bsa_m2", "edv_index_ml_m2", "esv_index_ml_m2"),
    *("ef_grade", "size_grade", "area_length_ef_percent", "area_length_edv_ml", "area_length_esv_ml"),
    *("simpson_ef_percent", "simpson_edv_ml", "simpson_esv_ml", "peak_ejection_rate_ml_s", "peak_filling_rate_ml_s"),
    *("peak_ejection_rate_edv_s", "peak_filling_rate_edv_s"),
)


def list_later_columns(filename: str, headings: Collection[str]) -> list[str]:
    """List the columns that were introduced after a table was written. Any such heading in it is the user's."""
    if "filled_columns" in headings or "clip_key" in headings:
        return []
    columns = ["reason_codes"]
    if filename == SUMMARY_FILENAME:
        columns += _COLUMNS_SINCE_0_3 * {"reading_number", "row_remark"}.isdisjoint(headings)
        columns += _COLUMNS_SINCE_0_4 * (2 * len({*_COLUMNS_SINCE_0_4} & {*headings}) <= len(_COLUMNS_SINCE_0_4))
    return columns


def list_legacy_filled_columns(filename: str) -> list[str]:
    """List the editable columns that hold no typed cell in a table of release 0.4.1 or earlier."""
    return ["patient_id", "study_date"] if filename == STUDIES_TABLE_FILENAME else []


def infer_filled_columns(cells: Mapping[str, str], history: Iterable[StoredResult]) -> set[str]:
    """Return the identifier columns whose `cells` a record shows to be generated. Up to 0.4.1, they never went."""
    records = (item.record for result in history for item in (result, *result.revisions))
    columns = set()
    for study in filter(None, (record.identity.study for record in records)):
        patient_ids = map(normalize_numeric_id, (format_csv_cell(study.patient_id), cells["patient_id"]))
        if has_same_id := study.patient_id and len(set(patient_ids)) == 1:
            columns.add("patient_id")
        # A spreadsheet may have changed the date's format.
        if study.date and (has_same_id or study.date == cells["study_date"]):
            columns.add("study_date")
    return columns


def read_listed_directory_names(results_directory: Path) -> set[str]:
    """Up to release 0.2.0, results had no sequence number, and only results.csv named a clip's latest."""
    with suppress(InputError, ValueError):
        if (path := results_directory / SUMMARY_FILENAME).is_file():
            headings, lines = read_raw_csv(path, ("source", "folder", "status", "ef_percent"))
            index = headings.index("folder")
            return {line[index].strip() for line in lines if line[index:]}
    return set()


def to_legacy_checksums(checksums: Checksums) -> Checksums:
    """Up to release 0.4.1, a header whose data file had another name was identified by its own checksum alone."""
    return checksums[:1]
