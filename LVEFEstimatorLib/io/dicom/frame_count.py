"""How many frames a DICOM file holds. Anonymisers blank the count, which must not turn a cine into a still.

Imports nothing that Slicer lacks.
"""

from contextlib import suppress
from io import BytesIO
from pathlib import Path

from pydicom import Dataset

from ...utils.errors import InputError
from .file import get_frame_count, open_dicom
from .pixel_data import PixelDataLocation, locate_pixel_data
from .uncompressed import count_uncompressed_frames


def read_header_with_frame_count(path: Path) -> Dataset:
    """Read the header of any DICOM file. If it declares one frame or none, count the frames in the pixel data."""
    with open_dicom(path) as (header, file):
        if header.get("Rows") and get_frame_count(header) == 1:
            with suppress(Exception):  # read_clip reports the cause.
                repair_frame_count(header, locate_pixel_data(file))
        return header


def repair_frame_count(header: Dataset, pixel_data: PixelDataLocation) -> None:
    """Raise NumberOfFrames to the number of stored frames. It is never lowered, which would hide truncation."""
    count, declared_count = len(pixel_data.frame_fragments), get_frame_count(header)
    # Some writers omit the sequence delimiter. Then only the declared count shows that no frame is missing.
    if not pixel_data.is_terminated and not (header.get("NumberOfFrames") and count == declared_count):
        raise InputError("The file is truncated or damaged: its compressed frames end early. Copy or export it again.")
    if pixel_data.compression == "none":
        count = count_uncompressed_frames(header, pixel_data)
    elif pixel_data.compression == "video" and declared_count == 1:
        from ..video import count_video_frames

        count = count_video_frames(BytesIO(pixel_data.read_frame_bytes(0)))
    if count > declared_count:
        header.add_new("NumberOfFrames", "IS", count)
