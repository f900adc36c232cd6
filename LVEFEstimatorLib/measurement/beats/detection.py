"""Searching each continuous frame range of the volume curve for the pairs of frames that give the EF."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from ...core.beat import Beat
from ...core.clip import Acquisition
from ...core.findings import Finding, get_worst_status
from ...utils.arrays import FloatArray
from ..overrides import Overrides
from ..paper_rules import find_paper_beats
from ..plausibility.curve import check_r_waves, check_volume_curve
from .clip_edges import find_single_cycle, resolve_edge_half_beats
from .curve import VolumeCurve, filter_curve
from .half_beats import HalfBeat, find_half_beats
from .r_waves import align_to_r_waves
from .rhythm import Rhythm, find_rhythm

# A truncated filling is used only if it is clearly larger than the truncated systole beside it.
_SYSTOLE_PREFERENCE_RATIO = 1.1


@dataclass(frozen=True, eq=False)
class BeatSearchResult:
    filtered_volumes: FloatArray
    beats: list[Beat] = field(default_factory=list)
    rhythm: Rhythm = field(default_factory=Rhythm)
    findings: list[Finding] = field(default_factory=list)
    late_start_frames: frozenset[int] = frozenset()
    """The first frames of the systoles that count although ejection had just begun."""
    curves: Mapping[range, VolumeCurve] = field(default_factory=dict)
    """The curve of each frame range that was searched."""


def search_beats(
    volumes: FloatArray, frame_ranges: Sequence[range], acquisition: Acquisition, overrides: Overrides
) -> BeatSearchResult:
    outlined_ranges = [frames for frames in frame_ranges if not np.isnan(volumes[frames]).all()]
    if not overrides.find_beats or not outlined_ranges:
        return BeatSearchResult(volumes)
    curves = {frames: filter_curve(volumes[frames]) for frames in outlined_ranges}
    edited_frames = sorted(overrides.user_edited_frames)
    filtered, findings_by_range = volumes.copy(), {}
    for frames, curve in curves.items():
        filtered[frames] = curve.filtered
        curve_findings = check_volume_curve(curve, [frame - frames.start for frame in edited_frames])
        findings_by_range[frames] = [finding.with_frame_offset(frames.start) for finding in curve_findings]
    filtered, paper_beats = find_paper_beats(volumes) if overrides.rules == "paper" else (filtered, None)
    filtered = np.where(np.isnan(volumes), np.nan, filtered)
    filtered[edited_frames] = volumes[edited_frames]

    curves = {frames: curves[frames] for frames in curves if get_worst_status(findings_by_range[frames]) != "withheld"}
    if not curves:
        return BeatSearchResult(filtered, findings=findings_by_range[max(findings_by_range, key=len)])
    half_beats, rhythm = _find_half_beats_and_rhythm(curves, acquisition, len(volumes), len(frame_ranges) == 1)
    findings = list(dict.fromkeys(finding for frames in curves for finding in findings_by_range[frames]))
    if paper_beats is not None:
        return BeatSearchResult(filtered, paper_beats, rhythm, findings)
    late_start_frames = frozenset(half_beat.start_frame for half_beat in half_beats if half_beat.starts_late)
    findings += check_r_waves(half_beats) if acquisition.r_wave_frames else []
    return BeatSearchResult(filtered, _select_beats(half_beats, rhythm), rhythm, findings, late_start_frames, curves)


def _find_half_beats_and_rhythm(
    curves: Mapping[range, VolumeCurve], acquisition: Acquisition, frame_count: int, is_continuous: bool
) -> tuple[list[HalfBeat], Rhythm]:
    # In a range that is shorter than a beat, a ripple would be taken for the full amplitude.
    relative_amplitude = max(curve.amplitude / curve.filtered.max() for curve in curves.values())
    times_s, r_wave_frames = acquisition.frame_times_s, np.array(acquisition.r_wave_frames)
    half_beats_by_range, cycles = [], []
    for frames, curve in curves.items():
        curve = replace(curve, amplitude=float(relative_amplitude * curve.filtered.max()))
        range_times_s = None if times_s is None else times_s[frames]
        half_beats = align_to_r_waves(find_half_beats(curve), curve, r_wave_frames - frames.start, range_times_s)
        half_beats = resolve_edge_half_beats(half_beats, curve)
        half_beats_by_range.append([half_beat.with_frame_offset(frames.start) for half_beat in half_beats])
        # A discontinuity occurs at any phase, so the length of a range beside one is no cycle length.
        if (cycle := find_single_cycle(half_beats, curve)) and (is_continuous or cycle[1] < len(frames)):
            cycles.append((cycle[0] + frames.start, cycle[1] + frames.start))
    rhythm = find_rhythm(half_beats_by_range, cycles, r_wave_frames, acquisition.compute_time_axis(frame_count))
    return list(chain.from_iterable(half_beats_by_range)), rhythm


def _select_beats(half_beats: list[HalfBeat], rhythm: Rhythm) -> list[Beat]:
    """Select the complete systoles, or else a complete filling, or else the largest truncated half beat."""
    systoles = [half_beat for half_beat in half_beats if half_beat.is_systole]
    if any(systole.is_complete for systole in systoles):
        return [_convert_systole(systole, rhythm) for systole in systoles]
    if filling := next((half_beat for half_beat in half_beats if half_beat.is_complete), None):
        return [Beat(filling.end_frame, filling.start_frame, "filling")]
    if not half_beats:
        return []
    largest = max(half_beats, key=lambda part: part.amplitude * (_SYSTOLE_PREFERENCE_RATIO if part.is_systole else 1))
    if largest.is_systole:
        return [Beat(largest.start_frame, largest.end_frame, "cut systole")]
    return [Beat(largest.end_frame, largest.start_frame, "cut filling")]


def _convert_systole(systole: HalfBeat, rhythm: Rhythm) -> Beat:
    frames = systole.start_frame, systole.end_frame
    if not systole.is_complete:
        return Beat(*frames, "cut systole", "cut short")
    if systole in rhythm.premature:
        return Beat(*frames, "systole", "premature")
    return Beat(*frames, "systole", "after a premature beat" if systole in rhythm.after_premature else None)
