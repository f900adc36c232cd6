"""Fit the fan that a probe sweeps. Unlike motion, its shape is not fooled by a banner that fades in or shakes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..utils.arrays import Array, FloatArray, GreyArray, MaskArray, PixelSize

_WORKING_SIZE_PX = 160
# A banner, a line of text and an ECG are thinner than this fraction of the sector's depth.
_MAX_OVERLAY_THICKNESS_FRACTION = 0.11
# In pixels of the working size. The edge of a dim image lies a little beyond its foreground.
_EDGE_TOLERANCE_PX = 2.5
# A fraction of the largest solid component. A smaller, separate component is a logo or a block of text.
_MIN_COMPONENT_FRACTION = 0.06
_OUTLINE_POINT_COUNT = 64
# A row is a banner's if this fraction of it has one grey level, or if a band is wider than its neighbours by as much.
_MIN_BANNER_WIDTH_FRACTION = 0.45
_MAX_NOISE_LEVEL = 8
_SEARCH_GRID = np.linspace(-1, 1, 13)
# Limits that the images of sector probes meet, and pages, windows and rows of panes do not.
_OPENING_ANGLE_RANGE_DEGREES = (35, 125)
_MAX_TIP_TRUNCATION_FRACTION = 0.4
_MIN_FILL_FRACTION = 0.75


@dataclass(frozen=True, eq=False)
class FanFit:
    mask: MaskArray
    """The part of the sector that lies in the smallest fan around its solid part."""
    is_fan_shaped: bool
    """False for an image that is zoomed to a rectangle, for example."""


def fit_fan(image: GreyArray, sector: MaskArray, cavity: MaskArray, pixel_size: PixelSize) -> FanFit | None:
    """Return None if nothing solid lies in `sector`. `cavity` counts as solid, since it may be entirely black."""
    rows, columns = image.shape
    extent = np.array([columns, rows]) * pixel_size
    size = np.maximum(extent * _WORKING_SIZE_PX / extent.max(), 8).round().astype(int).tolist()
    small_sector, small_cavity = (
        cv2.resize(mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) for mask in (sector, cavity)
    )
    overlay_thickness = max(3, round(_MAX_OVERLAY_THICKNESS_FRACTION * cv2.boundingRect(small_sector)[3])) | 1
    foreground, banner_rows = _find_foreground(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    banner_rows |= _find_band_rows(foreground & small_sector, 2 * overlay_thickness)
    foreground[banner_rows] = 0
    solid = _keep_solid_components(foreground & small_sector | small_cavity, overlay_thickness)
    if not solid.any():
        return None
    hull = cv2.convexHull(cv2.findNonZero(solid))
    outline = _resample_polygon(hull[:, 0] @ np.array([1, 1j]))
    tip, axis = _find_tip(outline)
    points = (outline - tip) / axis
    left, right = np.angle(points).min(), np.angle(points).max()
    min_radius, max_radius = abs(points).min(), abs(points).max()

    # Removing thin structures has blunted the tip, by about half of `overlay_thickness`.
    grid = (np.arange(size[0]) + 1j * np.arange(size[1])[:, None] - tip) / axis
    side_distance = np.maximum((grid / np.exp(1j * right)).imag, -(grid / np.exp(1j * left)).imag)
    radial_distance = np.maximum(abs(grid) - max_radius, min_radius - overlay_thickness / 2 - abs(grid))
    distance = np.maximum(side_distance, radial_distance).astype(np.float32)
    is_fan_shaped = (
        _OPENING_ANGLE_RANGE_DEGREES[0] < np.degrees(right - left) < _OPENING_ANGLE_RANGE_DEGREES[1]
        and min_radius < _MAX_TIP_TRUNCATION_FRACTION * max_radius
        and cv2.contourArea(hull) > _MIN_FILL_FRACTION * np.count_nonzero(distance < 0)
    )
    _, top, _, height = cv2.boundingRect(hull)
    banner_rows[top : top + height] = False
    distance[banner_rows] = 2 * _EDGE_TOLERANCE_PX
    return FanFit(sector & (cv2.resize(distance, (columns, rows)) < _EDGE_TOLERANCE_PX), bool(is_fan_shaped))


def _find_foreground(image: Array) -> tuple[Array, MaskArray]:
    """Return the pixels that are brighter than the background and not uniform, and the rows of uniform banners."""
    kernel = np.ones((3, 3), np.uint8)
    gradient, blurred = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, kernel), cv2.blur(image, (5, 5))
    black, dark, white = np.percentile(blurred[::2, ::2], [3, 10, 99])
    # A camera's noise brightens the background too. A scanner's own export has none.
    noise = float(np.median(gradient[blurred <= dark]))
    # Tissue is nearly flat too where it is dim, and entirely flat where it is saturated.
    is_midtone = (image > black + 20) & (image < 250)
    is_flat = (gradient == 0) & (image < 250) | (gradient == 1) & is_midtone
    is_uniform = cv2.morphologyEx(is_flat.view(np.uint8), cv2.MORPH_OPEN, kernel) > 0
    row_medians = np.median(image, axis=1, keepdims=True)
    banner_rows = (is_midtone & (abs(image - row_medians) <= 1 + noise)).mean(axis=1) > _MIN_BANNER_WIDTH_FRACTION
    foreground = image > black + max(1, 0.012 * (white - black), min(2 * noise, _MAX_NOISE_LEVEL))
    return (foreground & ~is_uniform & ~banner_rows[:, None]).view(np.uint8), banner_rows


def _find_band_rows(foreground: Array, max_height: int) -> MaskArray:
    """Return the rows of banners that are not uniform: low bands that are much wider than the rows on either side.

    Opening cannot remove such a band where it touches the fan, since the two are solid together.
    """
    widths = np.pad(foreground.mean(axis=1, keepdims=True), ((max_height, max_height), (0, 0)))
    is_band, is_edge = (
        cv2.morphologyEx(widths, operation, np.ones((size, 1)))[max_height:-max_height, 0] > _MIN_BANNER_WIDTH_FRACTION
        for operation, size in ((cv2.MORPH_TOPHAT, max_height | 1), (cv2.MORPH_GRADIENT, 3))
    )
    for start, stop in np.flatnonzero(np.diff(is_band, prepend=False, append=False)).reshape(-1, 2):
        # The pericardium below dark atria is such a band too, but it is curved, so it widens gradually.
        is_band[start:stop] = is_edge[start] and is_edge[stop - 1]
    return is_band


def _keep_solid_components(foreground: Array, overlay_thickness: int) -> Array:
    kernel = np.ones((3, 3), np.uint8)
    # Remove hairlines, or a border drawn around the image would have its margin filled like a chamber.
    closed = cv2.morphologyEx(cv2.morphologyEx(foreground, cv2.MORPH_CLOSE, kernel), cv2.MORPH_OPEN, kernel)
    filled = cv2.drawContours(closed, _find_contours(closed), -1, 1, cv2.FILLED)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (overlay_thickness, overlay_thickness))
    opened = cv2.morphologyEx(filled, cv2.MORPH_OPEN, disc, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    contours = _find_contours(opened)
    min_area = _MIN_COMPONENT_FRACTION * max(map(cv2.contourArea, contours), default=0)
    large_contours = [contour for contour in contours if cv2.contourArea(contour) >= min_area]
    return cv2.drawContours(np.zeros_like(foreground), large_contours, -1, 1, cv2.FILLED)


def _find_contours(mask: Array) -> Sequence[Array]:
    return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _resample_polygon(corners: Array) -> Array:
    """Return the corners and evenly spaced points on the sides, as complex numbers: column + i * row."""
    ring = np.append(corners, corners[0])
    arc_lengths = np.concatenate([[0], np.cumsum(abs(np.diff(ring)))])
    return np.append(corners, np.interp(np.linspace(0, arc_lengths[-1], _OUTLINE_POINT_COUNT), arc_lengths, ring))


def _find_tip(outline: Array) -> tuple[complex, complex]:
    """Return the tip of the smallest fan around `outline`, and the direction in which it opens: down or up."""
    candidates = []
    for axis in (1j, -1j):
        points = (outline / axis).astype(np.complex64)
        top, radius = points.real.min(), max(np.ptp(points.real), np.ptp(points.imag)) / 2
        tip = complex(top - radius, points.imag.mean())
        for _ in range(3):
            tips = (tip + radius * (_SEARCH_GRID[:, None] + 1j * _SEARCH_GRID)).ravel()
            tips = tips[tips.real < top + 0.01].astype(np.complex64)
            areas = _compute_fan_areas(points - tips[:, None])
            tip, radius = complex(tips[areas.argmin()]), radius / 4
        candidates.append((float(areas.min()), tip * axis, axis))
    return min(candidates, key=lambda candidate: candidate[0])[1:]


def _compute_fan_areas(points: Array) -> FloatArray:
    """Return, for each row of `points`, the area of the smallest enclosing fan that has its tip at zero."""
    squares = points.real**2 + points.imag**2
    return np.ptp(np.angle(points), axis=1) * np.ptp(squares, axis=1) / 2
