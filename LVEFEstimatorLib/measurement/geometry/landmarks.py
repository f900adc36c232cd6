"""The apex and the two annulus points, from the cavity's outline alone in any orientation.

As in the paper, the outline's points nearest to the corners of its minimum enclosing triangle are the candidates for
the apex. The paper picks one by distance, and takes the other two as the annulus, though they lie on the walls. Here
the apex is the candidate that faces the best base: a straight segment between two corners, at an end of the cavity.
"""

import cv2
import numpy as np

from ...utils.arrays import Array
from .contour import CONTOUR_POINT_COUNT, roll_points

# Every segment of 5% to 35% of the contour may be the base: one row for each centre, one column for each length.
_CENTRE_INDICES = np.arange(CONTOUR_POINT_COUNT)[:, None]
_HALF_LENGTHS = np.arange(CONTOUR_POINT_COUNT // 40, CONTOUR_POINT_COUNT * 7 // 40 + 1)
_START_INDICES = (_CENTRE_INDICES - _HALF_LENGTHS) % CONTOUR_POINT_COUNT
_END_INDICES = (_CENTRE_INDICES + _HALF_LENGTHS) % CONTOUR_POINT_COUNT
_SAMPLE_OFFSETS = np.round(np.linspace(-0.6, 0.6, 5)[:, None, None] * _HALF_LENGTHS).astype(int)
_SAMPLE_INDICES = (_CENTRE_INDICES + _SAMPLE_OFFSETS) % CONTOUR_POINT_COUNT
_CORNER_SPAN = CONTOUR_POINT_COUNT // 40
_MAX_CORNER_ANGLE_RAD = np.radians(80)
_MIN_CORNER_ANGLE_RAD = np.radians(5)
_OPPOSITE_INDEX_TOLERANCE = CONTOUR_POINT_COUNT // 8
_INDEX_DISTANCES = (_CENTRE_INDICES.T - _CENTRE_INDICES) % CONTOUR_POINT_COUNT
_IS_OPPOSITE = abs(_INDEX_DISTANCES - CONTOUR_POINT_COUNT // 2) <= _OPPOSITE_INDEX_TOLERANCE

# Chosen on CAMUS's tracings, both as drawn and with their corners rounded as a network rounds them.
_CONVEXITY_WEIGHT = 20
_MAX_DISTANCE_WEIGHT = 10
# An outline that follows the leaflets has a concave base, which is penalised less than a convex one.
_CONCAVITY_FACTOR = 0.3


def find_landmarks(contours: Array) -> tuple[Array, Array, Array]:
    """Return each contour's apex, and then its two annulus points in the contour's order."""
    is_opposite_vertex = _IS_OPPOSITE[np.array(list(map(find_triangle_vertex_indices, contours)))].any(axis=1)
    outgoing, incoming = roll_points(contours, _CORNER_SPAN) - contours, contours - roll_points(contours, -_CORNER_SPAN)
    angles = np.minimum(np.angle(outgoing * incoming.conj()), _MAX_CORNER_ANGLE_RAD)
    max_distances, rows = _compute_max_distances(contours), np.arange(len(contours))
    distance_scores = _MAX_DISTANCE_WEIGHT * max_distances / max_distances.max(axis=1, keepdims=True)
    centres, lengths = _find_best_bases(contours, angles, np.where(is_opposite_vertex, distance_scores, -np.inf))

    # An outline without corners, such as an ellipse, has its base at the end of its longest chord.
    starts, ends = _START_INDICES[centres, lengths], _END_INDICES[centres, lengths]
    is_round = np.minimum(angles[rows, starts], angles[rows, ends]) < angles[rows, centres] + _MIN_CORNER_ANGLE_RAD
    offsets = np.arange(-_OPPOSITE_INDEX_TOLERANCE, _OPPOSITE_INDEX_TOLERANCE + 1)
    nearby_indices = (centres[:, None] + offsets) % CONTOUR_POINT_COUNT
    chord_ends = nearby_indices[rows, max_distances[rows[:, None], nearby_indices].argmax(axis=1)]
    centres = np.where(is_round, chord_ends, centres)
    first, second = contours[rows, _START_INDICES[centres, lengths]], contours[rows, _END_INDICES[centres, lengths]]
    # The guideline's apex: the point most distant from the middle of the annulus.
    return contours[rows, abs(contours - (first + second)[:, None] / 2).argmax(axis=1)], first, second


def find_triangle_vertex_indices(contour: Array) -> Array:
    """Return the indices of the contour's points nearest to the vertices of its minimum enclosing triangle."""
    hull = cv2.convexHull(contour.astype(np.complex64).view(np.float32).reshape(-1, 2))
    try:
        corners = np.asarray(cv2.minEnclosingTriangle(hull)[1], np.float32).reshape(3, 2).view(np.complex64)
    except (cv2.error, ValueError):
        # OpenCV finds no triangle around a thin, straight brush stroke. Take one end, and two points at the other.
        offsets = np.array([0, CONTOUR_POINT_COUNT // 2 - _CORNER_SPAN, CONTOUR_POINT_COUNT // 2 + _CORNER_SPAN])
        return (abs(contour - contour.mean()).argmax() + offsets) % CONTOUR_POINT_COUNT
    return np.abs(contour - corners).argmin(axis=1)


def _compute_max_distances(contours: Array) -> Array:
    """Return each point's distance to the farthest point of its contour."""
    x, y = np.ascontiguousarray(contours.real), np.ascontiguousarray(contours.imag)
    dx, dy = x[:, ::2, None] - x[:, None], y[:, ::2, None] - y[:, None]
    dx *= dx
    dy *= dy
    dx += dy
    return np.sqrt(dx.max(axis=1))


def _find_best_bases(contours: Array, angles: Array, centre_scores: Array) -> tuple[Array, Array]:
    """Return the centre index and the length index of each contour's base. `centre_scores` rates each point."""
    start_angles, end_angles = angles[:, _START_INDICES], angles[:, _END_INDICES]
    chords = contours[:, _END_INDICES] - contours[:, _START_INDICES]
    squared_lengths = np.maximum(chords.real**2 + chords.imag**2, 1e-12)
    corner_scores = start_angles + end_angles + np.minimum(start_angles, end_angles)
    upper_bounds = corner_scores + np.log(squared_lengths) / 2 + centre_scores[..., None]

    def compute_scores(frames: Array, centres: Array, lengths: Array) -> Array:
        starts = contours[frames, _START_INDICES[centres, lengths]]
        samples = contours[frames, _SAMPLE_INDICES[:, centres, lengths]] - starts
        depths, segment = (samples * chords[frames, centres, lengths].conj()).imag, (frames, centres, lengths)
        bulge = sum(np.maximum(-depths, _CONCAVITY_FACTOR * depths)) / len(depths) / squared_lengths[segment]
        return upper_bounds[segment] - _CONVEXITY_WEIGHT * bulge

    def find_best(scores: Array) -> tuple[Array, Array]:
        return np.divmod(scores.reshape(len(scores), -1).argmax(axis=1), len(_HALF_LENGTHS))

    # A bulge only lowers a score, so it is computed only for the segments that can still be the best.
    lower_bounds = compute_scores(np.arange(len(contours)), *find_best(upper_bounds))
    candidates, scores = np.nonzero(upper_bounds >= lower_bounds[:, None, None]), np.full(upper_bounds.shape, -np.inf)
    scores[candidates] = compute_scores(*candidates)
    return find_best(scores)
