"""methods.txt: a paragraph for a paper's methods, and its references. Imports nothing heavy."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from ..storage.current_results import ResultRow
from ..storage.studies import StudyResult
from ..utils.atomic_write import write_atomically
from .methods_text import build_methods_text

_CHECKSUM_LENGTH = 8
_FOOTER = (
    "LVEFEstimator wrote this text from the results in this folder. Check it before you use it. The file follows the "
    "results until you edit it; delete it then to get a new one. Checksum: "
)


def write_methods(path: Path, rows: Sequence[ResultRow], studies: Sequence[StudyResult], reader: str | None) -> None:
    """Write the file, unless it exists and its checksum shows that it was edited or is another program's."""
    if _is_unmodified(path) if path.exists() else any(row.record.has_masks for row in rows):
        text = f"{build_methods_text(rows, studies, reader)}\n\n{_FOOTER}"
        with write_atomically(path) as partial_path:
            partial_path.write_text(f"{text}{_compute_checksum(text)}\n", encoding="utf-8")


def _is_unmodified(path: Path) -> bool:
    text = path.read_text(encoding="utf-8", errors="replace").rstrip() if path.is_file() else ""
    return text[-_CHECKSUM_LENGTH:] == _compute_checksum(text[:-_CHECKSUM_LENGTH])


def _compute_checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_CHECKSUM_LENGTH]
