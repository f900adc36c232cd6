"""Detect a file's format from its first bytes, since echo files often have no suffix or a wrong one.

Imports nothing that Slicer lacks: its file reader asks before the dependencies are installed.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..utils.archives import list_directory, open_file

if TYPE_CHECKING:
    from .dicom.summary import DicomSummary

type FileFormat = Literal["DICOM", "video", "image", "volume"]
_SIGNATURES: dict[FileFormat, bytes] = {
    # Without a preamble, a DICOM file starts with its marker, or with an element of group 2 or 8.
    "DICOM": rb".{128}DICM|DICM|[\x02\x08]\x00.\x00",
    "video": rb"RIFF....AVI |....(ftyp|moov|mdat|wide|free)|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75|\0\0\x01[\xb3\xba]"
    # A transport stream's packets of 188 bytes start with G. Cameras put four more bytes before each.
    rb"|(G.{187}){3}|(.{4}G.{187}){3}",
    "image": rb"GIF8|\x89PNG|\xff\xd8\xff|BM|II\*\x00|MM\x00\*",
    "volume": rb"NRRD",
}
_VOLUME_SUFFIXES = (".nii", ".nii.gz", ".mha", ".mhd")
FRAME_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".dcm")
_VIDEO_SUFFIXES = (".avi", ".mp4", ".mov", ".mkv", ".wmv", ".asf", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".m4v")
CLIP_SUFFIXES = (*FRAME_SUFFIXES, *_VOLUME_SUFFIXES, ".dicom", ".ima", *_VIDEO_SUFFIXES, ".webm", ".gif", ".nrrd")


def detect_file_format(path: Path) -> FileFormat | None:
    with open_file(path) as file:
        head = file.read(576)
    if head and path.name.lower().endswith(_VOLUME_SUFFIXES):
        return "volume"
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)


def try_detect_file_format(path: Path) -> FileFormat | None:
    try:
        return detect_file_format(path)
    except OSError:
        return None


def make_natural_sort_key(name: str) -> list[int | str]:
    """Return a key that sorts frame 2 before frame 10."""
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(re.split(r"([0-9]+)", name))]


def list_visible_files(directory: Path) -> list[Path]:
    """List the files in natural order, except hidden files and a DICOMDIR."""
    return sort_visible_paths(path for path in list_directory(directory)[1] if not is_dicomdir(path))


def sort_visible_paths(paths: Iterable[Path]) -> list[Path]:
    visible_paths = (path for path in paths if not path.name.startswith((".", "__MACOSX")))
    return sorted(visible_paths, key=lambda path: make_natural_sort_key(path.name))


def is_dicomdir(path: Path) -> bool:
    """Ignore case, because some systems show the names on a disc in lower case."""
    return path.name.upper() == "DICOMDIR"


def are_frames_of_one_clip(files: list[Path]) -> bool:
    """Return whether `files` are single images, or matching DICOM stills of one series. Never raises."""
    formats = {path: name for path in files if (name := try_detect_file_format(path))}
    distinct_formats = set(formats.values())
    if distinct_formats == {"DICOM"}:
        grouping_keys = set()
        for summary in filter(None, map(try_read_dicom_summary, formats)):
            grouping_keys |= {summary.grouping_key} if summary.is_image else set()
            if len(grouping_keys) > 1 or (summary.is_image and summary.frame_count > 1):
                return False
        return bool(grouping_keys)
    return distinct_formats == {"image"} and not _is_animation(next(iter(formats)))


def try_read_dicom_summary(path: Path) -> "DicomSummary | None":
    """Return None for a file that is not DICOM. Never raises."""
    if try_detect_file_format(path) != "DICOM":
        return None
    from .dicom.summary import read_dicom_summary  # Loading pydicom takes a while.

    return read_dicom_summary(path)


def is_non_image_dicom(path: Path) -> bool:
    """Return whether the file is a DICOM object without an image, such as a structured report."""
    summary = try_read_dicom_summary(path)
    return summary is not None and not summary.is_image


def get_clip_stem(path: Path) -> str:
    """Return the name without its format's suffixes. A DICOM file that is named by its UID keeps its dots."""
    return re.sub(r"(\.se[gq])?\.[a-z]\w{1,4}(\.gz)?$", "", path.name, flags=re.IGNORECASE) or "clip"


def is_cine(path: Path) -> bool:
    """Return whether the file is a video, an animation or a multi-frame ultrasound DICOM file. Never raises."""
    file_format = try_detect_file_format(path)
    if file_format == "DICOM":
        summary = try_read_dicom_summary(path)
        return bool(summary and summary.modality in ("US", "") and summary.frame_count > 1)
    return file_format == "video" or (file_format == "image" and path.suffix.lower() == ".gif")


def _is_animation(path: Path) -> bool:
    from PIL import Image

    try:
        with open_file(path) as file, Image.open(file) as image:
            return getattr(image, "is_animated", False)
    except Exception:  # read_clip reports the cause.
        return False
