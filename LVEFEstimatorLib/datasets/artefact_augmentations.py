"""Simulated artefacts and findings, positioned by an image's tracing, which stays valid.

Training samples the parameters, and evaluation uses fixed ones. Lengths are in the cavity's radii.
"""

import cv2
import numpy as np
from numpy.random import Generator

from ..utils.arrays import Array, FloatArray, GreyArray, MaskArray
from .anatomy import VentricleEllipse
from .traced_clips import ATRIUM_LABEL, CAVITY_LABEL

# The wall's thickness, in half widths of the cavity, where the tracing does not give it.
_WALL_THICKNESS_RATIO = 0.4


def with_haze(image: GreyArray, labels: GreyArray, strength: float, depth: float, random: Generator) -> GreyArray:
    """Add clutter from the chest wall, which fades at `depth` along the cavity: -1 is the apex, and 1 the base."""
    ventricle = VentricleEllipse.from_labels(labels)
    _, along = ventricle.compute_normalized_coordinates(labels.shape)
    modulation = 1 + 0.3 * generate_smooth_noise(labels.shape, ventricle.radii_px[0] * np.array([1.2, 0.5]), random)
    envelope = strength * compute_bright_level(image) * compute_soft_step(depth - along, 0.5)
    clutter = envelope * modulation * generate_speckle(ventricle, labels, random)
    # Echoes add in power, so clutter fills the dark cavity and hardly changes the bright wall.
    return to_grey(np.hypot(image, clutter))


def with_dropout(image: GreyArray, labels: GreyArray, gain: float, across: float, along: float) -> GreyArray:
    """Add a rib's or the lung's shadow at (`across`, `along`), which multiplies the wall's brightness by `gain`."""
    x, y = VentricleEllipse.from_labels(labels).compute_normalized_coordinates(labels.shape)
    shadow = compute_soft_step(x * np.sign(across) - abs(across), 0.3)
    shadow = shadow * np.exp(-np.square(np.square((y - along) / 0.75)))
    return to_grey(image * (1 - (1 - gain) * shadow))


def with_effusion(image: GreyArray, labels: GreyArray, thickness: float, random: Generator) -> GreyArray:
    """Add dark fluid around the apex and the lateral wall, inside a bright pericardium."""
    ventricle = VentricleEllipse.from_labels(labels)
    across, along = ventricle.compute_normalized_coordinates(labels.shape)
    width = float(ventricle.radii_px[0])
    wall_distance = np.minimum(
        _compute_distance_map(labels == CAVITY_LABEL) / width - _WALL_THICKNESS_RATIO,
        _compute_distance_map(labels > 0) / width - 0.08,
    )
    extent = compute_soft_step(np.maximum(across, -1.6 * along - 1), 0.3) * compute_soft_step(1.5 - along, 0.4)
    depth = thickness * extent * (1 + 0.2 * generate_smooth_noise(labels.shape, ventricle.radii_px, random))
    fluid = compute_soft_step(wall_distance, 0.07) * compute_soft_step(depth - wall_distance, 0.07) * extent
    pericardium = np.exp(-np.square((wall_distance - depth - 0.25) / 0.25)) * extent
    echoes = 0.8 * compute_bright_level(image) * pericardium * generate_speckle(ventricle, labels, random)
    return to_grey(np.maximum(image, echoes) * (1 - 0.9 * fluid))


def with_contrast(image: GreyArray, labels: GreyArray, gain: float, fading: float, random: Generator) -> GreyArray:
    """Brighten the blood, and multiply the tissue by `gain`. The bubbles attenuate deeper ones by `fading`."""
    ventricle = VentricleEllipse.from_labels(labels)
    across, along = ventricle.compute_normalized_coordinates(labels.shape)
    width, bright = float(ventricle.radii_px[0]), compute_bright_level(image)
    blurred = cv2.blur(image.astype(np.float32), (round(width / 4) + 1,) * 2)
    right_heart = compute_soft_step(0.3 - blurred / bright, 0.1) * compute_soft_step(-1.4 - across, 0.2) * (labels == 0)
    traced = cv2.blur(np.isin(labels, (CAVITY_LABEL, ATRIUM_LABEL)).astype(np.float32), (round(width / 3) + 1,) * 2)
    # Trabeculae make the border irregular.
    roughness = 0.12 * generate_smooth_noise(labels.shape, ventricle.radii_px / 5, random)
    blood = np.maximum(compute_soft_step(traced - 0.5 + roughness, 0.3), right_heart)
    bubbles = bright * (1 - fading * compute_soft_step(along - 0.7, 0.7)) * generate_speckle(ventricle, labels, random)
    return to_grey(blood * bubbles + (1 - blood) * gain * image)


def generate_smooth_noise(shape: tuple[int, ...], grain: FloatArray, random: Generator) -> FloatArray:
    """Return noise with a standard deviation of about 1. `grain` is its features' width and height in pixels."""
    knots = random.standard_normal(np.ceil(shape / np.maximum(grain[::-1], 1)).astype(int) + 1, np.float32)
    return np.asarray(cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC))


def generate_speckle(ventricle: VentricleEllipse, labels: GreyArray, random: Generator) -> FloatArray:
    """Return multiplicative noise with a mean of 1. A beam is wider than its pulse is long."""
    return 1 + 0.14 * generate_smooth_noise(labels.shape, ventricle.radii_px[1] * np.array([0.06, 0.025]), random)


def compress_as_jpeg(image: Array, quality: int) -> GreyArray:
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.uint8)


def compute_bright_level(image: GreyArray) -> float:
    return max(float(np.percentile(image[::4, ::4], 97)), 1)


def to_grey(levels: Array) -> GreyArray:
    return np.asarray(np.clip(levels, 0, 255), np.uint8)


def compute_soft_step(values: Array, softness: float) -> FloatArray:
    """Map negative `values` to 0 and positive ones to 1, with a transition about `softness` wide."""
    return np.asarray(0.5 + 0.5 * np.tanh(values / softness), np.float32)


def _compute_distance_map(region: MaskArray) -> FloatArray:
    return np.asarray(cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 5))
