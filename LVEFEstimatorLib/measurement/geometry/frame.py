"""Landmarks, long axis and volume of one frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ...core.choices import RuleSet, VolumeMethod
from ...core.mask_sequence import MaskSequence
from ...core.regions import count_enclosed_pixels, find_outer_border
from ...core.view_summary import DISC_COUNT
from ...utils.arrays import Array, MaskArray, PixelSize, Point
from ..paper_rules import find_paper_landmarks
from .contour import CONTOUR_POINT_COUNT, find_edge_crossings, roll_points, smooth_contour, to_grid, to_plane
from .landmarks import find_landmarks

_DISC_CENTRES = (np.arange(DISC_COUNT) + 0.5) / DISC_COUNT
_BORDER_STEP_COUNT = 32
# A smaller region has no measurable shape.
MIN_CAVITY_PIXEL_COUNT = 25


@dataclass(frozen=True)
class Landmarks:
    """Positions on the clip's pixel grid."""

    apex: Point
    annulus: tuple[Point, Point]


@dataclass(frozen=True)
class FrameGeometry:
    """Lengths are in the unit of the pixel size that it was measured with."""

    landmarks: Landmarks
    base: Point
    """Where the midline, from the apex through the middle of the annulus, meets the base."""
    area: float
    long_axis: float
    disc_diameters: tuple[float, ...]
    border_length: float
    """From one annulus point through the apex to the other."""
    touches_edge: bool
    mask_area_ratio: float
    """The mask's pixels over those measured: above 1 with further components, below 1 with holes."""
    scale: float = 1.0
    """The size of this frame's pixels over the size that it was measured with. The lengths already include it."""

    def with_scale(self, scale: float) -> "FrameGeometry":
        if (factor := scale / self.scale) == 1:
            return self
        return replace(
            self,
            area=self.area * factor**2,
            long_axis=self.long_axis * factor,
            disc_diameters=tuple(diameter * factor for diameter in self.disc_diameters),
            border_length=self.border_length * factor,
            scale=scale,
        )

    @cached_property
    def _squared_diameter_sum(self) -> float:
        return sum(diameter**2 for diameter in self.disc_diameters)

    def compute_volume(self, method: VolumeMethod) -> float:
        if method == "simpson":
            return float(np.pi / 4 * self._squared_diameter_sum * self.long_axis / DISC_COUNT)
        return 8 * self.area**2 / (3 * np.pi * self.long_axis)


def measure_frame(
    mask: MaskArray, pixel_size: PixelSize, landmarks: Landmarks | None = None, rules: RuleSet = "ours"
) -> FrameGeometry | None:
    """Measure the mask's largest region, holes filled. Return None if it is tiny or `landmarks` span no axis."""
    return measure_frames(MaskSequence.from_array(mask[None]), pixel_size, [landmarks], rules)[0]


def measure_frames(
    masks: MaskSequence, pixel_size: PixelSize, user_landmarks: Sequence[Landmarks | None], rules: RuleSet = "ours"
) -> list[FrameGeometry | None]:
    """Measure several frames as `measure_frame` does, but faster, by vectorising over them."""
    geometries: list[FrameGeometry | None] = [None] * len(masks)
    borders = {
        frame: border + np.array((mask.left, mask.top), border.dtype)
        for frame, mask in enumerate(masks.packed_masks)
        if (border := find_measurable_border(mask.pixels)) is not None
    }
    if not borders:
        return geometries
    contours = np.array([smooth_contour(border, pixel_size) for border in borders.values()])
    apexes, annulus_starts, annulus_ends = (find_paper_landmarks if rules == "paper" else find_landmarks)(contours)
    bases = _find_midline_endpoints(contours, apexes, (annulus_starts + annulus_ends) / 2)
    for row, frame in enumerate(borders):
        if landmarks := user_landmarks[frame]:
            points = [to_plane(point, pixel_size) for point in (landmarks.apex, *landmarks.annulus)]
            apexes[row], annulus_ends[row], annulus_starts[row] = points
            bases[row] = (annulus_starts[row] + annulus_ends[row]) / 2
    lengths = abs(bases - apexes)
    left, right = _compute_disc_extents(contours, apexes, bases)
    diameters = np.nan_to_num(right - left)
    border_lengths = _compute_border_lengths(contours, apexes, annulus_starts, annulus_ends)

    for row, (frame, border) in enumerate(borders.items()):
        if lengths[row] >= min(pixel_size):
            pixel_count, (x, y, width, height) = count_enclosed_pixels(border), cv2.boundingRect(border)
            # Left before right on an upright image, so that a point keeps its index from frame to frame.
            annulus = to_grid(annulus_ends[row], pixel_size), to_grid(annulus_starts[row], pixel_size)
            geometries[frame] = FrameGeometry(
                user_landmarks[frame] or Landmarks(to_grid(apexes[row], pixel_size), annulus),
                to_grid(bases[row], pixel_size),
                area=pixel_count * pixel_size[0] * pixel_size[1],
                long_axis=float(lengths[row]),
                disc_diameters=tuple(diameters[row].tolist()),
                border_length=float(border_lengths[row]),
                touches_edge=0 in (x, y) or x + width == masks.frame_shape[1] or y + height == masks.frame_shape[0],
                mask_area_ratio=int(np.count_nonzero(masks.packed_masks[frame].pixels)) / pixel_count,
            )
    return geometries


def find_measurable_border(mask: MaskArray) -> Array | None:
    border = find_outer_border(mask) if mask.size else None
    return border if border is not None and count_enclosed_pixels(border) >= MIN_CAVITY_PIXEL_COUNT else None


def compute_disc_endpoints(contour: Array, apex: complex, base: complex) -> Array:
    """Return a row for each disc, with its two endpoints in the plane."""
    normal = -1j * (base - apex) / abs(base - apex)
    edges = np.vstack(_compute_disc_extents(contour[None], np.array([apex]), np.array([base]))).T
    return apex + _DISC_CENTRES[:, None] * (base - apex) + normal * edges


def _compute_border_lengths(contours: Array, *landmarks: Array) -> Array:
    """`landmarks` are the apexes, and then the two ends of the annulus."""
    apex, *annulus = (abs(contours - points[:, None]).argmin(axis=1) for points in landmarks)
    after, before = np.sort((annulus - apex) % CONTOUR_POINT_COUNT, axis=0)
    # Long steps, so that aliasing and speckle add no length.
    fractions = np.linspace(0, 1, _BORDER_STEP_COUNT + 1)
    positions = (apex + before)[:, None] + (CONTOUR_POINT_COUNT - before + after)[:, None] * fractions
    indices, edges = positions.astype(int) % CONTOUR_POINT_COUNT, roll_points(contours, 1) - contours
    start, step = (np.take_along_axis(points, indices, axis=1) for points in (contours, edges))
    return abs(np.diff(start + positions % 1 * step)).sum(axis=1)


def _find_midline_endpoints(contours: Array, apexes: Array, annulus_centres: Array) -> Array:
    directions = (annulus_centres - apexes) / abs(annulus_centres - apexes)
    distances = find_edge_crossings((contours - apexes[:, None]) / directions[:, None], np.zeros(1))
    return apexes + directions * np.fmax.reduce(distances[:, 0], axis=1)


def _compute_disc_extents(contours: Array, apexes: Array, bases: Array) -> tuple[Array, Array]:
    """Return each disc's extent on either side of the long axis, or NaN where it misses the cavity."""
    axes = (bases - apexes)[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        rotated = (contours - apexes[:, None]) * 1j * abs(axes) / axes
    edges = find_edge_crossings(rotated, _DISC_CENTRES * abs(axes))
    return np.fmin.reduce(edges, axis=-1), np.fmax.reduce(edges, axis=-1)
