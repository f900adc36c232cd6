"""The names of the files and directories in a results directory, which docs/results.md describes."""

import re
from collections.abc import Callable, Container
from itertools import count
from pathlib import Path

from ..core.choices import PAIR_ROLES, ViewRole
from ..export import file_names

SUMMARY_FILENAME, REVISIONS_TABLE_FILENAME, STUDIES_TABLE_FILENAME = "results.csv", "readings.csv", "studies.csv"
ALL_BEATS_FILENAME, METHODS_FILENAME, REPORT_FILENAME = "all_beats.csv", "methods.txt", "report.html"
RECORD_FILENAME, LOCK_FILENAME = "result.json", ".lvef.lock"
REVISIONS_DIRECTORY_NAME, STUDIES_DIRECTORY_NAME = "readings", "studies"
_RESERVED_NAMES = (
    *(SUMMARY_FILENAME, REVISIONS_TABLE_FILENAME, STUDIES_TABLE_FILENAME, STUDIES_DIRECTORY_NAME),
    *(ALL_BEATS_FILENAME, METHODS_FILENAME, REPORT_FILENAME),
)

ROLE_PREFIXES: dict[ViewRole, str] = {"single": "", "a4c": "", "a2c": file_names.TWO_CHAMBER_PREFIX}
RESULT_FILENAMES = tuple(ROLE_PREFIXES[role] + name for role in PAIR_ROLES for name in file_names.ALL_FILE_NAMES)
"""Every file that a result may have besides its record."""
MASK_FILENAMES = (file_names.MASKS, file_names.LABEL_SEQUENCE, file_names.DICOM_SEG)
"""In order of precedence, if another program has changed several."""
REVISION_FILENAMES = (file_names.MASKS, file_names.MODEL_MASKS, file_names.CURVE, file_names.PREVIEW)
"""The files that are needed to reopen a revision and to show it in the report."""

# File systems allow 255 bytes, and a character takes up to four.
MAX_DIRECTORY_NAME_LENGTH = 55
_FORBIDDEN_CHARACTER_PATTERN = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]')
_WINDOWS_DEVICE_PATTERN = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
_PREFIX_PATTERN = re.compile(rf"(\d+_)?({file_names.TWO_CHAMBER_PREFIX})?")


def is_result_directory(directory: Path) -> bool:
    return (directory / RECORD_FILENAME).is_file()


def get_revision_record_path(directory: Path, number: int) -> Path:
    return directory / REVISIONS_DIRECTORY_NAME / f"{number}_{RECORD_FILENAME}"


def list_revision_numbers(directory: Path) -> list[int]:
    """List the numbers of the revision records in a result directory, including damaged ones."""
    paths = (directory / REVISIONS_DIRECTORY_NAME).glob(f"*_{RECORD_FILENAME}")
    prefixes = (path.name.removesuffix(f"_{RECORD_FILENAME}") for path in paths)
    return sorted(int(prefix) for prefix in prefixes if prefix.isdecimal())


def get_sibling_path(path: Path, name: str) -> Path:
    """Return the path of the file `name` that belongs to the same revision and view as the file at `path`."""
    match = _PREFIX_PATTERN.match(path.name)
    revision_prefix, role_prefix = match.groups("") if match else ("", "")
    return path.with_name(revision_prefix + role_prefix * (name != RECORD_FILENAME) + name)


def find_unused_directory(
    parent: Path, name: str, taken_names: Container[str], is_in_use: Callable[[Path], bool] = Path.exists
) -> Path:
    """Return `name` in a form that every file system accepts, or else name-2 and so on. `taken_names` is lower case."""
    name = _FORBIDDEN_CHARACTER_PATTERN.sub("_", name)[:MAX_DIRECTORY_NAME_LENGTH].lstrip("=+-@ .").rstrip(" .")
    name = f"_{name}" if _WINDOWS_DEVICE_PATTERN.match(name) else name or "clip"
    numbers = count(2 if name.lower() in _RESERVED_NAMES else 1)
    paths = (parent / (name if number == 1 else f"{name}-{number}") for number in numbers)
    return next(path for path in paths if path.name.lower() not in taken_names and not is_in_use(path))
