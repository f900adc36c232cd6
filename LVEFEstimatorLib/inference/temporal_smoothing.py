"""Smooth logit margins over time, without flattening end-diastole and end-systole."""

import math
from functools import lru_cache

import numpy as np

from ..core.cycle_length import estimate_frames_per_beat
from ..utils.arrays import FloatArray

# The smoothing radius, as a fraction of a beat and of the time that the area's range takes at its steepest slope.
_RADIUS_BEAT_FRACTION = 1 / 5
_RADIUS_CHANGE_FRACTION = 0.6
_MAX_RADIUS_FRAMES = 16


def smooth_temporally(margins: FloatArray, radius_frames: float, indices: range) -> FloatArray:
    """Return the margins at `indices`, each from a weighted quadratic fit over time, which preserves peaks."""
    # A quadratic fits three frames exactly.
    if radius_frames <= 2:
        return margins[indices.start : indices.stop]
    smoothed = []
    for frame in indices:
        # Near the clip's edge the neighbours are all on one side, so the radius grows.
        frame_radius = max(radius_frames, 1.5 * radius_frames - min(frame, len(margins) - 1 - frame))
        start, stop = max(0, math.floor(frame - frame_radius) + 1), min(len(margins), math.ceil(frame + frame_radius))
        weights = _compute_weights(start - frame, stop - frame, frame_radius)
        smoothed.append(np.einsum("t,tij->ij", weights, margins[start:stop]))
    return np.array(smoothed)


@lru_cache(maxsize=4 * _MAX_RADIUS_FRAMES)
def _compute_weights(start: int, stop: int, radius_frames: float) -> FloatArray:
    offsets = np.arange(start, stop)
    root_weights = np.cos(np.pi / 2 * offsets / radius_frames)
    return (np.linalg.pinv(np.vander(offsets, 3) * root_weights[:, None])[-1] * root_weights).astype(np.float32)


def compute_smoothing_radius_frames(margins: FloatArray) -> float:
    """Return the number of frames to each side, which is zero if the frames are too far apart in time."""
    areas = np.array([np.count_nonzero(margin > 0) for margin in margins], float)
    period_frames = estimate_frames_per_beat(areas)
    if period_frames is None:
        return 0
    # A slow heart still ejects and fills quickly.
    max_slope = np.percentile(abs(areas[2:] - areas[:-2]) / 2, 90)
    min_change_frames = float(np.ptp(np.percentile(areas, [2, 98])) / (max_slope + 1e-6))
    return min(period_frames * _RADIUS_BEAT_FRACTION, min_change_frames * _RADIUS_CHANGE_FRACTION, _MAX_RADIUS_FRAMES)
