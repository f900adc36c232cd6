"""Checks on the pixel size and the frame times, against the ventricle that they imply."""

from ...core.clip import Acquisition
from ...core.finding_catalogue import FindingCode
from ...core.findings import Finding, create_finding
from ..beats.rhythm import Rhythm

_HEART_RATE_RANGE_BPM = (15, 300)
_MAX_HEADER_RATE_RATIO = 1.25
_LONG_AXIS_RANGE_MM = (15, 150)


def check_pixel_size(acquisition: Acquisition, long_axis_mm: float) -> list[Finding]:
    """Return why volumes cannot be given in millilitres, or an empty list if they can."""
    if acquisition.pixel_size_mm is None:
        if message := acquisition.pixel_size_doubt:
            return [create_finding(FindingCode.REJECTED_PIXEL_SIZE, message=message)]
        return [create_finding(FindingCode.UNKNOWN_PIXEL_SIZE)]
    if not _LONG_AXIS_RANGE_MM[0] <= long_axis_mm <= _LONG_AXIS_RANGE_MM[1]:
        origin = acquisition.pixel_size_from
        return [create_finding(FindingCode.IMPOSSIBLE_PIXEL_SIZE, origin=origin, long_axis_mm=long_axis_mm)]
    return []


def check_heart_rate(
    acquisition: Acquisition, rhythm: Rhythm, is_user_frame_rate: bool
) -> tuple[float | None, list[Finding]]:
    """Return the heart rate in bpm, or None if the frame times give no plausible one, with the findings on it."""
    if acquisition.frame_times_s is None:
        return None, [create_finding(FindingCode.UNKNOWN_FRAME_TIMES)]
    header_bpm = acquisition.source.heart_rate_bpm
    if rhythm.cycle_length is None:
        max_rate_bpm = rhythm.min_cycle_length and 60 / rhythm.min_cycle_length
        if header_bpm and max_rate_bpm and max_rate_bpm < header_bpm / _MAX_HEADER_RATE_RATIO:
            code = FindingCode.CYCLE_CONFLICTS_WITH_HEADER
            return None, [create_finding(code, max_rate_bpm=max_rate_bpm, header_bpm=header_bpm)]
        return None, [create_finding(FindingCode.NO_COMPLETE_CYCLE)]
    rate_bpm = 60 / rhythm.cycle_length
    if not _HEART_RATE_RANGE_BPM[0] <= rate_bpm <= _HEART_RATE_RANGE_BPM[1]:
        return None, [create_finding(FindingCode.IMPOSSIBLE_HEART_RATE, rate_bpm=rate_bpm)]
    if header_bpm and not 1 / _MAX_HEADER_RATE_RATIO < rate_bpm / header_bpm < _MAX_HEADER_RATE_RATIO:
        if is_user_frame_rate:
            code = FindingCode.USER_RATE_CONFLICTS_WITH_HEADER
            return rate_bpm, [create_finding(code, rate_bpm=rate_bpm, header_bpm=header_bpm)]
        return None, [create_finding(FindingCode.RATE_CONFLICTS_WITH_HEADER, rate_bpm=rate_bpm, header_bpm=header_bpm)]
    return rate_bpm, [create_finding(FindingCode.RATE_FROM_CLIP_LENGTH)] if rhythm.is_from_clip_length else []
