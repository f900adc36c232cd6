"""Propagate corrections to neighbouring frames along the optical flow, and transfer them to other beats."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from ..core.regions import extract_largest_filled_region
from ..utils.arrays import Array, FloatArray, GreyArray, MaskArray

type FrameGetter = Callable[[int], GreyArray]
type MaskGetter = Callable[[int], MaskArray]

# The structure's bounding box is padded by this fraction, and resized to this many pixels along its longer side.
_PADDING_FRACTION, _WORKING_SIZE_PX = 0.25, 160


def propagate_corrections(
    sources: dict[int, list[list[int]]],
    get_frame: FrameGetter,
    get_corrected_mask: MaskGetter,
    get_model_mask: MaskGetter,
    is_solid: bool,
) -> Iterator[tuple[int, MaskArray]]:
    """Yield a new mask for each frame on the paths that `sources` gives for each corrected frame.

    The corrected outline is warped along the optical flow, and each frame's border moves part of the way to it: only
    where the user moved the border, only in that direction, and never further. The weight decays as a squared cosine,
    so the volume curve has no corner at the source, and two sources blend smoothly.
    """
    sources = {source: paths for source, paths in sources.items() if paths}
    if not sources:
        return
    union = np.any([_clean_mask(get_corrected_mask(source), is_solid) for source in sources], axis=0)
    for frame in set(sources).union(*(path for paths in sources.values() for path in paths)):
        union |= get_model_mask(frame)
    roi = _WorkingRoi(union, is_solid)
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    grid = np.dstack(np.meshgrid(*map(np.arange, roi.size))).astype(np.float32)

    weighted_fields: dict[int, list[tuple[float, Array]]] = defaultdict(list)
    for source, paths in sources.items():
        target = roi.compute_signed_distances(get_corrected_mask(source))
        displacement = target - roi.compute_signed_distances(get_model_mask(source))
        source_field = roi.downscale_field(np.dstack([target, displacement]))
        for path in paths:
            source_positions, previous_image = grid, roi.crop_and_downscale(get_frame(source))
            for step, frame in enumerate(path, start=1):
                image = roi.crop_and_downscale(get_frame(frame))
                flow = optical_flow.calc(image, previous_image, None)  # type: ignore[call-overload]
                source_positions, previous_image = _remap_image(source_positions, grid + flow), image
                weight = math.cos(math.pi / 2 * step / (len(path) + 1)) ** 2
                weighted_fields[frame].append((weight, _remap_image(source_field, source_positions)))
    for frame, contributions in weighted_fields.items():
        mask, weights = get_model_mask(frame), [weight for weight, _ in contributions]
        distances, fields = roi.compute_signed_distances(mask), [roi.upscale_field(field) for _, field in contributions]
        if mask.any():
            shifts = [np.clip(goal - distances, np.minimum(limit, 0), np.maximum(limit, 0)) for goal, limit in fields]
            distances = distances + min(1, sum(weights)) * np.average(shifts, axis=0, weights=weights)
        else:
            # An empty model mask has no border to blend with.
            distances = np.average([goal for goal, _ in fields], axis=0, weights=weights)
        yield frame, roi.rasterize_mask(distances)


def transfer_correction(before: MaskArray, after: MaskArray, target: MaskArray, is_solid: bool) -> MaskArray:
    """Move the border of `target`, the same phase of another beat, as it moved from `before` to `after`."""
    roi = _WorkingRoi(before | after | target, is_solid)
    displacement = roi.compute_signed_distances(after) - roi.compute_signed_distances(before)
    # The heart drifts with respiration, so the displacement is registered to the target by the two bounding boxes.
    (corner, size), (target_corner, target_size) = map(roi.compute_bounding_box, (before, target))
    scale = size / target_size
    matrix = np.column_stack([np.diag(scale), corner - scale * target_corner])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    registered = cv2.warpAffine(displacement, matrix, displacement.shape[::-1], None, flags, cv2.BORDER_REPLICATE)
    return roi.rasterize_mask(roi.compute_signed_distances(target) + registered)


class _WorkingRoi:
    """The region of the frames around a structure."""

    def __init__(self, mask: MaskArray, is_solid: bool) -> None:
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        margin = round(_PADDING_FRACTION * max(width, height))
        self._crop = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
        row_count, column_count = mask[self._crop].shape
        scale = _WORKING_SIZE_PX / max(row_count, column_count)
        self._frame_shape, self._crop_size, self._is_solid = mask.shape, (column_count, row_count), is_solid
        self.size = max(32, round(column_count * scale)), max(32, round(row_count * scale))

    def crop_and_downscale(self, image: Array) -> Array:
        return self.downscale_field(image[self._crop])

    def downscale_field(self, field: Array) -> Array:
        return cv2.resize(field, self.size, interpolation=cv2.INTER_AREA)

    def upscale_field(self, field: Array) -> Sequence[Array]:
        """Return each channel of `field` at the clip's resolution."""
        return cv2.split(cv2.resize(field, self._crop_size))

    def compute_bounding_box(self, mask: MaskArray) -> FloatArray:
        """Return the corner and the size as two rows."""
        box = cv2.boundingRect(_clean_mask(mask[self._crop], self._is_solid).view(np.uint8))
        return np.array(box, float).reshape(2, 2)

    def compute_signed_distances(self, mask: MaskArray) -> FloatArray:
        """Return the distance to the outline in the clip's pixels, which is positive inside."""
        inside = _clean_mask(mask[self._crop], self._is_solid)
        inward, outward = (
            np.minimum(cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5), max(self._crop_size))
            for side in (inside, ~inside)
        )
        return np.where(inside, inward - 0.5, 0.5 - outward)

    def rasterize_mask(self, distances: FloatArray) -> MaskArray:
        mask = np.zeros(self._frame_shape, bool)
        mask[self._crop] = _clean_mask(distances > 0, self._is_solid)
        return mask


def _clean_mask(mask: MaskArray, is_solid: bool) -> MaskArray:
    return extract_largest_filled_region(mask) if is_solid else mask


def _remap_image(image: Array, positions: Array) -> Array:
    return cv2.remap(image, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
