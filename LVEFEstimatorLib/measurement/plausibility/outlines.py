"""Checks on the outlines of the counted beats."""

from collections.abc import Iterator

import numpy as np

from ...core.beat import list_endpoint_frames
from ...core.finding_catalogue import FindingCode, Status
from ...core.findings import Finding, create_finding, format_frame_ranges
from ..geometry.contour import to_plane
from ..result import Measurement

_MAX_MASK_AREA_DEVIATION = 0.1
# As a fraction of the long axis at end-diastole.
_MAX_APEX_SHIFT_FRACTION = 0.12


def check_outlines(measurement: Measurement) -> Iterator[Finding]:
    """Report masks that reach the frame's edge, or are not one filled region, as after a stray brush stroke."""
    geometries = {frame: geometry for frame, geometry in enumerate(measurement.frames) if geometry}
    endpoint_frames = list_endpoint_frames(measurement.used_beats)
    if frames := [frame for frame in endpoint_frames if geometries[frame].touches_edge]:
        yield create_finding(FindingCode.OUTLINE_AT_EDGE, frames)
    if frames := [frame for frame, geometry in geometries.items() if geometry.mask_area_ratio != 1]:
        deviation = max(abs(geometries[frame].mask_area_ratio - 1) for frame in endpoint_frames)
        severity: Status = "review" if deviation > _MAX_MASK_AREA_DEVIATION else "ok"
        yield create_finding(FindingCode.FRAGMENTED_MASK, severity=severity, frame_list=format_frame_ranges(frames))


def check_foreshortening(measurement: Measurement) -> Iterator[Finding]:
    """Report an apex that moves towards the base in systole. The true apex hardly moves, so the plane misses it."""
    shifts = []
    for beat in measurement.used_beats:
        diastole, systole = measurement.frames[beat.ed_frame], measurement.frames[beat.es_frame]
        if diastole and systole and diastole.scale == systole.scale:
            points = diastole.landmarks.apex, diastole.base, systole.landmarks.apex
            ed_apex, ed_base, es_apex = (to_plane(point, measurement.acquisition.pixel_shape) for point in points)
            shifts.append(((es_apex - ed_apex) / (ed_base - ed_apex)).real)
    if shifts and np.median(shifts) > _MAX_APEX_SHIFT_FRACTION:
        yield create_finding(FindingCode.FORESHORTENING, list_endpoint_frames(measurement.used_beats))
