"""Read the burned-in ECG, where a cursor sweeps along it once. An ambiguous trace is not read."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.clip import EcgTrace
from ..utils.arrays import Array, FloatArray, GreyArray

_MIN_FRAME_COUNT, _SAMPLE_FRAME_COUNT, _MIN_INLIER_FRACTION = 12, 12, 0.75
# A line must be this many grey levels brighter than its surroundings.
_MIN_LINE_CONTRAST = 20
# In percent of the frame height. `unit_px` is one percent.
_CURSOR_HEIGHT_PERCENT, _MIN_SWEEP_PERCENT, _TRACE_HALF_HEIGHT_PERCENT, _MIN_QRS_HEIGHT_PERCENT = 2.5, 10, 10, 1.5
# As fractions of the steepest slope: a QRS complex is steeper than the first, and all else flatter than the second.
_MIN_QRS_SLOPE_FRACTION, _MAX_BASELINE_SLOPE_FRACTION = 0.55, 0.45
_MIN_TRACE_COVERAGE = 0.95


class _Cursor(NamedTuple):
    row: int
    columns: FloatArray
    """The cursor's column on each frame."""
    end_column: float
    """Its column on the last frame. It may have stopped a little early, at the end of the trace."""


def read_ecg(frames: GreyArray, times_s: FloatArray | None) -> tuple[EcgTrace, tuple[float, ...]] | None:
    """Return the trace, and its R waves as fractional frame indices."""
    if len(frames) < _MIN_FRAME_COUNT or frames.shape[2] < frames.shape[1] / 4:
        return None
    unit_px = frames.shape[1] / 100
    # The median of three frames has no cursor.
    first, second, third = (frames[len(frames) * part // 6] for part in (1, 3, 5))
    darker, brighter = np.minimum(first, second), np.maximum(first, second)
    background = np.maximum(darker, np.minimum(brighter, third))
    times = np.arange(len(frames), dtype=float) if times_s is None else times_s
    if (cursor := _find_cursor(frames, background, times, unit_px)) is None:
        return None
    speed, start, end = float(np.diff(cursor.columns).mean()), float(cursor.columns[0]), cursor.end_column
    direction = 1 if speed > 0 else -1
    # A scanner's trigger can put an R wave just before the clip. Some scanners draw the trace as the cursor goes, over
    # an older one, so only what lies behind the cursor on the last frame is surely this clip's.
    left, right = (max(0, round(edge)) for edge in sorted((start - 0.08 * (end - start), end - direction * unit_px)))
    radius = round(_TRACE_HALF_HEIGHT_PERCENT * unit_px)
    band = frames[-1, max(0, cursor.row - radius) : cursor.row + radius, left : right + 1]
    columns, tops, bottoms = _extract_trace(band, unit_px)
    if np.count_nonzero(direction * (columns + left - start) >= 0) < _MIN_TRACE_COVERAGE * (abs(end - start) - unit_px):
        return None
    baseline = np.median(tops + bottoms) / 2
    heights = np.where(baseline - tops > bottoms - baseline, baseline - tops, baseline - bottoms)
    if not (peaks := _find_r_peaks(columns, heights, bottoms - tops, unit_px)):
        return None

    def to_frame_indices(positions: Array) -> tuple[float, ...]:
        order, clamped = np.argsort(cursor.columns), (positions + left).clip(cursor.columns.min(), cursor.columns.max())
        indices = np.interp(clamped, cursor.columns[order], order) + (positions + left - clamped) / speed
        return tuple(indices.round(2).tolist())

    normalized_heights = tuple((heights / abs(heights).max()).round(2).tolist())
    trace = EcgTrace(to_frame_indices(columns)[::direction], normalized_heights[::direction])
    return trace, to_frame_indices(np.array(peaks))[::direction]


def _find_cursor(frames: GreyArray, background: GreyArray, times: FloatArray, unit_px: float) -> _Cursor | None:
    """Find a thin vertical line that moves along one row at a constant speed."""
    indices = np.linspace(0, len(frames) - 1, _SAMPLE_FRAME_COUNT).round().astype(int)
    lines = np.array([_find_strongest_line(frames[frame], background, unit_px) for frame in indices])
    strengths, columns, rows = lines.T
    sample_times = times[indices]
    first, second = np.triu_indices(len(indices), 1)
    speed = np.median((columns[second] - columns[first]) / (sample_times[second] - sample_times[first]))
    residuals = abs(columns - speed * sample_times - np.median(columns - speed * sample_times))
    is_near_row = abs(rows - np.median(rows)) < _TRACE_HALF_HEIGHT_PERCENT * unit_px / 2
    is_inlier = (strengths > _MIN_LINE_CONTRAST) & (residuals < 0.6 * unit_px) & is_near_row
    if is_inlier.mean() < _MIN_INLIER_FRACTION or abs(speed) * np.ptp(times) < _MIN_SWEEP_PERCENT * unit_px:
        return None
    fitted = np.polyval(np.polyfit(sample_times[is_inlier], columns[is_inlier], 1), times)
    end = columns[-1] if abs(columns[-1] - fitted[-1]) < 0.05 * np.ptp(fitted) else fitted[-1]
    return _Cursor(int(np.median(rows[is_inlier])), fitted, float(end))


def _find_strongest_line(frame: GreyArray, background: GreyArray, unit_px: float) -> tuple[float, float, float]:
    """Return the contrast, the column and the row of the strongest vertical line."""
    offset, height = max(2, round(unit_px)), max(5, round(_CURSOR_HEIGHT_PERCENT * unit_px) | 1)
    # Beside a wall that has moved, the image has changed too. Beside a cursor it has not.
    change = cv2.dilate(cv2.absdiff(frame, background), np.ones((3, 1), np.uint8))
    lateral_change = cv2.max(change[:, : -2 * offset], change[:, 2 * offset :])
    ridge = cv2.subtract(cv2.subtract(frame, background)[:, offset:-offset], cv2.add(lateral_change, lateral_change))
    # Speckle is bright in spots, a line all along. The trace may hide a few of its pixels.
    line = cv2.erode(cv2.dilate(ridge, np.ones((3, 1), np.uint8)), np.ones((height + 2, 1), np.uint8))
    _, strength, _, (column, row) = cv2.minMaxLoc(line)
    start = max(0, column - offset)
    line_columns = np.flatnonzero(line[row, start : column + offset + 1] >= strength / 2)
    line_rows = np.flatnonzero(line[:, column] >= strength / 2)
    return strength, offset + start + float(line_columns.mean()), float(line_rows.mean())


def _extract_trace(band: Array, unit_px: float) -> tuple[Array, Array, Array]:
    """Return the columns of the widest thin line, and its top and bottom row in each."""
    size = max(5, round(1.5 * unit_px) | 1)
    top_hat = cv2.morphologyEx(band, cv2.MORPH_TOPHAT, np.ones((size, size), np.uint8))
    foreground = top_hat > max(_MIN_LINE_CONTRAST, 0.4 * float(np.median(top_hat.max(axis=0))))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(foreground.view(np.uint8), np.ones((3, 3))))
    line = foreground & (labels == 1 + boxes[1:, cv2.CC_STAT_WIDTH].argmax()) if count > 1 else foreground
    columns = np.flatnonzero(line.any(axis=0))
    return columns, line.argmax(axis=0)[columns], len(line) - 1 - line[::-1].argmax(axis=0)[columns]


def _find_r_peaks(columns: Array, heights: Array, spans: Array, unit_px: float) -> list[float]:
    """Return the column of each complex's largest wave, or none unless the complexes are clearly distinct."""
    radius = max(2, round(unit_px / 2))
    # How far the trace moves within a few columns, less the line's own thickness.
    windows = sliding_window_view(np.pad(heights, radius, mode="edge"), 2 * radius + 1)
    steepness = np.maximum(np.ptp(windows, axis=1), spans) - np.median(spans)
    if steepness.max() < _MIN_QRS_HEIGHT_PERCENT * unit_px:
        return []
    active = np.flatnonzero(steepness > _MAX_BASELINE_SLOPE_FRACTION * steepness.max())
    peaks = []
    for wave in np.split(active, np.flatnonzero(np.diff(columns[active]) > 3 * radius) + 1):
        if steepness[wave].max() < _MIN_QRS_SLOPE_FRACTION * steepness.max() or np.ptp(columns[wave]) > 10 * radius:
            return []
        amplitudes = abs(heights[wave[0] : wave[-1] + 1])
        peak = wave[0] + np.flatnonzero(amplitudes >= amplitudes.max() - 1)
        # The end of the trace may have cut a complex before its peak.
        if peak[0] > 0 and peak[-1] < len(columns) - 1:
            peaks.append(float(columns[peak].mean()))
    return peaks
