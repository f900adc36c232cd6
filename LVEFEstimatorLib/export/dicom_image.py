"""Write a clip as an ultrasound multi-frame image, which a DICOM-SEG or SR can reference."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.tag import Tag

from ..measurement.analysis import Analysis
from ..utils.arrays import Array
from ..utils.errors import InputError
from .dicom_common import create_dicom_instance, make_dicom_dataset, make_image_elements, save_with_pixel_data

_MAX_ELEMENT_BYTES = 2**32 - 2
# A vector of decimal strings must fit an element's 16-bit length.
_MAX_FRAME_TIME_COUNT = 7000
_TOO_LONG_MESSAGE = "The clip is too long for one DICOM image, which holds 4 GB. Export it without DICOM-SEG and SR."


def write_dicom_image(analysis: Analysis, frames: Iterable[Array], path: Path, sibling: Dataset | None) -> Dataset:
    """Write the image in the study of `sibling`, or else in a new study, and return its header."""
    frame_count, row_count, column_count = analysis.cavity.shape
    if frame_count * row_count * column_count > _MAX_ELEMENT_BYTES:
        raise InputError(_TOO_LONG_MESSAGE)
    acquisition = analysis.measurement.acquisition
    image = create_dicom_instance(uid.UltrasoundMultiFrameImageStorage, sibling, Modality="US")
    image.SeriesNumber, image.SeriesDescription = 2 if sibling else 1, "Echocardiogram"
    image.ImageType = ["DERIVED", "SECONDARY"]
    image.update(make_image_elements(analysis.cavity.shape, 8))
    times_s = acquisition.frame_times_s
    if times_s is not None and 1 < frame_count <= _MAX_FRAME_TIME_COUNT:
        image.FrameIncrementPointer = Tag("FrameTimeVector")
        image.FrameTimeVector = [f"{step:.6g}" for step in 1000 * np.diff(times_s, prepend=times_s[0])]
    else:
        # The standard demands a frame time. Zero is the only value that no reader can mistake for a measured one.
        image.FrameIncrementPointer = Tag("FrameTime")
        image.FrameTime = f"{1000 / acquisition.frame_rate_hz:.6g}" if acquisition.frame_rate_hz else "0"
    if acquisition.pixel_size_mm:
        region = _make_ultrasound_region(row_count, column_count, *acquisition.pixel_size_mm)
        image.SequenceOfUltrasoundRegions = [region]
    elif (aspect := round(1000 * acquisition.pixel_aspect)) != 1000:
        image.PixelAspectRatio = [aspect, 1000]
    save_with_pixel_data(image, (frame.tobytes() for frame in frames), path)
    return image


def _make_ultrasound_region(row_count: int, column_count: int, width_mm: float, height_mm: float) -> Dataset:
    # PS3.3 C.8.5.5.1: two-dimensional tissue, in centimetres.
    return make_dicom_dataset(
        RegionSpatialFormat=1,
        RegionDataType=1,
        RegionFlags=0,
        RegionLocationMinX0=0,
        RegionLocationMinY0=0,
        RegionLocationMaxX1=column_count - 1,
        RegionLocationMaxY1=row_count - 1,
        PhysicalUnitsXDirection=3,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=width_mm / 10,
        PhysicalDeltaY=height_mm / 10,
    )
