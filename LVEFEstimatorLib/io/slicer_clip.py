"""A clip that Slicer has loaded. Its importers drop or invent calibration and timing, so the files take precedence."""

import base64
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core.clip import (
    Acquisition,
    Clip,
    ClipSource,
    SpatialPlacement,
    build_acquisition_from_spacing,
    normalize_frame_times_s,
)
from ..utils.arrays import Array, FloatArray, GreyArray, MaskArray, PixelSize
from ..utils.progress import ProgressCallback
from .checksums import compute_file_checksums
from .colour import COLOUR_GRID_SIZE
from .dicom.file import get_frame_count
from .dicom.header import read_dicom_acquisition
from .dicom.reader import read_image_header
from .file_types import detect_file_format
from .frame_directory import read_stills_acquisition
from .frames import stack_frames
from .reader import read_clip, translate_read_errors
from .volumes.reader import read_stack_frames


@dataclass(frozen=True, eq=False)
class SlicerHints:
    """The properties of a clip according to the scene."""

    shape: tuple[int, int, int]
    spacing_mm: PixelSize
    files: tuple[Path, ...] = ()
    is_unmodified: bool = False
    """Whether the clip is still as it was read from the first of the files."""
    times_s: FloatArray | None = None
    sop_instance_uids: tuple[str, ...] = ()
    placement: SpatialPlacement | None = None


@dataclass(frozen=True, eq=False)
class ClipMetadata:
    """The data of a loaded clip besides its grey frames. It is stored in the scene."""

    acquisition: Acquisition
    colour: MaskArray | None

    def to_text(self) -> str:
        bits = None if self.colour is None else base64.b64encode(zlib.compress(np.packbits(self.colour).data)).decode()
        return json.dumps({"acquisition": self.acquisition.to_record(), "colour": bits})

    @classmethod
    def from_text(cls, text: str) -> "ClipMetadata":
        record, colour = json.loads(text), None
        if record["colour"]:
            bits = np.unpackbits(np.frombuffer(zlib.decompress(base64.b64decode(record["colour"])), np.uint8))
            colour = bits.view(bool).reshape(-1, COLOUR_GRID_SIZE, COLOUR_GRID_SIZE)
        return cls(Acquisition.from_record(record["acquisition"]), colour)

    def matches_frame_count(self, count: int) -> bool:
        """Return False once the user has added or deleted frames."""
        return all(values is None or len(values) == count for values in (self.acquisition.frame_times_s, self.colour))


def convert_frames_to_grey(frames: Iterable[Array], count: int, progress: ProgressCallback) -> GreyArray:
    """`frames` must be iterable twice."""
    return stack_frames(lambda: frames, count, progress).frames


def read_slicer_clip(frames: Iterable[Array], hints: SlicerHints, progress: ProgressCallback) -> Clip:
    files = [path for path in hints.files if path.is_file()]
    with translate_read_errors(files[0] if files else Path()):
        file_format = detect_file_format(files[0]) if files else None
        # Slicer reverses the slices of a left-handed volume, and trusts a DICOM header's colour space.
        if file_format and hints.is_unmodified and (clip := read_clip(files[0], progress)).frames.shape == hints.shape:
            return clip
        acquisition = _read_acquisition_from_dicom(files, hints.shape) if file_format == "DICOM" else None
    if acquisition is None:
        calibrated = build_acquisition_from_spacing(hints.spacing_mm, "the volume's spacing")
        acquisition = replace(
            # An image file's spacing is the resolution of a screen or a printer.
            Acquisition() if file_format == "image" else calibrated,
            frame_times_s=None if hints.times_s is None else normalize_frame_times_s(hints.times_s),
            frame_times_from="the sequence's index",
            source=ClipSource(str(files[0]) if files else None, () if files else hints.sop_instance_uids),
        )
    acquisition = replace(acquisition, source=replace(acquisition.source, placement=hints.placement))
    return read_stack_frames(lambda: frames, hints.shape[0], progress).with_acquisition(acquisition)


def _read_acquisition_from_dicom(files: list[Path], shape: tuple[int, int, int]) -> Acquisition | None:
    """Return None if the clip has been cropped or resized since it was loaded."""
    headers = [read_image_header(path) for path in files]
    if len(files) == 1:
        acquisition = read_dicom_acquisition(headers[0], files[0])
    else:
        acquisition = read_stills_acquisition(headers, files[0].parent)
    if (sum(map(get_frame_count, headers)), headers[0].Rows, headers[0].Columns) != shape:
        return None
    return acquisition.with_source(replace(acquisition.source, checksums=compute_file_checksums(files)))
