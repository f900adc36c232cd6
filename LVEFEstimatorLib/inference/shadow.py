"""Find the frames in which a rib or the lung hides a wall that the clip shows at other times."""

import cv2
import numpy as np

from ..core.mask_sequence import MaskSequence
from ..preprocessing.sector import sample_frame_indices
from ..utils.arrays import GreyArray

_WALL_SEGMENT_COUNT, _POINTS_PER_SEGMENT = 12, 60
# Relative to the cavity's length.
_WALL_THICKNESS_FRACTION = 0.1
# A segment is shadowed below this fraction of its reference brightness, and a frame with this many adjacent segments.
_SHADOW_BRIGHTNESS_FRACTION, _MIN_SHADOWED_SEGMENT_COUNT = 0.4, 3
# A segment below this fraction of the brightest one shows no wall at any time.
_MIN_VISIBLE_BRIGHTNESS_FRACTION = 0.15
# A wall's echo changes with the beat, so a frame is compared with those whose cavity is about as large.
_PHASE_COUNT = 4


def find_shadowed_frames(frames: GreyArray, masks: MaskSequence) -> tuple[int, ...]:
    """Sample the band that the wall sweeps during a beat at fixed points, so that wall motion has little effect.

    The apex must be up.
    """
    indices = [index for index in sample_frame_indices(len(masks), 12).tolist() if masks.packed_masks[index].width]
    if len(indices) < 3:
        return ()
    coverage_counts = np.asarray(sum(masks[index].view(np.uint8) for index in indices))
    max_cavity, min_cavity = coverage_counts > len(indices) // 6, coverage_counts >= len(indices) - len(indices) // 6
    _, _, width, height = cv2.boundingRect(max_cavity.view(np.uint8))
    distances_px = cv2.distanceTransform((~max_cavity).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
    rows, columns = np.nonzero((distances_px < _WALL_THICKNESS_FRACTION * max(width, height)) & ~min_cavity)
    if len(rows) < _WALL_SEGMENT_COUNT * _POINTS_PER_SEGMENT // 4:
        return ()
    # Segments of equal area, ordered by angle around the cavity.
    order = np.argsort(np.arctan2(rows - rows.mean(), columns - columns.mean()))
    point_indices = order[np.linspace(0, len(order) - 1, _WALL_SEGMENT_COUNT * _POINTS_PER_SEGMENT).astype(int)]
    rows, columns = rows[point_indices], columns[point_indices]
    grey_levels = frames[:, rows, columns].reshape(len(frames), _WALL_SEGMENT_COUNT, -1)
    brightness = grey_levels.mean(axis=2) - frames[0].min()
    reference, areas = np.empty_like(brightness), np.array([mask[rows, columns].sum() for mask in masks])
    for phase in np.array_split(np.argsort(areas), min(_PHASE_COUNT, len(areas))):
        reference[phase] = np.percentile(brightness[phase], 75, axis=0)
    is_visible = reference > _MIN_VISIBLE_BRIGHTNESS_FRACTION * reference.max()
    is_shadowed = is_visible & (brightness < _SHADOW_BRIGHTNESS_FRACTION * reference)
    # The lowest segment lies across the mitral valve, which is dark whenever it is open.
    is_shadowed[:, rows.reshape(_WALL_SEGMENT_COUNT, -1).mean(axis=1).argmax()] = False
    adjacent_flags = [np.roll(is_shadowed, step, axis=1) for step in range(_MIN_SHADOWED_SEGMENT_COUNT)]
    return tuple(np.flatnonzero(np.all(adjacent_flags, axis=0).any(axis=1)).tolist())
