"""Scanners store a loop from R wave to R wave. This tells its first systole and its cycle from truncated ones."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...utils.arrays import FloatArray
from .curve import VolumeCurve
from .half_beats import HalfBeat

# The fraction of a stroke volume that may precede the first frame: with no other evidence that the systole is complete,
# if it starts slowly, and if the loop ends at end-diastole too.
_MAX_MISSING_FRACTION, _MAX_MISSING_FRACTION_SLOW_START, _MAX_MISSING_FRACTION_GATED = 0.12, 0.25, 0.4
# The initial slope over the steepest slope.
_SLOW_START_SLOPE_RATIO, _FAST_START_SLOPE_RATIO = 0.45, 0.85
# As fractions of a cycle: how far from end-diastole a scanner's trigger may cut, and how long a systole lasts.
_MAX_TRIGGER_OFFSET_FRACTION, _TYPICAL_SYSTOLE_FRACTION, _MAX_SYSTOLE_FRACTION = 0.11, 0.42, 0.6
# As fractions of the stroke volume.
_REFILL_TOLERANCE, _SAME_LEVEL_TOLERANCE, _MIN_RISE_FRACTION = 0.2, 0.06, 0.04


def resolve_edge_half_beats(half_beats: list[HalfBeat], curve: VolumeCurve) -> list[HalfBeat]:
    """Mark the first and the last systole as complete where the rest of the clip shows that they are."""
    if len(half_beats) < 2:
        return half_beats
    first, *inner, last = half_beats
    if first.is_systole and not first.is_start_observed:
        first = _resolve_first_systole(half_beats, curve)
    if last.is_systole and not last.is_end_observed and len(inner) > 1:
        last = replace(last, is_end_observed=_matches_previous_systole(last, inner[-2], curve.cleaned_volumes))
    return [first, *inner, last]


def find_single_cycle(half_beats: list[HalfBeat], curve: VolumeCurve) -> tuple[int, int] | None:
    """Return two frames that are one cycle apart, for a clip without two systoles to time.

    In a loop of one cycle, the second is one past the last frame.
    """
    volumes = curve.cleaned_volumes
    for systole, filling, following in zip(half_beats, half_beats[1:], [*half_beats[2:], None], strict=False):
        if systole.is_complete_systole:
            deficit = (volumes[systole.start_frame] - volumes[filling.end_frame]) / systole.amplitude
            reversal = volumes[filling.end_frame] - volumes[filling.end_frame :].min()
            has_turned = reversal > max(_MIN_RISE_FRACTION * systole.amplitude, 2 * curve.noise_sd)
            # The peak of early filling turns too, but lies lower.
            if following or (has_turned and deficit < _SAME_LEVEL_TOLERANCE and systole.start_frame > 0):
                start = _find_plateau_end(volumes, systole.start_frame, systole.amplitude)
                return start, _find_plateau_end(volumes, filling.end_frame, systole.amplitude)
            if systole is half_beats[0] and _is_one_cycle(systole, volumes):
                return 0, len(volumes)
    for filling, systole in pairwise(half_beats):
        if filling.is_complete and systole.is_complete_systole:
            return filling.start_frame, systole.end_frame
    return None


def _find_plateau_end(volumes: FloatArray, peak_frame: int, amplitude: float) -> int:
    """Return the last frame of a flat peak, which noise moves far less than the frame of its maximum."""
    ejected = (volumes[peak_frame] - volumes[peak_frame:]) / amplitude
    is_before_ejection = np.maximum.accumulate(ejected) < _REFILL_TOLERANCE
    return peak_frame + int(np.flatnonzero(is_before_ejection & (ejected < _SAME_LEVEL_TOLERANCE))[-1])


def _resolve_first_systole(half_beats: list[HalfBeat], curve: VolumeCurve) -> HalfBeat:
    first, volumes = half_beats[0], curve.cleaned_volumes
    later_systoles = half_beats[2::2]
    ed_frames = [systole.start_frame for systole in later_systoles[:3]] or [half_beats[1].end_frame]
    edv = float(np.median(volumes[ed_frames]))
    missing_fraction = (edv - volumes[first.start_frame]) / max(edv - volumes[first.end_frame], first.amplitude)
    slope_ratio = _compute_start_slope_ratio(first, curve)
    if missing_fraction < _MAX_MISSING_FRACTION_SLOW_START and slope_ratio < _SLOW_START_SLOPE_RATIO:
        return replace(first, is_start_observed=True)
    if not later_systoles:
        # A clip that ends in diastasis has no end-diastole to compare with.
        is_closed = missing_fraction < _MAX_MISSING_FRACTION and _is_one_cycle(first, volumes)
        # The lower half of a beat also ends at its initial volume, but it starts steeply and has no long diastole.
        has_short_diastole = first.end_frame > _TYPICAL_SYSTOLE_FRACTION * len(volumes)
        is_lower_half = slope_ratio > _FAST_START_SLOPE_RATIO and has_short_diastole
        is_complete = is_closed and _is_rising_at_end(first, volumes) and not is_lower_half
        return replace(first, is_start_observed=bool(is_complete))
    if missing_fraction < _MAX_MISSING_FRACTION:
        return replace(first, is_start_observed=True)
    is_late = bool(missing_fraction < _MAX_MISSING_FRACTION_GATED) and _is_gated(half_beats, curve, missing_fraction)
    return replace(first, is_start_observed=is_late, starts_late=is_late)


def _compute_start_slope_ratio(systole: HalfBeat, curve: VolumeCurve) -> float:
    """Return the initial slope over the steepest. Ejection accelerates, but a truncated systole starts steeply."""
    step = max(1, round(systole.halfway_frame / 3))
    volumes = curve.cleaned_volumes[: systole.end_frame + 1]
    drops = volumes[:-step] - volumes[step:]
    if len(drops) < 3 or drops.max() <= 0:
        return 1
    # The filter takes a steep first step for an outlier.
    return float((curve.raw[0] - volumes[step] + curve.noise_sd) / drops.max())


def _is_gated(half_beats: list[HalfBeat], curve: VolumeCurve, missing_fraction: float) -> bool:
    """Return whether the clip starts just after one end-diastole and ends at another, as an ECG trigger cuts it."""
    second, last, volumes = half_beats[2], half_beats[-1], curve.cleaned_volumes
    # The filter takes the steep last step of the atrium's contraction for an outlier.
    final_deficit = volumes[second.start_frame] - np.fmax(volumes[-1], curve.raw[-1])
    if last.is_systole or not second.is_complete or final_deficit > _REFILL_TOLERANCE * second.amplitude:
        return False
    cycle_length = (half_beats[-2].halfway_frame - half_beats[0].halfway_frame) / (len(half_beats) // 2 - 1)
    ejected = (volumes[second.start_frame] - volumes[second.start_frame : second.end_frame + 1]) / second.amplitude
    delay = np.interp(missing_fraction, np.maximum.accumulate(ejected), np.arange(len(ejected)))
    next_start = half_beats[-2].halfway_frame + cycle_length - (second.halfway_frame - second.start_frame)
    return bool(max(delay, abs(len(volumes) - next_start)) < _MAX_TRIGGER_OFFSET_FRACTION * cycle_length)


def _is_one_cycle(systole: HalfBeat, volumes: FloatArray) -> bool:
    """Return whether the clip starts with `systole`, and ends at the volume at which it starts."""
    deficit = (volumes[systole.start_frame] - volumes[-1]) / systole.amplitude
    # A clip that ends flat may have been cut in diastasis, so its volume must match more closely.
    is_refilled = deficit < (_REFILL_TOLERANCE if _is_rising_at_end(systole, volumes) else _SAME_LEVEL_TOLERANCE)
    is_at_start = systole.start_frame <= _MAX_TRIGGER_OFFSET_FRACTION * len(volumes)
    return bool(is_refilled and is_at_start and systole.end_frame <= _MAX_SYSTOLE_FRACTION * len(volumes))


def _is_rising_at_end(systole: HalfBeat, volumes: FloatArray) -> bool:
    final_volumes = volumes[-2 - round(_MAX_TRIGGER_OFFSET_FRACTION * len(volumes)) :]
    return bool(final_volumes[-1] - final_volumes.min() > _MIN_RISE_FRACTION * systole.amplitude)


def _matches_previous_systole(last: HalfBeat, previous: HalfBeat, volumes: FloatArray) -> bool:
    """Return whether the last systole lasts as long as the previous one, and reaches as low a volume."""
    is_long_enough = len(volumes) - 1 - last.halfway_frame >= previous.end_frame - previous.halfway_frame
    is_low_enough = volumes[last.end_frame] - volumes[previous.end_frame] < _SAME_LEVEL_TOLERANCE * previous.amplitude
    return bool(previous.is_complete and is_long_enough and is_low_enough)
