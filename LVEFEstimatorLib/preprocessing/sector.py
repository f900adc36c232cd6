"""Find the ultrasound sector among banners, text, scales and the ECG."""

import cv2
import numpy as np

from ..utils.arrays import Array, GreyArray, MaskArray
from ..utils.images import compute_order_statistic

_WORKING_SIZE_PX = 256
_SAMPLE_FRAME_COUNT = 24
_GOLDEN_RATIO = 0.618034
# In pixels of the working size. Glyph strokes and ECG traces are thinner than the first; the gaps that dark
# cavities leave between pieces of tissue are narrower than the second.
_OPENING_DIAMETER_PX = 5
_CLOSING_DIAMETER_PX = 13
_MIN_AREA_FRACTION = 0.02
_MIN_COMPONENT_FRACTION = 0.1


def sample_frame_indices(frame_count: int, count: int = _SAMPLE_FRAME_COUNT) -> Array:
    """Return at most `count` indices from all over a clip. Even steps could alias with the heart rate."""
    if frame_count <= count:
        return np.arange(frame_count)
    offsets = np.arange(count) * _GOLDEN_RATIO % 1
    return np.unique(((np.arange(count) + offsets) * frame_count / count).astype(int))


def subsample_frames(frames: Array, count: int = _SAMPLE_FRAME_COUNT) -> Array:
    return frames[sample_frame_indices(len(frames), count)]


def find_sector(frames: GreyArray) -> MaskArray | None:
    """Return the convex area that holds the ultrasound image, as rows x columns, or None for blank frames."""
    rows, columns = frames.shape[1:]
    scale = _WORKING_SIZE_PX / max(rows, columns)
    size = (max(1, round(columns * scale)), max(1, round(rows * scale)))
    sample = subsample_frames(frames)
    downsampled = np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in sample])

    # A scrolling ECG lights each pixel only now and then; speckle lights it most of the time.
    typical_levels = compute_order_statistic(downsampled, len(downsampled) * 2 // 3).astype(np.int16)
    background, bright = np.percentile(typical_levels, [3, 99])
    min_contrast = max(1.0, 0.012 * (bright - background))
    foreground = typical_levels > background + min_contrast
    moving = _apply_morphology(np.ptp(downsampled, axis=0) > min_contrast, cv2.MORPH_CLOSE, 3) > 0
    textured = _apply_morphology(_apply_morphology(typical_levels, cv2.MORPH_GRADIENT, 3) > 1, cv2.MORPH_CLOSE, 3) > 0

    # Overlays are static, so motion is the best evidence. In a still, speckle separates the image from a plain banner.
    for evidence in (foreground & moving, foreground & textured, foreground):
        points = _find_largest_component(evidence)
        if points is not None:
            hull = (cv2.convexHull(points) + 0.5) * (columns / size[0], rows / size[1]) - 0.5
            sector = np.zeros((rows, columns), np.uint8)
            cv2.fillConvexPoly(sector, hull.round().astype(np.int32), 1)
            return _apply_morphology(sector, cv2.MORPH_DILATE, 2 * round(1 / scale) + 1) > 0
    return None


def _find_largest_component(evidence: MaskArray) -> Array | None:
    solid = _apply_morphology(evidence, cv2.MORPH_OPEN, _OPENING_DIAMETER_PX)
    if np.count_nonzero(solid) < _MIN_AREA_FRACTION * evidence.size:
        return None
    _, labels, boxes, centres = cv2.connectedComponentsWithStats(solid)
    areas = boxes[:, cv2.CC_STAT_AREA]
    main_label = 1 + areas[1:].argmax()
    # A small component belongs to the sector only on its axis, where the tip is. Elsewhere it is a marker or a word.
    is_central = abs(centres[:, 0] - centres[main_label, 0]) < 0.15 * boxes[main_label, cv2.CC_STAT_WIDTH]
    solid &= (is_central | (areas > _MIN_COMPONENT_FRACTION * areas[main_label]))[labels]
    _, groups = cv2.connectedComponents(_apply_morphology(solid, cv2.MORPH_DILATE, _CLOSING_DIAMETER_PX))
    component = (groups == groups[labels == main_label][0]) & (solid > 0)
    # Opening blunted the sector's tip and corners: restore the evidence next to the component.
    points: Array = cv2.findNonZero(_apply_morphology(component, cv2.MORPH_DILATE, _OPENING_DIAMETER_PX + 2) * evidence)
    return points


def _apply_morphology(mask: Array, operation: int, diameter: int) -> Array:
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))
    return cv2.morphologyEx(mask.astype(np.uint8), operation, kernel)
