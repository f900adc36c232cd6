"""Read CSV files as spreadsheets and people save them. Imports nothing heavy."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .errors import InputError

# Ten times the size of EchoNet-Dynamic's tracings.
_MAX_FILE_BYTES = 300_000_000
_MAX_HEADER_ROW = 30
_UNIT_SUFFIX_PATTERN = re.compile("(%|ml|mm|hz|fps)$", re.IGNORECASE)
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
type _Lines = Iterator[tuple[int, list[str]]]
"""The line number and the cells of each row."""


@dataclass(frozen=True)
class CsvRow:
    line_number: int
    cells: Mapping[str, str]
    """Keyed by canonical column name. A cell is empty if the file has no such column."""
    parse_error: str | None = None
    """Why the cells may be in the wrong columns."""

    def parse_float(self, column: str) -> float | None:
        """Return None for an empty cell. Raises ValueError, with a message for the user, if it is not a number."""
        text = self.cells[column]
        number_text = _UNIT_SUFFIX_PATTERN.sub("", unicodedata.normalize("NFKC", text))
        try:
            value = float(number_text.replace(",", ".").replace("_", "?")) if text else None
        except ValueError:
            value = math.nan
        if value is not None and not math.isfinite(value):
            raise ValueError(f'{column} is "{text}", which is no number')
        return value

    def parse_int(self, column: str) -> int | None:
        value = self.parse_float(column)
        if value is not None and not value.is_integer():
            raise ValueError(f'{column} is "{self.cells[column]}", which is no whole number')
        return None if value is None else int(value)


@dataclass(frozen=True)
class CsvTable:
    rows: list[CsvRow]
    unused_headings: list[str]
    """The headings that match no column."""


def read_csv_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Collection[str], renamed: Collection[str] = ()
) -> CsvTable:
    """Read `columns`, which maps each name to its alternative headings; a `renamed` column has only those.

    Case, spaces and punctuation in a heading are ignored.
    """
    headings = {name: [*aliases] if name in renamed else [name, *aliases] for name, aliases in columns.items()}
    ordered_names = sorted(columns, key=renamed.__contains__)
    names = {_normalize_heading(heading): name for name in ordered_names for heading in headings[name]}
    header_index, header, lines = _parse_csv(path, names, required)
    header_names = [names.get(_normalize_heading(heading)) for heading in header]
    if missing := [name for name in required if name not in header_names]:
        expected = " or ".join(headings[missing[0]][:3])
        raise InputError(f"{path.name} has no column headed {expected}. Give it such a heading, and save it as CSV.")
    if duplicate := next((name for name in header_names if name and header_names.count(name) > 1), None):
        conflicting = " and ".join(header[index] for index, name in enumerate(header_names) if name == duplicate)
        raise InputError(f"{path.name} has the columns {conflicting}, which both mean {duplicate}. Rename one.")
    rows = []
    for line_number, cells in islice(lines, header_index + 1, None):
        cells = list(map(_unescape_cell, cells))
        if any(cells) and cells != header:
            values = dict.fromkeys(columns, "") | {name: cell for name, cell in zip(header_names, cells) if name}  # noqa: B905
            parse_error = "it has more cells than there are headings" if any(cells[len(header) :]) else None
            parse_error = "a quotation mark is not closed" if "\n" in "".join(values.values()) else parse_error
            rows.append(CsvRow(line_number, values, parse_error))
    return CsvTable(rows, [heading for heading, name in zip(header, header_names, strict=True) if heading and not name])


def read_raw_csv(path: Path, expected: Collection[str]) -> tuple[list[str], list[list[str]]]:
    """Return the headings, of which some are `expected`, and all other rows with their cells unchanged."""
    names = {_normalize_heading(name): name for name in expected}
    header_index, headings, numbered_lines = _parse_csv(path, names, ())
    # Restore the expected headings if all were restyled, for example in upper case.
    if not set(headings).intersection(expected):
        headings = [names.get(_normalize_heading(heading), heading) for heading in headings]
    lines = [cells for _, cells in numbered_lines]
    other_lines = lines[header_index + 1 :] + lines[:header_index]
    return headings, [cells for cells in other_lines if any(cells) and not cells[0].startswith("sep=")]


def normalize_numeric_id(name: str) -> str:
    """Undo what a spreadsheet does to a numeric ID: it drops leading zeros, and may append ".0"."""
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", name)


def _read_text(path: Path) -> str:
    import charset_normalizer

    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{path.name} is too large for a table: the limit is {_MAX_FILE_BYTES // 10**6} MB.")
        text = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1).best()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if text is None or "\0" in str(text):
        raise InputError(f"{path.name} is no text file. Save it from the spreadsheet as CSV, in UTF-8.")
    return str(text).rstrip("\x1a")


def _iter_lines(path: Path, text: str, delimiter: str) -> _Lines:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise InputError(f"{path.name} cannot be read as CSV ({error}).") from error


def _parse_csv(path: Path, names: Mapping[str, str], required: Collection[str]) -> tuple[int, list[str], _Lines]:
    """Return the index and the cells of the first row that names the most columns, and all rows."""
    text = _read_text(path)

    def count_matches(candidate: tuple[str, int, list[str]]) -> tuple[int, int]:
        matches = {names.get(_normalize_heading(cell)) for cell in candidate[2]} - {None}
        return len(matches.intersection(required)), len(matches)

    candidates = (
        (delimiter, index, list(map(_unescape_cell, cells)))
        for delimiter in ",;\t|"
        for index, (_, cells) in enumerate(islice(_iter_lines(path, text[:100_000], delimiter), _MAX_HEADER_ROW))
    )
    delimiter, header_index, header = max(candidates, key=count_matches, default=(",", 0, []))
    return header_index, header, _iter_lines(path, text, delimiter)


def _unescape_cell(text: str) -> str:
    """Remove the escaping that keeps a spreadsheet from parsing text as a number or a formula."""
    return re.sub(r"""^'(?=[-=+@\d])|^="(.*)"$""", r"\1", text.strip().strip("\ufeff\u200b"))


def _normalize_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading)).casefold()
