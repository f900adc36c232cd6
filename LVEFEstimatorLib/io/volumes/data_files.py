"""The files in which a MetaImage or NRRD header keeps its pixels. Imports nothing heavy."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from ...utils.archives import open_file

_DATA_FILE_PATTERN = re.compile(rb"\s*(?:ElementDataFile\s*=|data ?file:(?!=))(.*)")
_MAX_LINE_BYTES, _MAX_HEADER_LINE_COUNT, _MAX_FILE_COUNT = 2**20, 10_000, 100_000


def list_data_files(path: Path) -> list[Path]:
    """List the other files that the header at `path` names. Any other file, or an unreadable one, names none."""
    with suppress(OSError, ValueError, TypeError), open_file(path) as file:
        is_metaimage = path.suffix.lower() in (".mha", ".mhd")
        if is_metaimage or file.read(4) == b"NRRD":
            lines = iter(partial(file.readline, _MAX_LINE_BYTES), b"")
            for line in islice(lines, _MAX_HEADER_LINE_COUNT):
                if match := _DATA_FILE_PATTERN.match(line.replace(b"\0", b"")):
                    paths = resolve_data_files(path, os.fsdecode(match[1].strip()), lines)
                    # A device or a pipe would be read without end.
                    return [other for other in paths if other != path and (other.is_file() or not other.exists())]
                if not (is_metaimage or line.strip()):
                    break
    return []


def resolve_data_files(path: Path, file_spec: str, next_lines: Iterable[bytes]) -> list[Path]:
    """Resolve LOCAL, a file name, a LIST that follows the header, or a pattern with its first index, last and step."""
    pattern, *limits = file_spec.rsplit(maxsplit=3)
    if file_spec.upper() == "LOCAL":
        return [path]
    if pattern == "LIST":
        return [path.parent / os.fsdecode(line.strip()) for line in next_lines if line.strip()]
    if "%" in pattern and len(limits) == 3 and all(map(str.isdecimal, limits)):
        first, last, step = map(int, limits)
        return [path.parent / (pattern % number) for number in range(first, last + 1, step)[:_MAX_FILE_COUNT]]
    return [path.parent / file_spec]
