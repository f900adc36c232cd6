"""Write CSV files that a spreadsheet opens without misreading the encoding or running a cell."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def format_csv_cell(value: object) -> str:
    """Format an unknown value as empty, and prefix an apostrophe to text that a spreadsheet would run as a formula."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(round(float(value), 4))
    # A file name may hold bytes that are invalid UTF-8.
    text = "" if value is None else str(value).encode(errors="backslashreplace").decode()
    is_formula = isinstance(value, str) and (text[:1] in _FORMULA_PREFIXES or text.lstrip()[:1] in _FORMULA_PREFIXES)
    return f"'{text}" if is_formula else text


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    csv.writer(table := io.StringIO()).writerows([columns, *rows])
    text = table.getvalue()
    # Excel takes a file for UTF-8 only if it starts with a byte order mark, which plain ASCII does not need.
    path.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace"))
