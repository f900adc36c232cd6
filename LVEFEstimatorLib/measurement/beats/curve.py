"""The volume curve, filtered for finding beats. Volumes are always read from the unfiltered curve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core.cycle_length import estimate_frames_per_beat
from ...utils.arrays import Array, FloatArray, MaskArray

# The median filter spans about this fraction of a beat, whatever the heart rate and the frame rate.
_FILTER_BEAT_FRACTION = 1 / 10
_MAX_FILTER_WIDTH_FRAMES = 11


@dataclass(frozen=True, eq=False)
class VolumeCurve:
    raw: FloatArray
    """NaN where a frame has no cavity."""
    filtered: FloatArray
    filter_radius_frames: int
    """The number of frames that the filter reads on each side."""
    noise_sd: float
    """The standard deviation of the frame-to-frame jitter."""
    amplitude: float
    """The range between the filtered curve's 2nd and 98th percentiles."""
    is_inlier: MaskArray
    """False where a frame has no cavity, or a volume that its neighbours cannot explain."""

    @cached_property
    def cleaned_volumes(self) -> FloatArray:
        """The raw volumes, with the outliers filtered. The filter would flatten the first and last frames."""
        return np.where(self.is_inlier, self.raw, self.filtered)


def filter_curve(raw: FloatArray) -> VolumeCurve:
    """Filter the curve and find its outliers. `raw` needs at least one volume that is not NaN."""
    is_known, interpolated = ~np.isnan(raw), _interpolate_missing(raw)
    radius = _compute_filter_radius(interpolated)
    filtered = apply_median_filter(raw, radius)

    noise_sd = estimate_jitter_sd(interpolated) if radius and len(raw) > 4 else 0.0
    # A true extremum differs from its median by no more than the curve moves on its flanks.
    # A peak may rise from the level of a diastasis, but a trough has a flank on either side.
    windows = _build_sliding_windows(filtered, radius + 1)
    lower_flank = np.minimum(windows[:, : radius + 2].max(axis=1), windows[:, radius + 1 :].max(axis=1)) - filtered
    flanks = np.where(interpolated < filtered, lower_flank, np.ptp(windows, axis=1))
    is_inlier = is_known & (abs(interpolated - filtered) <= 1.5 * flanks + 4 * noise_sd + 0.01 * filtered)
    low, high = np.percentile(filtered, [2, 98])
    return VolumeCurve(raw, filtered, radius, noise_sd, float(high - low), is_inlier)


def estimate_jitter_sd(volumes: FloatArray) -> float:
    """Estimate the standard deviation of the random change from frame to frame."""
    # Third differences cancel the heart's own motion; for white noise their median size is 0.6745 * sqrt(20).
    return float(np.median(abs(np.diff(volumes, 3)))) / 3.02


def apply_median_filter(raw: FloatArray, radius: int) -> FloatArray:
    return np.median(_build_sliding_windows(_interpolate_missing(raw), radius), axis=1)


def _interpolate_missing(raw: FloatArray) -> FloatArray:
    frames, is_known = np.arange(len(raw)), ~np.isnan(raw)
    return np.interp(frames, frames[is_known], raw[is_known])


def _build_sliding_windows(values: Array, radius: int) -> Array:
    # Mirroring lets the filter remove an outlier on the first or last frame too.
    return sliding_window_view(np.pad(values, radius, mode="reflect"), 2 * radius + 1)


def _compute_filter_radius(volumes: FloatArray) -> int:
    period = estimate_frames_per_beat(volumes)
    return 0 if period is None else int(np.clip(_FILTER_BEAT_FRACTION * period / 2, 1, _MAX_FILTER_WIDTH_FRAMES // 2))
