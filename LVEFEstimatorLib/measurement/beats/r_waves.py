"""Aligning end-diastole with the ECG's R waves."""

from dataclasses import replace

import numpy as np

from ...utils.arrays import FloatArray
from .curve import VolumeCurve
from .extrema import find_max_volume_frame
from .half_beats import HalfBeat

_SEARCH_RADIUS_S = 0.05
# An R wave at which the ventricle lacks more than this fraction of the stroke volume is another beat's.
_MAX_VOLUME_DEFICIT_FRACTION = 0.35


def align_to_r_waves(
    half_beats: list[HalfBeat], curve: VolumeCurve, r_wave_frames: FloatArray, times_s: FloatArray | None
) -> list[HalfBeat]:
    """Start each systole that has an R wave at the frame of the largest volume near that wave."""
    half_beats, volumes = list(half_beats), curve.cleaned_volumes
    for index, half_beat in enumerate(half_beats):
        min_frame = half_beats[index - 1].start_frame if index else -np.inf
        wave_index = int(np.searchsorted(r_wave_frames, half_beat.halfway_frame)) - 1
        if not half_beat.is_systole or wave_index < 0 or r_wave_frames[wave_index] < min_frame:
            continue
        r_wave_frame = float(r_wave_frames[wave_index])
        if not (nearby_frames := _find_nearby_frames(r_wave_frame, len(volumes), times_s)):
            continue
        start = find_max_volume_frame(curve, nearby_frames)
        deficit = volumes[half_beat.start_frame] - volumes[start]
        if start < half_beat.end_frame and deficit < _MAX_VOLUME_DEFICIT_FRACTION * half_beat.amplitude:
            half_beats[index] = replace(half_beat, start_frame=start, is_start_observed=True, r_wave_frame=r_wave_frame)
            if index:
                half_beats[index - 1] = replace(half_beats[index - 1], end_frame=start)
    return half_beats


def _find_nearby_frames(r_wave_frame: float, frame_count: int, times_s: FloatArray | None) -> range:
    """Return the frames within 50 ms, and always the nearest. The range is empty for a wave far outside the clip."""
    nearest = round(r_wave_frame)
    clamped = min(max(nearest, 0), frame_count - 1)
    # Scanners that drop frames have steps of two lengths, so a single step is unreliable.
    nearby_times_s = times_s[max(0, clamped - 4) : clamped + 5] if times_s is not None else None
    radius = 1.0 if nearby_times_s is None else _SEARCH_RADIUS_S / float(np.diff(nearby_times_s).mean())
    first, last = min(nearest, int(np.ceil(r_wave_frame - radius))), max(nearest, int(np.floor(r_wave_frame + radius)))
    return range(max(0, first), min(frame_count, last + 1))
