"""Reread a clip's DICOM header for the patient details that are stored nowhere else."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from pydicom import Dataset

from ...core.clip import ClipSource
from ...utils.archives import path_exists
from ...utils.errors import InputError, SourceMovedError
from ..checksums import compute_clip_checksums, iter_clip_files
from ..file_types import detect_file_format
from ..reader import translate_read_errors
from .frame_count import read_header_with_frame_count
from .header import hash_patient_identifiers


def find_source_header(source: ClipSource, search_paths: Iterable[Path] = ()) -> Dataset | None:
    """Search the source's path, and then `search_paths`. Return None for a clip that has no UIDs."""
    if not source.sop_instance_uids:
        return None
    paths = [*map(Path, filter(None, [source.path])), *search_paths]
    for header in chain.from_iterable(map(_iter_headers, paths)):
        if header.get("SOPInstanceUID") in source.sop_instance_uids:
            return header
    raise SourceMovedError(
        f"A DICOM-SEG or SR needs the clip's own DICOM file, with the SOP Instance UID {source.sop_instance_uids[0]}, "
        f"which is not at {paths[-1] if paths else 'any place that the scene knows'}."
    )


def with_patient(source: ClipSource, search_paths: Iterable[Path] = ()) -> ClipSource:
    """Restore the patient checksums from the DICOM file, if they are unknown and the file can be found."""
    if source.patient is not None:
        return source
    try:
        header = find_source_header(source, search_paths)
        # A file whose UIDs were emptied is identified by its checksum.
        if header is None and source.path and compute_clip_checksums(Path(source.path)) == (source.checksums or None):
            header = read_first_header(Path(source.path))
    except InputError:
        return source
    return source if header is None else replace(source, patient=hash_patient_identifiers(header))


def read_first_header(clip_path: Path) -> Dataset | None:
    """Return None unless there is a DICOM file at `clip_path`."""
    return next(_iter_headers(clip_path), None)


def _iter_headers(clip_path: Path) -> Iterator[Dataset]:
    with translate_read_errors(clip_path):
        paths = list(iter_clip_files(clip_path))
    for path in paths:
        with translate_read_errors(path):
            is_dicom = path_exists(path) and detect_file_format(path) == "DICOM"
            header = read_header_with_frame_count(path) if is_dicom else None
        if header is not None:
            yield header
