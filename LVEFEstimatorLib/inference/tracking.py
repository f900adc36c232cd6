"""MaskTrack: segment each frame with the previous frame's cavity as a second input channel."""

from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np

from ..core.cycle_length import MIN_FILTERED_FRAME_COUNT
from ..core.structures import LV_CAVITY, Structure
from ..utils.arrays import Array, FloatArray, GreyArray, MaskArray
from ..utils.images import resize_to_square
from ..utils.threads import map_in_threads
from .network import LogitMargins, Network, average_logit_margins, concatenate_by_key
from .roi import ImageCrop


def track_masks(
    network: Network,
    frames: GreyArray,
    crop: ImageCrop,
    structures: Sequence[Structure],
    restarts: Mapping[int, MaskArray],
    report_progress: Callable[[int], None],
) -> LogitMargins:
    """At a frame in `restarts`, the given mask is passed to the next frame in place of the predicted one.

    A tracker lags behind the wall. The mean of a forward pass and a mirrored backward pass cancels the lag.
    """
    size, step_count = network.card.input_size, 0
    empty_mask = np.zeros((size, size), bool)

    def run_pass(is_backward: bool) -> LogitMargins:
        nonlocal step_count

        def predict_frame(image: FloatArray, previous_mask: Array) -> tuple[LogitMargins, Array]:
            inputs = np.stack([image, previous_mask], dtype=np.float32)[None]
            margins = network.predict_batch(inputs, np.s_[: int(is_backward)], structures).logit_margins
            return margins, cv2.resize(margins[LV_CAVITY][0], (size, size)) > 0

        direction, frame_margins, previous_mask = -1 if is_backward else 1, [], empty_mask
        for index in range(len(frames))[::direction]:
            image = crop.build_network_input(frames[index : index + 1], size)[0]
            # At the start, after losing the ventricle, and among stills, a frame's prior is its own first prediction.
            if not previous_mask.any() or len(frames) < MIN_FILTERED_FRAME_COUNT:
                previous_mask = predict_frame(image, empty_mask)[1]
            margins, previous_mask = predict_frame(image, previous_mask)
            frame_margins.append(margins)
            if index in restarts:
                previous_mask = resize_to_square(crop.crop_image(restarts[index]).astype(np.float32), size) > 0.5
            step_count += 1
            report_progress(step_count // 2)
        return concatenate_by_key(frame_margins[::direction])

    return average_logit_margins(*map_in_threads(run_pass, (False, True)))
