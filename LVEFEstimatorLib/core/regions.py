"""The largest connected region of a mask, and the overlap of two masks."""

import cv2
import numpy as np

from ..utils.arrays import Array, MaskArray


def find_outer_border(mask: MaskArray) -> Array | None:
    """Return the ordered border pixels (column, row) of the largest region, or None if the mask is empty."""
    pixels = np.ascontiguousarray(mask, bool).view(np.uint8)
    left, top, width, height = cv2.boundingRect(pixels)
    if width == 0:
        return None
    box = pixels[top : top + height, left : left + width]
    borders, _ = cv2.findContours(box, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(left, top))
    return max(borders, key=lambda border: count_enclosed_pixels(border[:, 0]))[:, 0]


def count_enclosed_pixels(border: Array) -> float:
    """Count the pixels on and inside a border, by Pick's theorem."""
    return cv2.contourArea(border) + len(border) / 2 + 1


def extract_largest_filled_region(mask: MaskArray) -> MaskArray:
    region = np.zeros(mask.shape, np.uint8)
    border = find_outer_border(mask)
    if border is not None:
        cv2.drawContours(region, [border], 0, 1, cv2.FILLED)
    return region.view(bool)


def compute_dice(mask: MaskArray, reference: MaskArray) -> float:
    """Return the Dice coefficient, which is 0 if both masks are empty."""
    pixel_count = int(np.count_nonzero(mask) + np.count_nonzero(reference))
    return 2 * int(np.count_nonzero(mask & reference)) / max(1, pixel_count)
