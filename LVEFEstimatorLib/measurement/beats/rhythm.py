"""Heart rate, regularity and premature beats."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress, pairwise
from typing import Literal

import numpy as np

from ...utils.arrays import FloatArray, MaskArray
from .half_beats import HalfBeat

type RhythmPattern = Literal["regular", "premature beats", "bigeminy", "irregular"]
# As fractions of the median interval between beats.
_PREMATURE_INTERVAL_RATIO, _MAX_REGULAR_SPREAD, _IRREGULAR_SPREAD = 0.8, 0.18, 0.25
_COMPENSATION_TOLERANCE = 0.04
# A truncated half beat that keeps this fraction of the amplitude still has a usable halfway frame.
_MIN_TIMED_AMPLITUDE_FRACTION = 0.85


@dataclass(frozen=True)
class Rhythm:
    cycle_length: float | None = None
    """The mean interval between beats, in the unit of the time axis; None if the clip shows no complete cycle."""
    min_cycle_length: float | None = None
    """Without a complete cycle, the length of the part that the clip shows."""
    pattern: RhythmPattern = "regular"
    premature: frozenset[HalfBeat] = frozenset()
    after_premature: frozenset[HalfBeat] = frozenset()
    is_from_clip_length: bool = False
    """Whether the cycle is the length of the clip, which seems to be a loop of one."""


def find_rhythm(
    half_beats_by_range: Sequence[list[HalfBeat]],
    cycles: Sequence[tuple[int, int]],
    r_wave_frames: FloatArray,
    time_axis: FloatArray,
) -> Rhythm:
    """Classify the rhythm. `time_axis` has each frame's time in seconds, or its index if the times are unknown.

    `cycles` are pairs of frames one cycle apart, used only if neither the ECG nor two systoles give the interval.
    """
    pairs = [pair for half_beats in half_beats_by_range for pair in pairwise(_select_timed_systoles(half_beats))]
    if not pairs:
        systoles = (half_beat for half_beat in chain(*half_beats_by_range) if half_beat.is_complete_systole)
        if len(r_wave_frames) > 1 and any(systole.r_wave_frame is not None for systole in systoles):
            return Rhythm(float(_compute_intervals(r_wave_frames, time_axis).mean()))
        if cycles:
            spans_clip = cycles[0] == (0, len(time_axis))
            return Rhythm(float(_compute_intervals(cycles, time_axis).mean()), is_from_clip_length=spans_clip)
        neighbours = chain.from_iterable(map(pairwise, half_beats_by_range))
        spans = (time_axis[second.end_frame] - time_axis[first.start_frame] for first, second in neighbours)
        return Rhythm(None, max(map(float, spans), default=None))

    reference_frames = np.array([[half_beat.r_wave_frame for half_beat in pair] for pair in pairs], float)
    if np.isnan(reference_frames).any():
        reference_frames = np.array([[half_beat.halfway_frame for half_beat in pair] for pair in pairs])
    intervals = _compute_intervals(reference_frames, time_axis)[:, 0]
    is_premature = intervals < _PREMATURE_INTERVAL_RATIO * np.median(intervals)
    if np.ptp(intervals) <= _IRREGULAR_SPREAD * np.median(intervals) and not is_premature.any():
        return Rhythm(float(intervals.mean()))
    if _is_alternating(intervals):
        # The first beat has no interval before it, but the pause after it shows that it is premature.
        is_pause = intervals > intervals.mean()
        premature = frozenset(pair[0 if is_long else 1] for pair, is_long in zip(pairs, is_pause, strict=True))
        return Rhythm(float(intervals[is_pause].mean() + intervals[~is_pause].mean()) / 2, None, "bigeminy", premature)
    if _is_regular_except_premature_beats(intervals, is_premature):
        premature = frozenset(second for _, second in compress(pairs, is_premature))
        after_premature = frozenset(half_beat for previous, half_beat in pairs if previous in premature) - premature
        return Rhythm(float(intervals.mean()), None, "premature beats", premature, after_premature)
    # As in atrial fibrillation, where there is no normal interval against which a beat is premature.
    return Rhythm(float(intervals.mean()), None, "irregular")


def _select_timed_systoles(half_beats: list[HalfBeat]) -> list[HalfBeat]:
    complete_amplitudes = [half_beat.amplitude for half_beat in half_beats if half_beat.is_complete]
    min_amplitude = _MIN_TIMED_AMPLITUDE_FRACTION * np.median(complete_amplitudes or [np.inf])
    systoles = (half_beat for half_beat in half_beats if half_beat.is_systole)
    return [systole for systole in systoles if systole.is_complete or systole.amplitude >= min_amplitude]


def _compute_intervals(frames: FloatArray | Sequence[tuple[int, int]], time_axis: FloatArray) -> FloatArray:
    """Return the times between `frames` along their last axis. They may be fractional or lie outside the clip."""
    positions = np.array(frames, float)
    overhang = positions - positions.clip(0, len(time_axis) - 1)
    return np.diff(np.interp(positions, np.arange(len(time_axis)), time_axis) + overhang * np.diff(time_axis).mean())


def _is_regular(intervals: FloatArray) -> bool:
    """Return whether the intervals are alike. A few are more often alike by chance, so their limit is tighter."""
    return bool(np.ptp(intervals) < _MAX_REGULAR_SPREAD * min(1, len(intervals) / 4) * np.median(intervals))


def _is_alternating(intervals: FloatArray) -> bool:
    if len(intervals) < 3:
        return False
    short, long = sorted((intervals[::2], intervals[1::2]), key=np.mean)
    return _is_regular(short) and _is_regular(long) and bool(short.max() < _PREMATURE_INTERVAL_RATIO * long.min())


def _is_regular_except_premature_beats(intervals: FloatArray, is_premature: MaskArray) -> bool:
    """Return whether a pause follows each premature beat, or run of them, and all other intervals are regular."""
    is_pause = np.append(False, is_premature[:-1]) & ~is_premature
    normal_intervals = intervals[~is_premature & ~is_pause]
    if not is_premature.any() or not len(normal_intervals) or not _is_regular(normal_intervals):
        return False
    normal_interval = np.median(normal_intervals)
    if len(normal_intervals) == 1:
        # One interval shows no regularity, unless the pause fully compensates for the premature beat.
        is_compensated = abs(intervals.mean() / normal_interval - 1) < _COMPENSATION_TOLERANCE
        return bool(is_pause.sum() == is_premature.sum() == 1 and is_compensated)
    is_mostly_normal = len(normal_intervals) >= is_premature.sum() + is_premature[-1]
    has_long_pauses = (intervals[is_pause] > normal_interval).all()
    # Premature beats from one focus have the same coupling interval.
    return bool(is_mostly_normal and has_long_pauses and _is_regular(intervals[is_premature]))
