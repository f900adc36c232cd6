"""DICOM cines and stills. Where the header and the pixel data disagree, the pixel data takes precedence."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut

from ...core.clip import Acquisition, Clip
from ...utils.arrays import Array
from ...utils.errors import InputError
from ...utils.progress import ProgressCallback, ignore_progress
from ..colour import is_ybr
from ..frames import check_clip_size, make_truncation_error, select_stratified_indices, stack_frames
from ..video import read_video_stream
from .compressed import decode_compressed_frames
from .file import get_frame_count, open_dicom
from .frame_count import repair_frame_count
from .header import read_dicom_acquisition
from .pixel_data import NO_IMAGE_MESSAGE, PixelDataLocation, locate_pixel_data
from .uncompressed import decode_uncompressed_frames

_SUPPORTED_TRANSFER_SYNTAXES = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
    *uid.MPEGTransferSyntaxes,
    uid.RLELossless,
)
_CODEC_BLOCK_SIZE_PX = 16


def read_dicom(path: Path, progress: ProgressCallback, sample_count: int | None) -> tuple[Clip, int]:
    with _open_image(path) as (header, pixel_data):
        check_clip_size(count := get_frame_count(header), header.Rows, header.Columns)
        acquisition = read_dicom_acquisition(header, path)
        if pixel_data.compression == "video":
            clip, video_count = read_video_stream(BytesIO(pixel_data.read_frame_bytes(0)), progress, sample_count)
            if sample_count is None and video_count < count:
                raise make_truncation_error(video_count, count)
            header.NumberOfFrames = video_count
            return _merge_video_metadata(clip, header, read_dicom_acquisition(header, path)), video_count
        indices = select_stratified_indices(count, sample_count)
        clip = stack_frames(lambda: _decode_frames(header, pixel_data, indices), len(indices), progress)
        if sample_count is None and header.get("PhotometricInterpretation") == "RGB":
            middle_frame = next(_decode_frames(header, pixel_data, [count // 2]))
            if middle_frame.ndim == 3 and is_ybr(middle_frame):
                remark = "The header says RGB, but the pixels are YBR, and were read as such."
                acquisition = replace(acquisition, remark=remark)
    return clip.with_acquisition(acquisition), count


def read_image_header(path: Path) -> Dataset:
    """Read the header, with NumberOfFrames raised to the number of stored frames."""
    with _open_image(path) as (header, _):
        return header


def decode_dicom(path: Path, header: Dataset) -> Iterator[Array]:
    """Decode one of a directory's stills, given its `header` from read_image_header."""
    with open_dicom(path) as (_, file):
        yield from _decode_frames(header, locate_pixel_data(file), range(get_frame_count(header)))


@contextmanager
def _open_image(path: Path) -> Iterator[tuple[Dataset, PixelDataLocation]]:
    with open_dicom(path) as (header, file):
        if not all(map(header.get, ("Rows", "Columns", "BitsAllocated"))):
            raise InputError(NO_IMAGE_MESSAGE)
        pixel_data = locate_pixel_data(file)
        repair_frame_count(header, pixel_data)
        yield header, pixel_data


def _decode_frames(header: Dataset, pixel_data: PixelDataLocation, indices: Sequence[int]) -> Iterator[Array]:
    readable_count = len(pixel_data.frame_fragments)
    if pixel_data.compression == "none":
        readable_count, frames = decode_uncompressed_frames(header, pixel_data, indices)
    elif pixel_data.compression == "video":
        video, readable_count = read_video_stream(BytesIO(pixel_data.read_frame_bytes(0)), ignore_progress, None)
        frames = (video.frames[index] for index in indices)
    elif pixel_data.compression == "unknown":
        raise _make_unknown_compression_error(header)
    else:
        frames = decode_compressed_frames(header, pixel_data, indices)
    if readable_count < get_frame_count(header):
        raise make_truncation_error(readable_count, get_frame_count(header))
    photometric, palette = header.get("PhotometricInterpretation"), None
    for frame in frames:
        frame = _fit_to_header_size(frame, header)
        # A converter that applied the palette may have left the old PhotometricInterpretation in the header.
        if frame.ndim == 2 and photometric == "PALETTE COLOR":
            palette = _read_palette(header) if palette is None else palette
            frame = palette.take(frame, axis=0, mode="clip")
        yield ~frame if frame.ndim == 2 and photometric == "MONOCHROME1" else frame


def _make_unknown_compression_error(header: Dataset) -> InputError:
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax in _SUPPORTED_TRANSFER_SYNTAXES:
        return InputError(f"The file is damaged: its frames are not {syntax.name}, as it says. Export it again.")
    return InputError(
        f"There is no decoder for the way in which this clip is compressed ({syntax.name if syntax else 'not named'}). "
        "Export the clip uncompressed, as JPEG or as a video."
    )


def _fit_to_header_size(frame: Array, header: Dataset) -> Array:
    """Undo an encoder's padding to complete blocks or cropping to an even size, which leaves the calibration valid."""
    sizes = list(zip(frame.shape[:2], (header.Rows, header.Columns), strict=True))
    if all(actual == declared for actual, declared in sizes):
        return frame
    if not all(
        abs(actual - declared) < 2 or (0 < actual - declared < _CODEC_BLOCK_SIZE_PX and actual % 8 == 0)
        for actual, declared in sizes
    ):
        raise InputError(
            f"The frames have {frame.shape[1]} x {frame.shape[0]} pixels, but the header says {header.Columns} x "
            f"{header.Rows}, so it does not describe them. Export the clip again."
        )
    rows, columns = (np.arange(declared).clip(max=actual - 1) for actual, declared in sizes)
    return frame[rows[:, None], columns]


def _merge_video_metadata(clip: Clip, header: Dataset, acquisition: Acquisition) -> Clip:
    """Use the video's frame times and pixel aspect ratio only where the header has none."""
    video = clip.acquisition
    if acquisition.frame_times_s is None:
        acquisition = replace(acquisition, frame_times_s=video.frame_times_s, frame_times_from=video.frame_times_from)
    if acquisition.pixel_aspect == 1:
        acquisition = replace(acquisition, pixel_aspect=video.pixel_aspect)
    frames = np.moveaxis(_fit_to_header_size(np.moveaxis(clip.frames, 0, 2), header), 2, 0)
    return Clip(np.ascontiguousarray(frames), acquisition, clip.colour)


def _read_palette(header: Dataset) -> Array:
    colours = apply_color_lut(np.arange(2**header.BitsAllocated, dtype=f"u{header.BitsAllocated // 8}")[None], header)
    # Palettes declared as 16 bits wide may hold 8-bit values.
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[0]
