"""Compare a results.csv with a laboratory's reference values, and report each row that is not compared."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import cast

from ..core.finding_catalogue import Status
from ..io.file_types import get_clip_stem
from ..utils.csv_reader import CsvRow, normalize_numeric_id, read_csv_table
from ..utils.errors import InputError
from .cases import QuantityValues, ReferenceComparison

_QUANTITY_COLUMN_ALIASES = {
    "ef_percent": ("ef", "lvef", "lvef percent", "ejection fraction", "reference ef", "ef reference", "ref ef"),
    "edv_ml": ("edv", "lvedv", "lvedv ml"),
    "esv_ml": ("esv", "lvesv", "lvesv ml"),
}
# In the order in which they are tried.
_KEY_COLUMN_ALIASES = {
    "id": ("clip id", "case id", "case"),
    "clip": ("source", "file", "filename", "path", "video"),
    "name": ("folder",),
    "study": ("study id",),
    "patient": ("patient id", "subject", "subject id"),
}


def compare_tables(
    results: Path, reference: Path, id_column: str | None = None, ef_column: str | None = None
) -> tuple[list[ReferenceComparison], list[str]]:
    """Return the rows that match, and a message for each other row of either file."""
    columns = dict.fromkeys(("source", "folder", "id", "status", *_QUANTITY_COLUMN_ALIASES), ())
    result_rows = read_csv_table(results, columns, ["source", "ef_percent"]).rows
    reference_rows, scale, notes = _read_reference(reference, id_column, ef_column)
    indices_by_name: dict[tuple[int, str], set[int]] = defaultdict(set)
    for index, row in enumerate(result_rows):
        for name in _iterate_result_names(row):
            for variant in _list_name_variants(name):
                indices_by_name[variant].add(index)

    matches: dict[int, list[tuple[CsvRow, QuantityValues]]] = defaultdict(list)
    for row in reference_rows:
        try:
            index = _match_row(row, indices_by_name, results.name)
            matches[index].append((row, _parse_quantities(row, scale, reference, notes)))
        except ValueError as error:
            notes.append(f"{_format_location(reference, row)}: {error}.")
    comparisons = []
    for index, row in enumerate(result_rows):
        location = f'{results.name}, line {row.line_number}, "{next(_iterate_result_names(row), "")}"'
        if not matches[index]:
            notes.append(f"{location}: no usable row of {reference.name} matches it.")
            continue
        (first, values), *repeats = matches[index]
        if any(other_values != values for _, other_values in repeats):
            line_numbers = ", ".join(str(match.line_number) for match, _ in matches[index])
            notes.append(f"{location}: lines {line_numbers} of {reference.name} disagree on it.")
            continue
        notes += [f"{_format_location(reference, match)}: it repeats line {first.line_number}." for match, _ in repeats]
        comparisons.append(comparison := _build_comparison(row, first, values, location))
        if comparison.predicted["ef_percent"] is None:
            notes.append(f"{location}: it has no EF ({comparison.status}).")
    return comparisons, notes


def _read_reference(path: Path, id_column: str | None, ef_column: str | None) -> tuple[list[CsvRow], int, list[str]]:
    """Return the rows, the factor that converts their EFs to percent, and messages."""
    # A heading that the user names replaces the aliases.
    keys = {"id": [id_column]} if id_column else _KEY_COLUMN_ALIASES
    columns = {**keys, **_QUANTITY_COLUMN_ALIASES, **({"ef_percent": [ef_column]} if ef_column else {})}
    renamed = {name for name, heading in (("id", id_column), ("ef_percent", ef_column)) if heading}
    try:
        rows = read_csv_table(path, columns, ["ef_percent", *renamed], renamed).rows
    except InputError as error:
        raise InputError(f"{error} Or name its columns with --id-column and --ef-column.") from error
    if not any(map(_get_row_key, rows)):
        raise InputError(f"{path.name} has no rows under a heading such as id, clip or file. Name it with --id-column.")
    ef_cells = [row.cells["ef_percent"] for row in rows if re.fullmatch(r"\d*[.,]?\d+\s*%?", row.cells["ef_percent"])]
    if ef_cells and all(re.fullmatch(r"0?[.,]\d+", text) for text in ef_cells):
        return rows, 100, [f"Every EF in {path.name} is below 1, so they were read as fractions."]
    return rows, 1, []


def _get_row_key(row: CsvRow) -> str:
    return next(filter(None, map(row.cells.get, _KEY_COLUMN_ALIASES)), "")


def _format_location(path: Path, row: CsvRow) -> str:
    return f'{path.name}, line {row.line_number}, "{_get_row_key(row)}"'


def _iterate_result_names(row: CsvRow) -> Iterator[str]:
    """Yield every name by which a reference may identify the result."""
    parts = PurePosixPath(row.cells["source"].replace("\\", "/")).parts
    suffixes = ["/".join(parts[start:]).replace("//", "/") for start in reversed(range(len(parts)))]
    stems = (suffix.removesuffix(parts[-1]) + get_clip_stem(Path(parts[-1])) for suffix in suffixes)
    return filter(None, (row.cells["id"], *suffixes, *stems, row.cells["folder"]))


def _list_name_variants(name: str) -> list[tuple[int, str]]:
    """Return the spellings of `name` with their ranks, the strictest first."""
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
    return [(0, name), (1, name.casefold()), (2, normalize_numeric_id(name.casefold()))]


def _match_row(row: CsvRow, indices_by_name: dict[tuple[int, str], set[int]], table_name: str) -> int:
    if row.parse_error:
        raise ValueError(row.parse_error)
    for name in filter(None, map(row.cells.get, _KEY_COLUMN_ALIASES)):
        if indices := next(filter(None, map(indices_by_name.get, _list_name_variants(name))), None):
            if len(indices) > 1:
                raise ValueError(f"it matches {len(indices)} rows of {table_name}; give more of the path, or IDs")
            return min(indices)
    raise ValueError(f"it matches no row of {table_name}")


def _parse_quantities(row: CsvRow, scale: int, path: Path, notes: list[str]) -> QuantityValues:
    ef = row.parse_float("ef_percent")
    if ef is None or not 1 < ef * scale < 100:
        text = row.cells["ef_percent"]
        raise ValueError("it has no EF" if ef is None else f'its EF is "{text}", which is no percentage')
    values: dict[str, float | None] = {"ef_percent": ef * scale}
    for name in ("edv_ml", "esv_ml"):
        try:
            values[name] = row.parse_float(name)
        except ValueError as error:
            notes.append(f"{_format_location(path, row)}: {error}, so only its other numbers count.")
    return values


def _build_comparison(row: CsvRow, reference: CsvRow, values: QuantityValues, location: str) -> ReferenceComparison:
    try:
        if row.parse_error:
            raise ValueError(row.parse_error)
        predicted = {name: row.parse_float(name) for name in _QUANTITY_COLUMN_ALIASES}
    except ValueError as error:
        raise InputError(f"{location}: {error}.") from error
    status = cast(Status, row.cells["status"] or "ok")
    # The bootstrap resamples patients.
    patient = reference.cells.get("patient") or f"line {row.line_number}"
    return ReferenceComparison(_get_row_key(reference), patient, "", status, predicted, values)
