"""Traced frames, cropped as analysis crops them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..datasets.traced_clips import TracedClip
from ..inference.roi import ImageCrop, find_sector_crop
from ..utils.arrays import Array, GreyArray
from ..utils.images import resize_to_square

# Examples are stored larger than the network's input, so that augmenting does not blur them.
_OVERSAMPLING_FACTOR = 1.5


@dataclass(frozen=True, eq=False)
class TrainingExample:
    """Three square images of one size."""

    image: GreyArray
    labels: GreyArray
    sector: GreyArray
    view: str = ""
    """As in `TracedClip.view`."""


type ExamplePair = tuple[TrainingExample, TrainingExample]
"""End-diastole and end-systole of one clip."""


def make_example_pairs(clips: Iterable[TracedClip], input_size: int) -> list[ExamplePair]:
    """Return a pair for each traced beat. Blank clips are skipped."""
    pairs = []
    for traced in clips:
        if crop := find_sector_crop(traced.clip.frames, traced.clip.acquisition.pixel_shape):
            examples = [
                make_example(crop, traced.clip.frames[frame], labels, input_size, traced.view)
                for frame, labels in zip(traced.traced_frame_indices, traced.labels, strict=True)
            ]
            pairs += [(examples[ed_index], examples[es_index]) for ed_index, es_index in traced.ed_es_pairs]
    return pairs


def make_example(crop: ImageCrop, frame: GreyArray, labels: GreyArray, size: int, view: str = "") -> TrainingExample:
    """`size` is the network's input size."""
    side = round(size * _OVERSAMPLING_FACTOR)
    labels, sector = (_resize_labels(crop.crop_image(image), side) for image in (labels, crop.sector.view(np.uint8)))
    return TrainingExample(resize_to_square(crop.crop_image(frame), side), labels, sector, view)


def _resize_labels(labels: Array, side: int) -> GreyArray:
    fractions = [resize_to_square((labels == label).astype(np.float32), side) for label in range(int(labels.max()) + 1)]
    return np.asarray(np.argmax(fractions, axis=0), np.uint8)
