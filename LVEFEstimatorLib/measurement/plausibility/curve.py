"""Checks on the volume curve, before beats are selected."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.finding_catalogue import FindingCode
from ...core.findings import Finding, create_finding
from ..beats.curve import VolumeCurve
from ..beats.half_beats import HalfBeat

_MIN_MOTION_FRACTION = 0.05
# As fractions of the curve's amplitude.
_JITTER_WITHHOLD_THRESHOLD, _JITTER_REVIEW_THRESHOLD, _VOLUME_JUMP_THRESHOLD = 0.3, 0.12, 0.3


def check_volume_curve(curve: VolumeCurve, edited_frames: Sequence[int]) -> Iterator[Finding]:
    """Yield a finding that withholds the EF if the curve cannot show beats, or else those that ask for review."""
    missing_frames, frame_count = np.flatnonzero(np.isnan(curve.raw)).tolist(), len(curve.raw)
    if frame_count == 1:
        yield create_finding(FindingCode.SINGLE_STILL)
    elif len(missing_frames) > frame_count / 2:
        outlined_count = frame_count - len(missing_frames)
        yield create_finding(FindingCode.TOO_FEW_OUTLINES, outlined_count=outlined_count, frame_count=frame_count)
    elif curve.amplitude < _MIN_MOTION_FRACTION * curve.filtered.max():
        yield create_finding(FindingCode.NO_MOTION)
    elif curve.noise_sd > _JITTER_WITHHOLD_THRESHOLD * curve.amplitude:
        yield create_finding(FindingCode.EXCESSIVE_JITTER)
    else:
        if curve.noise_sd > _JITTER_REVIEW_THRESHOLD * curve.amplitude:
            yield create_finding(FindingCode.JITTER)
        if missing_frames:
            yield create_finding(FindingCode.MISSING_OUTLINES, missing_frames)
        # A corrected frame is meant to differ, and it shifts its neighbours' median.
        radius = curve.filter_radius_frames
        exempt_frames = {frame + offset for frame in edited_frames for offset in range(-radius, radius + 1)}
        is_jump = abs(curve.raw - curve.filtered) > _VOLUME_JUMP_THRESHOLD * curve.amplitude
        if jump_frames := sorted(set(np.flatnonzero(is_jump).tolist()) - exempt_frames):
            yield create_finding(FindingCode.VOLUME_JUMP, jump_frames)


def check_r_waves(half_beats: Sequence[HalfBeat]) -> Iterator[Finding]:
    if systoles := [half_beat for half_beat in half_beats if half_beat.is_complete_systole]:
        is_aligned = any(systole.r_wave_frame is not None for systole in systoles)
        yield create_finding(FindingCode.R_WAVES_USED if is_aligned else FindingCode.R_WAVES_UNUSED)
