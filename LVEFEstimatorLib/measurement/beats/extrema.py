"""Which frame of a peak of the volume curve is end-diastole, and which frame of a trough is end-systole."""

import numpy as np

from ...utils.arrays import Array
from .curve import VolumeCurve

# As fractions of the curve's amplitude.
_PLATEAU_TOLERANCE = 0.03
_TROUGH_TOLERANCE = 0.08
# How far the peak of early filling may exceed the end-diastolic volume, as a fraction of the next stroke volume.
_MAX_OVERSHOOT_FRACTION = 0.2
_LONG_TROUGH_FRAMES = 5


def find_end_diastole(curve: VolumeCurve, peak: range, next_min_volume: float | None) -> int:
    """Return the last full frame before ejection. `next_min_volume` is where the next systole ends, if any does."""
    if next_min_volume is None:
        return _find_extremum_frame(curve, 1, peak, _find_plateau_frames(curve, 1, peak))
    peak = _exclude_early_filling(curve, peak, next_min_volume)
    plateau_frames = _find_plateau_frames(curve, 1, peak)
    # A long diastasis is flat, and end-diastole is its end.
    first_frame = plateau_frames[-1] - max(peak.stop - plateau_frames[-1], 2)
    return _find_extremum_frame(curve, 1, peak, plateau_frames[plateau_frames >= first_frame])


def find_end_systole(curve: VolumeCurve, trough: range, has_next_filling: bool) -> int:
    """Return the frame at which ejection ends."""
    volumes = curve.filtered[trough]
    low_indices = np.flatnonzero(volumes <= volumes.min() + _TROUGH_TOLERANCE * curve.amplitude)
    if has_next_filling and len(low_indices) >= _LONG_TROUGH_FRAMES:
        # The volume is constant while the ventricle relaxes. Late in that time the mitral valve opens, and its leaflets
        # shrink the outline a little further.
        volumes = volumes[: low_indices[2 * len(low_indices) // 3] + 1]
        is_low = volumes <= volumes.min() + _PLATEAU_TOLERANCE * curve.amplitude
        has_stopped = np.append(np.diff(volumes) >= 0, True) & is_low
        trough = trough[: min(len(volumes), int(has_stopped.argmax()) + curve.filter_radius_frames + 1)]
    return _find_extremum_frame(curve, -1, trough, _find_plateau_frames(curve, -1, trough))


def find_max_volume_frame(curve: VolumeCurve, frames: range) -> int:
    return _find_extremum_frame(curve, 1, frames, np.array(frames))


def _exclude_early_filling(curve: VolumeCurve, peak: range, next_min_volume: float) -> range:
    """Remove an early maximum that a plateau follows from `peak`, since ejection does not pause."""
    volumes, plateau_length = curve.filtered[peak], max(2, 2 * curve.filter_radius_frames)
    max_index = int(volumes.argmax())
    if not curve.filter_radius_frames or 2 * max_index >= len(volumes):
        return peak
    is_flat = volumes[plateau_length:] - volumes[:-plateau_length] > -_PLATEAU_TOLERANCE * curve.amplitude
    min_plateau_volume = volumes[max_index] - _MAX_OVERSHOOT_FRACTION * (volumes[max_index] - next_min_volume)
    plateau_starts = np.flatnonzero(is_flat & (volumes[plateau_length:] > min_plateau_volume))
    return peak[int(plateau_starts[-1]) :] if len(plateau_starts) and plateau_starts[-1] > max_index else peak


def _find_plateau_frames(curve: VolumeCurve, sign: int, frames: range) -> Array:
    """Return the frames whose filtered volume is within noise of the maximum (`sign` 1) or the minimum (-1)."""
    filtered = sign * curve.filtered[frames]
    threshold = filtered.max() - _PLATEAU_TOLERANCE * curve.amplitude - 2 * curve.noise_sd
    return frames.start + np.flatnonzero(filtered >= threshold)


def _find_extremum_frame(curve: VolumeCurve, sign: int, frames: range, plateau_frames: Array) -> int:
    """Return the frame at or near `plateau_frames` with the highest (`sign` 1) or lowest (-1) raw volume."""
    first, last = plateau_frames[0] - curve.filter_radius_frames, plateau_frames[-1] + curve.filter_radius_frames
    nearby_frames = np.arange(max(frames.start, first), min(frames.stop, last + 1))
    inlier_frames = nearby_frames[curve.is_inlier[nearby_frames]]
    if len(inlier_frames) == 0:
        errors = abs(sign * curve.raw[nearby_frames] - (sign * curve.filtered[frames]).max())
        return int(nearby_frames[np.nan_to_num(errors, nan=np.inf).argmin()])
    volumes = sign * curve.raw[inlier_frames]
    ties = inlier_frames[volumes == volumes.max()]
    return int(ties[-1] if sign > 0 else ties[0])
