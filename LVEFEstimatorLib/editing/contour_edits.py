"""A frame's outline as a smooth curve with handles, and the mask that results from dragging a handle.

Points are complex numbers in the plane, as in `measurement.geometry.contour`.
"""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from ..core.packed_mask import PackedMask
from ..measurement.geometry.contour import (
    CONTOUR_POINT_COUNT,
    find_edge_crossings,
    roll_points,
    smooth_contour,
    to_grid,
    to_plane,
)
from ..measurement.geometry.frame import FrameGeometry, Landmarks, compute_disc_endpoints, find_measurable_border
from ..utils.arrays import Array, FloatArray, MaskArray, PixelSize, Point
from ..utils.errors import InputError

# The cavity's handles run from one end of the annulus over the apex to the other. The last is the middle of the base.
ANNULUS_HANDLES, APEX_HANDLE, BASE_HANDLE = (0, 12), 6, 13
LANDMARK_HANDLES = (APEX_HANDLE, *ANNULUS_HANDLES)
# A drag's radius along the outline, in handle spacings. It grows with the drag's length, which prevents a spike.
_MIN_DRAG_RADIUS, _MAX_DRAG_RADIUS, _RADIUS_PER_DRAG_LENGTH = 2, 4, 4
_SEAM_KERNEL = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class EditableOutline:
    points: Array
    """Evenly spaced, starting at the first handle."""
    handle_indices: tuple[int, ...]
    """Each handle's index in `points`."""
    pixel_size: PixelSize
    anchor_handles: tuple[int, ...] = ()
    """The handles that stay fixed while another is dragged."""

    @classmethod
    def from_mask(cls, mask: MaskArray, geometry: FrameGeometry | None, pixel_size: PixelSize) -> Self | None:
        """Put handles on the landmarks of `geometry`, or else space them evenly. Return None for a tiny mask."""
        if (border := find_measurable_border(mask)) is None:
            return None
        points = smooth_contour(border, pixel_size)
        if geometry is None:
            indices = np.linspace(0, CONTOUR_POINT_COUNT, BASE_HANDLE + 1, endpoint=False, dtype=int)
            return cls(points, tuple(indices.tolist()), pixel_size)
        landmarks = geometry.landmarks.apex, *geometry.landmarks.annulus
        apex, *ends = (_find_nearest_index(points, to_plane(landmark, pixel_size)) for landmark in landmarks)
        last, first = sorted(ends, key=lambda end: (end - apex) % CONTOUR_POINT_COUNT)
        apex, last = (apex - first) % CONTOUR_POINT_COUNT, (last - first) % CONTOUR_POINT_COUNT
        wall_indices = np.interp(np.arange(BASE_HANDLE), sorted(LANDMARK_HANDLES), (0, apex, last))
        handle_indices = (*wall_indices.round().astype(int).tolist(), (last + CONTOUR_POINT_COUNT) // 2)
        return cls(roll_points(points, first), handle_indices, pixel_size, LANDMARK_HANDLES)

    @property
    def handles(self) -> list[Point]:
        """The handles' positions on the clip's grid."""
        return [to_grid(self.points[index], self.pixel_size) for index in self.handle_indices]

    @property
    def grid_points(self) -> FloatArray:
        """The points as (column, row) pairs."""
        return np.column_stack([self.points.real, self.points.imag]) / self.pixel_size

    def with_handle_dragged(self, handle: int, target: Point) -> "EditableOutline":
        """Deform the outline so that `handle` lies at `target`."""
        if handle not in range(BASE_HANDLE + 1) or not np.isfinite(target).all():
            raise InputError(f"handle must be from 0 to {BASE_HANDLE} and point finite, not {handle} and {target}.")
        index = self.handle_indices[handle]
        displacement = to_plane(target, self.pixel_size) - self.points[index]
        spacing = max(1.0, self.handle_indices[ANNULUS_HANDLES[1]] / ANNULUS_HANDLES[1])
        radius = _RADIUS_PER_DRAG_LENGTH * abs(displacement) / abs(np.diff(self.points)).mean()
        radius = np.clip(radius, _MIN_DRAG_RADIUS * spacing, _MAX_DRAG_RADIUS * spacing)
        weights = np.zeros(CONTOUR_POINT_COUNT)
        for direction in (1, -1):
            distances = direction * (np.arange(CONTOUR_POINT_COUNT) - index) % CONTOUR_POINT_COUNT
            anchor_distances = (int(distances[self.handle_indices[anchor]]) for anchor in self.anchor_handles)
            anchor_distance = min(filter(None, anchor_distances), default=CONTOUR_POINT_COUNT)
            if self.anchor_handles and (handle, direction) in ((ANNULUS_HANDLES[0], -1), (ANNULUS_HANDLES[1], 1)):
                # A linear decay keeps the base straight.
                decay = np.maximum(0, 1 - distances / anchor_distance)
            else:
                decay = np.cos(np.pi / 2 * np.minimum(1, distances / min(radius, anchor_distance))) ** 2
            weights = np.maximum(weights, decay.round(9))
        return replace(self, points=self.points + weights * displacement)

    def with_handle_slid(self, handle: int, target: Point) -> "EditableOutline":
        """Move `handle` along the unchanged curve, to the point nearest to `target`."""
        indices = list(self.handle_indices)
        indices[handle] = _find_nearest_index(self.points, to_plane(target, self.pixel_size))
        return replace(self, handle_indices=tuple(indices))

    def update_mask(self, mask: MaskArray, deformed: "EditableOutline") -> MaskArray:
        """Return this outline's `mask`, changed only where `deformed` differs from the outline."""
        is_moved = self.points != deformed.points
        is_moved = is_moved | roll_points(is_moved, 1) | roll_points(is_moved, -1)
        if not is_moved.any():
            return mask
        # Only the rows that the moved edges cross can change, with a margin for the seam.
        moved_rows = np.concatenate([self.grid_points[is_moved, 1], deformed.grid_points[is_moved, 1]])
        top, bottom = np.clip([moved_rows.min() - 2, moved_rows.max() + 3], 0, len(mask)).astype(int)
        if top == bottom:
            return mask
        before, after = (outline._rasterize_rows(range(top, bottom), mask.shape[1]) for outline in (self, deformed))
        # The smooth curve differs slightly from the pixel border, which would leave isolated pixels at the seam.
        is_changed = cv2.dilate((before ^ after).view(np.uint8), _SEAM_KERNEL).view(bool)
        return np.vstack([mask[:top], np.where(is_changed, after, mask[top:bottom]), mask[bottom:]])

    def with_landmark_at(self, landmarks: Landmarks, handle: int, target: Point) -> Landmarks:
        """Return `landmarks` with the landmark of `handle` moved to `target`."""
        if handle == APEX_HANDLE:
            return Landmarks(target, landmarks.annulus)
        position, (first, second) = self.points[self.handle_indices[handle]], landmarks.annulus
        is_first = abs(to_plane(first, self.pixel_size) - position) <= abs(to_plane(second, self.pixel_size) - position)
        return Landmarks(landmarks.apex, (target, second) if is_first else (first, target))

    def find_nearest_point(self, point: Point) -> Point:
        return to_grid(self.points[_find_nearest_index(self.points, to_plane(point, self.pixel_size))], self.pixel_size)

    def _rasterize_rows(self, row_range: range, column_count: int) -> MaskArray:
        """Mark the pixels whose centres have a positive winding number, which excludes self-intersection loops."""
        curve = self.grid_points @ np.array([1, 1j])
        # The offset keeps a vertex that lies on a row from being counted twice.
        crossings = find_edge_crossings(curve, np.array(row_range) + 1e-6)
        rows, edges = np.nonzero(~np.isnan(crossings))
        winding_steps = np.zeros((len(row_range), column_count + 1), np.int8)
        columns = np.clip(np.ceil(crossings[rows, edges]), 0, column_count).astype(int)
        np.add.at(winding_steps, (rows, columns), np.where((roll_points(curve, 1) - curve).imag[edges] < 0, 1, -1))
        return winding_steps.cumsum(axis=1, dtype=np.int8)[:, :-1] > 0


def compute_grid_contour(mask: PackedMask) -> FloatArray | None:
    """Return the smooth outline as (column, row) pairs, or None if the mask is too small to be measured."""
    if (border := find_measurable_border(mask.pixels)) is None:
        return None
    points = smooth_contour(border, (1, 1))
    return np.column_stack([points.real + mask.left, points.imag + mask.top])


def compute_disc_chords(outline: EditableOutline, geometry: FrameGeometry) -> FloatArray:
    """Return the two endpoints of each of Simpson's discs, on the clip's grid."""
    apex, base = (to_plane(point, outline.pixel_size) for point in (geometry.landmarks.apex, geometry.base))
    endpoints = compute_disc_endpoints(outline.points, apex, base)
    endpoints = endpoints[~np.isnan(endpoints).any(axis=1)]
    return np.stack([endpoints.real, endpoints.imag], axis=-1) / outline.pixel_size


def _find_nearest_index(points: Array, point: complex) -> int:
    return int(abs(points - point).argmin())
