"""The first paper's own rules for landmarks and beats, to reproduce it. Their weaknesses are deliberate."""

from itertools import pairwise

import numpy as np

from ..core.beat import Beat
from ..utils.arrays import Array, FloatArray
from .beats.curve import apply_median_filter
from .geometry.contour import roll_points
from .geometry.landmarks import find_triangle_vertex_indices

# The paper omits these; they are from its authors' code.
_FILTER_RADIUS_FRAMES, _MIN_TROUGH_DISTANCE_FRAMES, _MIN_PROMINENCE_FRACTION = 1, 20, 0.5


def find_paper_landmarks(contours: Array) -> tuple[Array, Array, Array]:
    """Return the points nearest to the enclosing triangle's vertices: the two closest are the annulus."""
    points = np.array([contour[np.sort(find_triangle_vertex_indices(contour))] for contour in contours])
    rows, apex = np.arange(len(points)), abs(roll_points(points, 1) - roll_points(points, 2)).argmin(axis=1)
    return points[rows, apex], points[rows, apex - 2], points[rows, apex - 1]


def apply_paper_filter(volumes: FloatArray) -> FloatArray:
    return apply_median_filter(volumes, _FILTER_RADIUS_FRAMES)


def find_paper_beats(volumes: FloatArray) -> tuple[FloatArray, list[Beat]]:
    """Return the filtered curve, from which the paper reads its volumes, and each trough with the next peak.

    A cycle lies between two troughs, so the last trough gives no beat.
    """
    from scipy.signal import find_peaks  # It takes longer to load than a clip takes to analyse.

    filtered = apply_paper_filter(volumes)
    troughs, _ = find_peaks(
        -filtered, distance=_MIN_TROUGH_DISTANCE_FRAMES, prominence=_MIN_PROMINENCE_FRACTION * np.ptp(filtered)
    )
    cycles = pairwise(troughs.tolist())
    return filtered, [Beat(start + int(filtered[start:end].argmax()), start, "paper") for start, end in cycles]
