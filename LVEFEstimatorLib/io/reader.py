"""Read any file or directory as a clip."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from ..core.clip import Clip
from ..utils.archives import extract_temporarily, is_archive
from ..utils.errors import InputError, translate_path_encoding_errors
from ..utils.files import to_absolute_path
from ..utils.progress import ProgressCallback, ignore_progress
from .checksums import compute_clip_checksums, iter_clip_files
from .dicom.reader import read_dicom
from .discovery import find_clips
from .file_types import detect_file_format, is_non_image_dicom
from .frame_directory import read_frame_directory
from .images import read_image_clip
from .video import read_video
from .volumes.reader import read_volume

_READERS = {"DICOM": read_dicom, "video": read_video, "image": read_image_clip, "volume": read_volume}


def read_clip(path: str | Path, progress: ProgressCallback = ignore_progress) -> Clip:
    """Read a file, a directory of frames or a zip file. Raises InputError unless every frame can be read."""
    path = to_absolute_path(path)
    with translate_read_errors(path):
        path = _find_single_clip(path) if is_archive(path) else path
        with ensure_on_disk(path) as local_path:
            clip, _ = decode_clip(local_path, progress, None)
            source = replace(clip.acquisition.source, path=str(path), checksums=compute_clip_checksums(local_path))
    return clip.with_acquisition(clip.acquisition.with_source(source))


def ensure_on_disk(path: Path) -> AbstractContextManager[Path]:
    """Extract a clip from a zip file until the block ends, since decoders need real files."""
    return extract_temporarily(path, iter_clip_files(path))


def _find_single_clip(archive: Path) -> Path:
    clips = [path for path in find_clips(archive) if not is_non_image_dicom(path)]
    if len(clips) > 1:
        raise InputError(f"The zip file holds {len(clips)} clips. Load it as a study, or unpack it and choose one.")
    if not clips:
        raise InputError("The zip file holds no clip.")
    return clips[0]


def decode_clip(path: Path, progress: ProgressCallback, sample_count: int | None) -> tuple[Clip, int]:
    """Decode at most `sample_count` frames, or all if it is None. Return them with the clip's frame count."""
    if path.is_dir():
        return read_frame_directory(path, progress, sample_count)
    file_format = detect_file_format(path)
    if file_format is None:
        if path.stat().st_size == 0:
            raise InputError("The file is empty. Copy or export it again.")
        raise InputError(
            "The file is not an image: it is no DICOM, video, picture, NRRD, NIfTI or MetaImage file. "
            "Export the clip in one of those formats."
        )
    return _READERS[file_format](path, progress, sample_count)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Raise InputError for any decoder's error, and keep its warnings, which quote headers, out of logs."""
    try:
        # Deprecation warnings are in neither category, and stay visible.
        with warnings.catch_warnings(action="ignore", category=UserWarning), translate_path_encoding_errors():
            warnings.simplefilter("ignore", RuntimeWarning)
            yield
    except (InputError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} does not exist. Check the path.") from error
    except PermissionError as error:
        raise InputError(f"You have no permission to read {error.filename or path}.") from error
    except Exception as error:  # Decoders raise every type of error for damaged input.
        detail = " ".join(str(error).split())[-160:]
        raise InputError(f"The file is truncated or damaged ({detail}). Copy or export it again.") from error
