"""Reading the DICOM header that stands for a clip. Imports nothing heavy."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..utils.archives import is_directory
from .checksums import iter_clip_files
from .file_types import try_read_dicom_summary

if TYPE_CHECKING:
    from .dicom.summary import DicomSummary


def read_clip_summary(path: Path) -> "DicomSummary | None":
    """Summarise a DICOM file, or the first image in a directory of stills. Return None for any other clip."""
    try:
        summaries = filter(None, map(try_read_dicom_summary, iter_clip_files(path)))
        return next((summary for summary in summaries if summary.is_image or not is_directory(path)), None)
    except OSError:
        return None
