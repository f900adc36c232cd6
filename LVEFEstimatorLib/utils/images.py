"""Downsampling and order statistics of grey images."""

import cv2
import numpy as np

from .arrays import Array, GreyArray


def resize_to_square(image: Array, size: int) -> Array:
    """Resize to a square without aliasing the speckle. Area averaging would make an enlargement blocky."""
    method = cv2.INTER_AREA if min(image.shape) >= size else cv2.INTER_LINEAR
    return cv2.resize(image, (size, size), interpolation=method)


def resize_to_square_fast(image: Array, size: int) -> Array:
    """Resize as `resize_to_square` does, in a third of the time. Every pixel contributes, but not quite equally."""
    if min(image.shape) >= 2 * size:
        # Averaging is fastest for exactly 2 x 2 pixels, and interpolating skips no pixel down to half the size.
        double_size = 2 * size
        is_large = max(image.shape) > 2 * double_size
        image = resize_to_square_fast(image, double_size) if is_large else cv2.resize(image, (double_size, double_size))
    return resize_to_square(image, size)


def compute_order_statistic(images: GreyArray, rank: int) -> GreyArray:
    """Return `np.sort(images, axis=0)[rank]`, by a bitwise search that is ten times faster."""
    level = np.zeros(images.shape[1:], np.uint8)
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        darker_counts = (images < level + bit).sum(axis=0, dtype=np.min_scalar_type(len(images)))
        level += (darker_counts <= rank) * np.uint8(bit)
    return level
