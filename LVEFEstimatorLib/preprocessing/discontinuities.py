"""Detect from the frames where the depth or the zoom changes within a clip, or another view begins."""

from itertools import pairwise

import cv2
import numpy as np

from ..core.discontinuities import Discontinuity, DiscontinuityCause
from ..utils.arrays import Array, FloatArray, GreyArray
from ..utils.images import compute_order_statistic

_WORKING_SIZE_PX = 96
# In pixels of the working size. Speckle is finer than the first; gain and shadows are coarser than the second.
_BAND_PASS_SIGMAS_PX = 0.8, 5.0
_MIN_FRAME_COUNT, _MIN_MOVING_PIXEL_COUNT = 6, 300
_SAMPLE_FRAME_COUNT, _COMPARED_FRAME_COUNT, _NEIGHBOUR_COUNT, _MAX_GLITCH_FRAME_COUNT = 41, 60, 5, 2
_BLANK_NORM_FRACTION = 0.25
# A distance is one minus the correlation of two frames. docs/method.md has the values that real clips reach.
_MAX_DUPLICATE_DISTANCE, _MIN_OUTLIER_DISTANCE, _OUTLIER_FACTOR = 0.001, 0.1, 2.0
_SAME_IMAGE_CORRELATION, _SAME_VIEW_CORRELATION = 0.78, 0.57
_SCALES = 0.98 ** np.arange(36)
_MIN_ZOOM_CORRELATION, _MIN_ZOOM_CORRELATION_GAIN = 0.68, 0.15


def find_discontinuities(frames: GreyArray) -> tuple[Discontinuity, ...]:
    """A jump in time, as where a loop restarts, is no discontinuity, because the view stays the same."""
    if len(frames) < _MIN_FRAME_COUNT:
        return ()
    downsampled = _DownsampledFrames(frames)
    if np.count_nonzero(downsampled.motion_mask) < _MIN_MOVING_PIXEL_COUNT:
        return ()
    indices, distances = downsampled.compute_frame_distances()
    runs = np.split(np.arange(len(indices)), _find_outlier_indices(distances) + 1)
    # One or two frames that are damaged, or drawn during a change, do not represent the frames around them.
    runs = [run for index, run in enumerate(runs) if len(run) > _MAX_GLITCH_FRAME_COUNT or index in (0, len(runs) - 1)]
    discontinuities = []
    for before, after in pairwise(runs):
        compared_indices = indices[before[-_COMPARED_FRAME_COUNT:]], indices[after[:_COMPARED_FRAME_COUNT]]
        if cause := _classify_discontinuity(downsampled, *compared_indices):
            position = before[-1] + 1 + distances[before[-1] : after[0]].argmax()
            discontinuities.append(Discontinuity(int(indices[position]), cause))
    return tuple(discontinuities)


class _DownsampledFrames:
    """Small frames, masked to where they move: text and scales are the same on both sides of a discontinuity."""

    def __init__(self, frames: GreyArray) -> None:
        max_side = max(frames.shape[1:])
        stride = max(1, max_side // (2 * _WORKING_SIZE_PX))
        size = [max(1, round(side * min(1, _WORKING_SIZE_PX / max_side))) for side in frames.shape[:0:-1]]
        self._frames = [cv2.resize(frame[::stride, ::stride], size, interpolation=cv2.INTER_AREA) for frame in frames]
        sample = np.array([self._frames[int(frame)] for frame in np.linspace(0, len(frames) - 1, _SAMPLE_FRAME_COUNT)])
        # Without the extremes, one black frame does not make the text seem to move.
        moving = compute_order_statistic(sample, len(sample) - 3) - compute_order_statistic(sample, 2) > 3
        solid = cv2.morphologyEx(moving.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        self.motion_mask = mask = cv2.erode(solid, np.ones((3, 3), np.uint8)).astype(np.float32)
        self._weights = {sigma: mask / (_apply_gaussian_blur(mask, sigma) + 1e-6) for sigma in _BAND_PASS_SIGMAS_PX}

    def compute_band_pass(self, frame: int) -> FloatArray:
        # The square root keeps a bright pericardium from outweighing the walls.
        grey = np.sqrt(self._frames[frame], dtype=np.float32) * self.motion_mask
        fine, coarse = (_apply_gaussian_blur(grey, sigma) * weights for sigma, weights in self._weights.items())
        return fine - coarse

    def compute_unit_vectors(self, frames: Array) -> FloatArray:
        """Return band-passed frames, scaled so that the dot product of two is their correlation."""
        stack = np.array([self.compute_band_pass(frame) for frame in frames])
        return stack / np.linalg.norm(stack, axis=(1, 2), keepdims=True)

    def compute_frame_distances(self) -> tuple[Array, FloatArray]:
        """Return the indices of the frames that are neither blank nor duplicates, and the distances between them."""
        sample = np.linspace(0, len(self._frames) - 1, 5).astype(int)
        norms = [cv2.norm(self.compute_band_pass(frame)) for frame in sample]
        blank_norm = _BLANK_NORM_FRACTION * np.percentile(norms, 75)
        indices, distances, previous = [], [], None
        for frame in range(len(self._frames)):
            band_pass = self.compute_band_pass(frame)
            if (norm := cv2.norm(band_pass)) <= blank_norm:
                continue
            distance = 1.0 if previous is None else 1 - float((band_pass * previous).sum()) / norm
            if distance > _MAX_DUPLICATE_DISTANCE:
                indices.append(frame)
                distances.append(distance)
                previous = band_pass / norm
        return np.array(indices, int), np.array(distances[1:])


def _apply_gaussian_blur(image: Array, sigma: float) -> FloatArray:
    side = 2 * int(np.ceil(2 * sigma)) + 1
    return np.asarray(cv2.GaussianBlur(image, (side, side), sigma))


def _find_outlier_indices(distances: FloatArray) -> Array:
    """Return the indices of the distances that far exceed their neighbours, which those of a heartbeat do not."""

    def is_outlier(index: int) -> bool:
        neighbours = [*distances[:index][-_NEIGHBOUR_COUNT:], *distances[index + 1 :][:_NEIGHBOUR_COUNT]]
        local_distance = float(np.percentile(neighbours, 60)) if neighbours else 0
        return distances[index] > _MIN_OUTLIER_DISTANCE + _OUTLIER_FACTOR * local_distance

    candidates = np.flatnonzero(distances > _MIN_OUTLIER_DISTANCE).tolist()
    return np.array([index for index in candidates if is_outlier(index)], int)


def _classify_discontinuity(downsampled: _DownsampledFrames, before: Array, after: Array) -> DiscontinuityCause | None:
    first, second = downsampled.compute_unit_vectors(before), downsampled.compute_unit_vectors(after)
    correlation = float(np.einsum("aij,bij->ab", first, second).max())
    if correlation > _SAME_IMAGE_CORRELATION:
        return None
    # The two adjacent frames show the same moment, unless the scanner paused. The means do not depend on that.
    for pair in ((first[-1], second[0]), (first.mean(axis=0), second.mean(axis=0))):
        orders = pair, pair[::-1]
        scaled_correlation = max(_compute_best_scaled_correlation(*order, downsampled.motion_mask) for order in orders)
        if scaled_correlation > max(_MIN_ZOOM_CORRELATION, correlation + _MIN_ZOOM_CORRELATION_GAIN):
            return "zoom"
    return None if correlation > _SAME_VIEW_CORRELATION else "cut"


def _compute_best_scaled_correlation(larger: FloatArray, smaller: FloatArray, motion_mask: Array) -> float:
    """Return the highest correlation of the centre of `larger`, at any reduced scale, with any part of `smaller`."""
    left, top, width, height = cv2.boundingRect(motion_mask.astype(np.uint8))
    centre = larger[top + height // 8 : top + height - height // 8, left + width // 6 : left + width - width // 6]
    # OpenCV finds a perfect fit in a black area, where it divides zero by zero. Faint stripes prevent that.
    striped = smaller.copy()
    striped[::2] += 0.1 * smaller.std()
    templates = (cv2.resize(centre, None, fx=scale, fy=scale) for scale in _SCALES)
    return max(float(cv2.matchTemplate(striped, template, cv2.TM_CCOEFF_NORMED).max()) for template in templates)
