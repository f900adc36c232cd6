"""Find the clips in a directory or a zip file, recursively."""

import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from ..utils.archives import list_directory
from .file_types import (
    CLIP_SUFFIXES,
    are_frames_of_one_clip,
    get_clip_stem,
    is_dicomdir,
    sort_visible_paths,
    try_detect_file_format,
)


def find_clips(
    root: Path,
    is_excluded: Callable[[Path], bool] = lambda directory: False,
    on_skipped_file: Callable[[Path], object] = lambda file: None,
) -> Iterator[Path]:
    """Yield the clips under `root`, and DICOM objects that are not images. A directory of frames is one clip.

    A file or directory that may be a damaged clip is yielded too, so that its error is reported in a row.
    """
    visited: set[str] = set()

    def walk(directory: Path, indexed_paths: dict[str, Path] | None) -> Iterator[Path]:
        """`indexed_paths` holds the files that a DICOMDIR above `directory` lists, and that are not yet found."""
        if (real_path := os.path.realpath(directory)) in visited:
            return
        visited.add(real_path)
        try:
            subdirectories, files = map(sort_visible_paths, list_directory(directory))
        except OSError:
            yield directory
            return
        local_index = next(filter(None, map(_read_dicomdir_paths, filter(is_dicomdir, files))), None)
        indexed_paths, initial_count, clip_paths = local_index or indexed_paths, len(local_index or ()), []
        for path in (path for path in files if not is_dicomdir(path)):
            is_indexed = indexed_paths.pop(str(path).upper(), None) if indexed_paths else None
            # A disc from PACS also holds a viewer, and web pages with small copies of the images.
            if is_indexed or (_may_be_clip(path) if indexed_paths is None else _is_recording(path)):
                clip_paths.append(path)
            else:
                on_skipped_file(path)
        yield from [directory] if are_frames_of_one_clip(clip_paths) else clip_paths
        for subdirectory in subdirectories:
            if not is_excluded(subdirectory):
                yield from walk(subdirectory, indexed_paths)
        # If no indexed file was found, the files were renamed after the index was written, and are not lost.
        if local_index and len(local_index) < initial_count:
            yield from local_index.values()

    return walk(root, None)


def _may_be_clip(path: Path) -> bool:
    name = path.name.lower()
    is_recognised = path.name == get_clip_stem(path) or name.endswith(CLIP_SUFFIXES) or try_detect_file_format(path)
    return bool(is_recognised) and not name.endswith(".seg.nrrd")


def _is_recording(path: Path) -> bool:
    return try_detect_file_format(path) not in (None, "image") and _may_be_clip(path)


def _read_dicomdir_paths(dicomdir: Path) -> dict[str, Path] | None:
    """Return the images that `dicomdir` lists, keyed by their paths in upper case, or None if it is damaged."""
    from .dicom.file import read_dataset

    root = dicomdir.parent
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            records = read_dataset(dicomdir).DirectoryRecordSequence
            file_ids = (record.ReferencedFileID for record in records if record.DirectoryRecordType == "IMAGE")
            paths = [root.joinpath(*[parts] if isinstance(parts, str) else parts) for parts in file_ids]
    except Exception:
        return None
    return {str(path).upper(): path for path in paths if ".." not in path.parts and path.is_relative_to(root)}
