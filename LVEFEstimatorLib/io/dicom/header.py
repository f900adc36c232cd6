"""Calibration, timing and identity from a DICOM header."""

import math
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.config import IGNORE
from pydicom.multival import MultiValue
from pydicom.uid import UID, EnhancedUSVolumeStorage

from ...core.clip import Acquisition, ClipSource, PatientChecksums, build_acquisition_from_spacing
from ...core.pane_layout import make_panes_from_regions
from ...core.panes import Pane
from ...utils.arrays import FloatArray, PixelSize
from ...utils.errors import NonApicalViewError, UnsupportedImageError
from ..volumes.stack import VOLUME_3D_MESSAGE
from .body import read_body_metrics
from .file import get_frame_count, get_regions
from .summary import read_patient_identifiers

# PS3.3 C.8.5.5.1: Region Spatial Format, and Physical Units.
_REGION_FORMAT_2D, _REGION_FORMAT_M_MODE, _REGION_FORMAT_SPECTRAL = 1, 2, 3
_PHYSICAL_UNIT_CM = 3
# Scanners disagree on whether a region's last pixel is counted.
_REGION_TOLERANCE_PX = 2
_MIN_CYCLE_S = 0.15
_UID_KEYWORDS = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "SOPClassUID")
_OTHER_MODALITIES = {
    "CT": "a CT",
    "MR": "an MRI",
    "PT": "a PET scan",
    "NM": "a nuclear scan",
    "SEG": "a segmentation",
    **dict.fromkeys(("CR", "DX", "XA", "RF", "MG"), "an X-ray image"),
}


def read_dicom_acquisition(header: Dataset, path: Path, count: int | None = None) -> Acquisition:
    """Raises UnsupportedImageError if the header says that the image is not two-dimensional ultrasound."""
    _check_modality(header)
    pixel_size, size_from, warning = read_pixel_size(header)
    count = count or get_frame_count(header)
    times_s, times_from = _read_frame_times_s(header, count)
    aspect = _parse_positive_numbers(header.get("PixelAspectRatio"))
    heart_rate_bpm = next(iter(_parse_positive_numbers(header.get("HeartRate"))), None)
    body, patient = read_body_metrics(header), hash_patient_identifiers(header)
    source = ClipSource(str(path), heart_rate_bpm=heart_rate_bpm, body=body, patient=patient)
    instance, series, study, sop_class = (UID(str(header.get(keyword) or ""), IGNORE) for keyword in _UID_KEYWORDS)
    # Some anonymisers empty these, and then nothing can refer to the image.
    if all(uid.is_valid for uid in (instance, series, study, sop_class)):
        source = replace(
            source, sop_instance_uids=(str(instance),), series_instance_uid=str(series), study_instance_uid=str(study)
        )
    pixel_aspect = aspect[0] / aspect[1] if len(aspect) == 2 else 1.0
    panes = _read_panes(header)
    acquisition = Acquisition(pixel_size, times_s, size_from, times_from, warning, pixel_aspect, source, panes=panes)
    # A still's trim and R waves do not apply to the clip that it is a frame of.
    if get_frame_count(header) < count:
        return acquisition
    return replace(acquisition, r_wave_frames=_read_r_waves(header, times_s), trim=_read_trim_range(header, count))


def hash_patient_identifiers(header: Dataset) -> PatientChecksums:
    identifiers = read_patient_identifiers(header)
    return {keyword: sha256(value.encode(errors="replace")).hexdigest() for keyword, value in identifiers.items()}


def _check_modality(header: Dataset) -> None:
    if name := _OTHER_MODALITIES.get(str(header.get("Modality"))):
        raise NonApicalViewError(f"This is {name}, not an echocardiogram. Use an ultrasound clip.")
    if header.get("SOPClassUID") == EnhancedUSVolumeStorage:
        raise UnsupportedImageError(VOLUME_3D_MESSAGE)
    formats = {region.get("RegionSpatialFormat") for region in get_regions(header)}
    for code, name in ((_REGION_FORMAT_M_MODE, "an M-mode"), (_REGION_FORMAT_SPECTRAL, "a spectral Doppler")):
        if code in formats:
            raise NonApicalViewError(f"This is {name} recording. Use a two-dimensional apical clip.")


def read_pixel_size(header: Dataset) -> tuple[PixelSize | None, str, str | None]:
    """Return the pixel size in millimetres, its source, and a warning if the header's calibration was rejected."""
    sizes = set()
    for region in get_regions(header):
        if (size := _read_region_pixel_size_mm(region)) is None:
            continue
        _, _, right, bottom = _get_region_bounds(region)
        if not _is_region_in_bounds(region, header):
            warning = (
                f"The header's calibration is for a picture of at least {right} x {bottom} pixels, but this one has "
                f"{header.Columns} x {header.Rows}. It was resized, so there are no volumes in millilitres."
            )
            return None, "", warning
        sizes.add(size)
    if sizes:
        if not np.allclose(list(sizes), min(sizes), rtol=0.01, atol=0):
            return None, "", "The header's regions have different pixel sizes, so there are no volumes in millilitres."
        return min(sizes), "the DICOM ultrasound region", None
    spacing = _parse_positive_numbers(header.get("PixelSpacing"))
    if len(spacing) == 2:
        return build_acquisition_from_spacing((spacing[1], spacing[0]), "").pixel_size_mm, "DICOM PixelSpacing", None
    return None, "", None


def _read_region_pixel_size_mm(region: Dataset) -> PixelSize | None:
    units = region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")
    deltas = _parse_positive_numbers([abs(region.get(f"PhysicalDelta{axis}") or 0) for axis in "XY"])
    is_usable = region.get("RegionSpatialFormat") == _REGION_FORMAT_2D and set(units) == {_PHYSICAL_UNIT_CM} and deltas
    return (10 * deltas[0], 10 * deltas[1]) if is_usable else None


def _get_region_bounds(region: Dataset) -> list[int]:
    return [region.get(f"RegionLocation{corner}") or 0 for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1")]


def _is_region_in_bounds(region: Dataset, header: Dataset) -> bool:
    _, _, right, bottom = _get_region_bounds(region)
    return bool(right <= header.Columns + _REGION_TOLERANCE_PX and bottom <= header.Rows + _REGION_TOLERANCE_PX)


def _read_panes(header: Dataset) -> tuple[Pane, ...]:
    """Return no panes if the image was resized, which invalidates the regions' coordinates."""
    regions = [region for region in get_regions(header) if region.get("RegionSpatialFormat") == _REGION_FORMAT_2D]
    if not all(_is_region_in_bounds(region, header) for region in regions):
        return ()
    boxes = ((left, top, right + 1, bottom + 1) for left, top, right, bottom in map(_get_region_bounds, regions))
    sizes_mm = map(_read_region_pixel_size_mm, regions)
    return make_panes_from_regions(list(zip(boxes, sizes_mm, strict=True)), header.Rows, header.Columns)


def _read_frame_times_s(header: Dataset, count: int) -> tuple[FloatArray | None, str]:
    vector = header.get("FrameTimeVector")
    # Each entry is the time since the frame before, so the first is meaningless.
    steps_ms = _parse_positive_numbers(vector[1:]) if isinstance(vector, MultiValue) else []
    if steps_ms and len(steps_ms) == count - 1:
        return np.cumsum([0, *steps_ms]) / 1000, "DICOM FrameTimeVector"
    if step_ms := _parse_positive_numbers(header.get("FrameTime")):
        return np.arange(count) * step_ms[0] / 1000, "DICOM FrameTime"
    for keyword in ("CineRate", "RecommendedDisplayFrameRate"):
        if rate := _parse_positive_numbers(header.get(keyword)):
            return np.arange(count) / rate[0], f"DICOM {keyword}"
    return None, ""


def _read_r_waves(header: Dataset, times_s: FloatArray | None) -> tuple[float, ...]:
    """Convert the R-wave times, in milliseconds from the first frame (PS3.3 C.8.5.6), to fractional frame indices."""
    peaks_s = np.array(_parse_numbers(header.get("RWaveTimeVector"))) / 1000
    if times_s is None or len(times_s) < 2 or (np.diff(peaks_s) < _MIN_CYCLE_S).any():
        return ()
    extrapolated_frames = (peaks_s - peaks_s.clip(0, times_s[-1])) / np.diff(times_s).mean()
    return tuple((np.interp(peaks_s, times_s, np.arange(len(times_s))) + extrapolated_frames).tolist())


def _read_trim_range(header: Dataset, count: int) -> tuple[int, int] | None:
    """Return the indices of the first and last displayed frames. The header counts from one (PS3.3 C.7.6.5)."""
    start, stop = (_parse_positive_numbers(header.get(keyword)) for keyword in ("StartTrim", "StopTrim"))
    first, last = int(start[0]) - 1 if start else 0, min(int(stop[0]), count) - 1 if stop else count - 1
    return (first, last) if 0 < last - first < count - 1 else None


def _parse_positive_numbers(value: Any) -> list[float]:
    """Return an element's numbers only if all are positive. Anonymisers leave blanks and zeros."""
    numbers = _parse_numbers(value)
    return numbers if all(number > 0 for number in numbers) else []


def _parse_numbers(value: Any) -> list[float]:
    try:
        numbers = [float(item) for item in (value if isinstance(value, MultiValue | list) else [value])]
    except (TypeError, ValueError):
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
