"""Which frames are comparable, in a clip that has discontinuities or is trimmed."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..core.clip import Acquisition
from ..core.discontinuities import DiscontinuityCause, split_at_discontinuities
from ..core.finding_catalogue import FindingCode
from ..core.findings import Finding, create_finding, format_frame_ranges
from .geometry.frame import FrameGeometry


def rescale_geometries(
    geometries: Sequence[FrameGeometry | None], acquisition: Acquisition
) -> tuple[FrameGeometry | None, ...]:
    """Apply each frame's own pixel size. Every frame is first measured with the size of frame 0."""
    ratios = np.ones(len(geometries))
    for discontinuity in acquisition.breaks:
        ratios[discontinuity.frame : discontinuity.frame + 1] = discontinuity.pixel_ratio
    scales = ratios.cumprod().tolist()
    return tuple(geometry and geometry.with_scale(scale) for geometry, scale in zip(geometries, scales, strict=True))


def find_continuous_frame_ranges(geometries: Sequence[FrameGeometry | None], acquisition: Acquisition) -> list[range]:
    """Return the ranges to search for beats: the view that has the most outlines, split at its changes of scale."""
    view_ranges = split_at_discontinuities(_get_trim_range(acquisition, len(geometries)), acquisition.breaks, "cut")
    view_range = max(view_ranges, key=lambda frames: sum(geometries[frame] is not None for frame in frames))
    return split_at_discontinuities(view_range, acquisition.breaks, "zoom")


def is_scale_unknown(acquisition: Acquisition, frames: range) -> bool:
    return len(split_at_discontinuities(frames, acquisition.breaks, "zoom", "cut")) > 1


def check_frame_ranges(acquisition: Acquisition, frame_ranges: Sequence[range], frame_count: int) -> Iterator[Finding]:
    """Report the clip's discontinuities and trim. `frame_ranges` is from `find_continuous_frame_ranges`."""

    def list_frames(cause: DiscontinuityCause) -> list[int]:
        return [discontinuity.frame for discontinuity in acquisition.breaks if discontinuity.cause == cause]

    if frames := list_frames("pixel size"):
        yield create_finding(FindingCode.PIXEL_SIZE_CHANGE, frame_list=format_frame_ranges(frames))
    if frames := list_frames("zoom"):
        yield create_finding(FindingCode.ZOOM_CHANGE, frame_list=format_frame_ranges(frames))
    if frames := list_frames("cut"):
        used = format_frame_ranges(range(frame_ranges[0].start, frame_ranges[-1].stop))
        yield create_finding(FindingCode.VIEW_CHANGE, frame_list=format_frame_ranges(frames), used_frame_list=used)
    if acquisition.pixel_size_mm and (list_frames("zoom") or list_frames("cut")):
        yield create_finding(FindingCode.PARTIAL_CALIBRATION)
    if len(trim_range := _get_trim_range(acquisition, frame_count)) < frame_count:
        yield create_finding(FindingCode.TRIMMED, frame_list=format_frame_ranges(trim_range))


def _get_trim_range(acquisition: Acquisition, frame_count: int) -> range:
    first, last = acquisition.trim or (0, frame_count - 1)
    return range(first, last + 1) if last < frame_count else range(frame_count)
