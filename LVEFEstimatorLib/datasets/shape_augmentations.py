"""Hearts of other shapes, made by warping an image and its tracing together.

Training samples the parameters, and evaluation uses fixed ones. Each function returns the warps of one frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..utils.arrays import Array, FloatArray, GreyArray
from .anatomy import VentricleEllipse


@dataclass(frozen=True)
class RadialWarp:
    """A magnification about a point. Pairs are across and along, and lengths are in the cavity's radii."""

    scale_factors: tuple[float, float]
    centre: tuple[float, float] = (0, 0)
    extent: tuple[float, float] = (1, 1)
    displaces_surroundings: bool = True
    """Whether tissue beyond `extent` is displaced. If not, the nearest tissue is compressed or expanded instead."""


def make_globular_warps(widening: float) -> list[RadialWarp]:
    return [RadialWarp((widening, 1), (0, -0.1), (1.1 * widening, 0.95))]


def make_aneurysm_warps(bulge: float, angle_degrees: float) -> list[RadialWarp]:
    """The angle is 0 at the apex, and 90 in the middle of the lateral wall."""
    angle = np.radians(angle_degrees)
    centre = 0.55 * np.sin(angle), -0.65 * np.cos(angle)
    return [RadialWarp((bulge, bulge**0.4), centre, (1.3, 0.42), displaces_surroundings=False)]


def make_hypertrophy_warps(narrowing: float, towards_lateral: float = 0) -> list[RadialWarp]:
    """Narrowing towards the lateral wall thickens the septum most."""
    return [RadialWarp((narrowing, narrowing**0.3), (towards_lateral, 0.1), (1.3, 1.2), displaces_surroundings=False)]


def make_small_ventricle_warps(scale: float) -> list[RadialWarp]:
    return [RadialWarp((scale, scale), (0, 0.3), (2.0, 1.3), displaces_surroundings=False)]


def make_large_right_ventricle_warps(widening: float) -> list[RadialWarp]:
    """Enlarge the right heart of a four-chamber view towards the apex, and flatten the left ventricle."""
    return [
        RadialWarp((widening, widening**0.4), (-2.1, 0.7), (0.9 * widening, 1.8)),
        RadialWarp((widening**-0.5, widening**-0.15), (0, 0.4), (1.3, 1.6)),
    ]


def apply_warps(
    image: GreyArray, labels: GreyArray, sector: GreyArray, warps: Sequence[RadialWarp]
) -> tuple[GreyArray, GreyArray, GreyArray]:
    """Return the warped image, labels and sector. The sector expands with the heart, and stays convex."""
    ventricle = VentricleEllipse.from_labels(labels)
    points = list(ventricle.compute_normalized_coordinates(labels.shape))
    for warp in warps:
        points = _compute_source_coordinates(points, warp)
    transform = zip((ventricle.axes.T * ventricle.radii_px).tolist(), ventricle.centre.tolist(), strict=True)
    columns, rows = (points[0] * across + points[1] * along + centre for (across, along), centre in transform)
    warped = cv2.remap(_reflect_at_edge(image, sector), columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    labels = np.asarray(cv2.remap(labels, columns, rows, cv2.INTER_NEAREST), np.uint8)
    sector = np.asarray(cv2.remap(sector, columns, rows, cv2.INTER_NEAREST), np.uint8)
    borders, _ = cv2.findContours(sector, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.fillConvexPoly(sector, cv2.convexHull(np.concatenate(borders)), 1)
    return np.asarray(warped, np.uint8) * sector, labels, sector


def _compute_source_coordinates(points: Sequence[FloatArray], warp: RadialWarp) -> list[FloatArray]:
    offsets = [values - float(centre) for values, centre in zip(points, warp.centre, strict=True)]
    squared = np.square(offsets[0] / float(warp.extent[0])) + np.square(offsets[1] / float(warp.extent[1]))
    weight = 1 / np.sqrt(np.sqrt(1 + squared * squared)) if warp.displaces_surroundings else np.exp(-squared / 2)
    return [points[axis] + offsets[axis] * weight * float(1 / warp.scale_factors[axis] - 1) for axis in (0, 1)]


def _reflect_at_edge(image: GreyArray, sector: GreyArray) -> Array:
    """Extend the tissue beyond the sector, so that a warp does not move black background into it."""
    inside = cv2.erode(sector, np.ones((len(sector) // 32 + 1,) * 2, np.uint8))
    start = inside.argmax(axis=1)[:, None]
    width = np.maximum(inside.sum(axis=1, dtype=int), 1)[:, None]
    reflected = start + abs((np.arange(image.shape[1]) - start + width) % (2 * width) - width)
    return np.where(inside, image, np.take_along_axis(image, np.minimum(reflected, image.shape[1] - 1), axis=1))
