"""Geometric and photometric augmentations, which imitate other scanners."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from ..datasets.artefact_augmentations import compress_as_jpeg
from ..inference.roi import compute_grey_limits, to_unit_range
from ..utils.arrays import Array, FloatArray, GreyArray
from ..utils.images import resize_to_square
from .examples import TrainingExample

type RoiBox = tuple[float, float, float]
# The pixels that a 112-pixel video has across the sector, and across the ROI.
_MIN_RESOLUTION_PX, _MIN_ROI_RESOLUTION_PX = 96, 48


def augment_example(
    example: TrainingExample, size: int, mirrored: bool, box: RoiBox | None, random: Generator
) -> tuple[FloatArray, GreyArray]:
    """Return a `size` x `size` network input and its labels, of the ROI `box` or else of the whole sector."""
    side = len(example.image)
    if box:
        narrowed = replace(example, sector=example.sector * _sample_narrow_sector_mask(side, random))
        example = _warp_example(narrowed, _sample_roi_transform(side, mirrored, box, random))
        sector = example.sector if example.sector.any() else np.ones_like(example.sector)
    else:
        example = _warp_example(example, _sample_full_view_transform(side, mirrored, random))
        sector = example.sector * _sample_narrow_sector_mask(side, random)
        if np.count_nonzero(sector) < sector.size / 8:
            sector = example.sector
    min_resolution_px = _MIN_ROI_RESOLUTION_PX if box else min(_MIN_RESOLUTION_PX, side // 2)
    image = _augment_texture(_augment_grey_map(example.image, random), min_resolution_px, random)
    image = resize_to_square(image * sector, size)
    black, white = compute_grey_limits(image[::2, ::2][resize_to_square(sector, size)[::2, ::2] > 0])
    labels = cv2.resize(example.labels, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
    return to_unit_range(image, black, white * random.uniform(0.9, 1.15) + 1), labels.astype(np.uint8)


def _sample_full_view_transform(side: int, mirrored: bool, random: Generator) -> Array:
    """Simulate other depths, zooms and probe angles, and the mirrored display of some laboratories."""
    strength = 1.0 if random.random() < 0.5 else 0.4
    linear = _sample_linear_transform(np.exp(strength * random.uniform(-0.4, 0.45)), strength, mirrored, random)
    # Zooming about a point near the probe keeps the apex in the image, as a change of depth does.
    pivot = side * np.array([0.5, 0.2])
    shift = side * strength * random.uniform((-0.1, -0.08), (0.1, 0.08))
    return np.column_stack([linear, pivot + shift - linear @ pivot])


def _sample_roi_transform(side: int, mirrored: bool, box: RoiBox, random: Generator) -> Array:
    """The ROI is jittered, so that the network cannot infer the ventricle's size from the crop."""
    strength = 1.0 if random.random() < 0.5 else 0.6
    zoom = side / box[2] * np.exp(strength * random.uniform(-0.25, 0.2))
    linear = _sample_linear_transform(zoom, strength, mirrored, random)
    centre = side * (0.5 + strength * random.uniform(-0.09, 0.09, 2))
    return np.column_stack([linear, centre - linear @ box[:2]])


def _sample_linear_transform(zoom: float, strength: float, mirrored: bool, random: Generator) -> Array:
    aspect = np.exp(strength * random.uniform(-0.15, 0.15))
    rotation = cv2.getRotationMatrix2D((0, 0), strength * random.uniform(-25, 25), zoom)[:, :2]
    return rotation @ np.diag([-aspect if mirrored else aspect, 1 / aspect])


def _warp_example(example: TrainingExample, matrix: Array) -> TrainingExample:
    layers = (example.image, cv2.INTER_LINEAR), (example.labels, cv2.INTER_NEAREST), (example.sector, cv2.INTER_NEAREST)
    warped: list[Array] = [cv2.warpAffine(image, matrix, image.shape, flags=method) for image, method in layers]
    return TrainingExample(warped[0], warped[1], warped[2])


def _sample_narrow_sector_mask(side: int, random: Generator) -> Array:
    if random.random() > 0.2:
        return np.ones((side, side), np.uint8)
    fan = np.zeros((side, side), np.uint8)
    radius, half_angle = round(side * random.uniform(0.9, 1.3)), random.uniform(24, 40)
    tip = (side // 2, -round(side * random.uniform(0, 0.12)))
    return cv2.ellipse(fan, tip, (radius, radius), 90 + random.uniform(-4, 4), -half_angle, half_angle, 1, cv2.FILLED)


def _augment_grey_map(image: GreyArray, random: Generator) -> Array:
    """Most scanners show blood far darker than CAMUS does, often as pure black."""
    levels = image.astype(np.float32) / 255
    if random.random() < 0.4:
        gain = np.exp(random.normal(0, 0.25, (3, 3))).astype(np.float32)
        levels *= cv2.resize(gain, image.shape, interpolation=cv2.INTER_CUBIC)
    if random.random() < 0.4:
        reject_level = random.uniform(0, 0.95) * float(np.median(levels[::4, ::4][image[::4, ::4] > 0]))
        levels = np.maximum(levels - reject_level, 0)
    levels = (levels / max(float(levels.max()), 1e-3)) ** np.float32(np.exp(random.uniform(-0.35, 0.55)))
    return (255 * levels).astype(np.uint8)


def _augment_texture(image: Array, min_resolution_px: int, random: Generator) -> Array:
    side = len(image)
    choice = random.random()
    if choice < 0.12:
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.6, 1.8))
    elif choice < 0.24:
        image = cv2.addWeighted(image, 2.0, cv2.GaussianBlur(image, (0, 0), random.uniform(1, 4)), -1.0, 0)
    elif choice < 0.36:
        grain = random.normal(1, random.uniform(0.1, 0.35), random.integers(side // 5, side // 2, 2).tolist())
        image = np.clip(image * cv2.resize(grain, (side, side)), 0, 255).astype(np.uint8)
    if random.random() < 0.2:
        downscaled = resize_to_square(image, int(random.integers(min_resolution_px, side)))
        image = resize_to_square(compress_as_jpeg(downscaled, int(random.integers(25, 90))), side)
    return image
