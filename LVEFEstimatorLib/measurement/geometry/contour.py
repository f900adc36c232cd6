"""The cavity's outline as a smooth polygon.

Points are complex numbers, x + iy, in millimetres or pixel widths: a rotation is a product, a length is `abs`.
An outline runs along an array's last axis, so that most functions here take many frames' outlines at once.
"""

import numpy as np

from ...utils.arrays import Array, FloatArray, PixelSize, Point

CONTOUR_POINT_COUNT = 160
_POINT_INDICES, _SMOOTHING_KERNEL = np.arange(CONTOUR_POINT_COUNT), np.array([1, 2, 3, 2, 1]) / 9


def to_plane(point: Point, pixel_size: PixelSize) -> complex:
    return complex(point[0] * pixel_size[0], point[1] * pixel_size[1])


def to_grid(point: complex, pixel_size: PixelSize) -> Point:
    return float(point.real / pixel_size[0]), float(point.imag / pixel_size[1])


def roll_points(points: Array, offset: int) -> Array:
    """Return, for each point, the one `offset` further along the contour. np.roll is several times slower."""
    return np.concatenate([points[..., offset:], points[..., :offset]], axis=-1)


def smooth_contour(border: Array, pixel_size: PixelSize) -> Array:
    """Return evenly spaced points along the outer edge of the border pixels, turning from +x towards +y."""
    # OpenCV traces outer borders in the opposite direction.
    points = border[::-1, 0] + 1j * border[::-1, 1]
    points = np.convolve(np.concatenate([points[-2:], points, points[:2]]), _SMOOTHING_KERNEL, "valid")
    tangents = roll_points(points, 2) - roll_points(points, -2)
    # Border pixels' centres lie half a pixel inside the edge, and less where it runs diagonally.
    lengths = np.maximum(abs(tangents), 1e-9)
    points = points - 0.5j * tangents / lengths * np.maximum(abs(tangents.real), abs(tangents.imag)) / lengths
    closed = np.concatenate([points, points[:1]])
    closed = closed.real * pixel_size[0] + 1j * closed.imag * pixel_size[1]
    arc_lengths = np.concatenate([[0], abs(closed[1:] - closed[:-1]).cumsum()])
    return np.interp(_POINT_INDICES * (arc_lengths[-1] / CONTOUR_POINT_COUNT), arc_lengths, closed)


def find_edge_crossings(contour: Array, levels: FloatArray) -> FloatArray:
    """Return the x at which each edge (column) crosses each y in `levels` (row), or NaN where it does not."""
    start, step = contour[..., None, :], (roll_points(contour, 1) - contour)[..., None, :]
    with np.errstate(divide="ignore", invalid="ignore"):
        fraction = (levels[..., None] - start.imag) / step.imag
        return np.where((fraction >= 0) & (fraction <= 1), start.real + fraction * step.real, np.nan)
