"""One epoch's augmented batches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..datasets.traced_clips import CAVITY_LABEL
from ..inference.roi import compute_roi_box
from .anatomy_augmentations import augment_pair
from .examples import ExamplePair, TrainingExample
from .image_augmentations import augment_example
from .negative_samples import make_negative_sample
from .previous_mask import simulate_previous_mask
from .training_config import TrainingConfig
from .view_classifier import VIEW_TARGETS

_PAIRS_PER_NEGATIVE_SAMPLE = 4
_PAIRS_PER_UNTRACED_PAIR = 2
_SAMPLED_PAIR_COUNT = 32
_MIRROR_PROBABILITY = 0.25


class TrainingBatch(NamedTuple):
    images: Tensor
    """Each pair's end-diastole and end-systole in turn, followed by the negative samples or the untraced pairs."""
    labels: Tensor
    """`labels` and `mirrored` cover only the traced pairs."""
    mirrored: Tensor
    view_targets: Tensor
    """For each image, as in `VIEW_TARGETS`."""
    unsimulated: slice
    """The images that show no simulated heart or artefact."""


def generate_batches(
    pairs: list[ExamplePair], config: TrainingConfig, epoch: int, untraced_pairs: Sequence[ExamplePair] = ()
) -> Iterator[TrainingBatch]:
    # Seeding by epoch makes a resumed run identical to an uninterrupted one.
    random = np.random.default_rng([config.seed, epoch])
    order = random.permutation(len(pairs))
    negative_count = max(2, config.pairs_per_batch // _PAIRS_PER_NEGATIVE_SAMPLE) if config.is_localizer else 0
    for start in range(0, len(order), config.pairs_per_batch):
        batch_pairs = [pairs[index] for index in order[start : start + config.pairs_per_batch]]
        # Without a teacher's targets on real images, simulated hearts make an ROI network less stable on real loops.
        simulated_count = len(batch_pairs) if config.is_localizer else len(batch_pairs) // 2 if config.taught else 0
        batch_pairs[:simulated_count] = [augment_pair(pair, random) for pair in batch_pairs[:simulated_count]]
        extra_groups: list[tuple[TrainingExample, ...]] = [
            (make_negative_sample(pair[random.integers(2)], random),) for pair in batch_pairs[:negative_count]
        ]
        for _ in batch_pairs[::_PAIRS_PER_UNTRACED_PAIR] if untraced_pairs else ():
            extra_groups.append(untraced_pairs[int(random.integers(len(untraced_pairs)))])
        samples = []
        for group in (*batch_pairs, *extra_groups):
            # Both frames of a pair get the same augmentation, as two frames of one clip would.
            is_mirrored, seed = random.random() < _MIRROR_PROBABILITY, random.integers(2**32)
            cavity = np.any([example.labels == CAVITY_LABEL for example in group], axis=0)
            box = compute_roi_box(cavity, (1, 1)) if config.close_up else None
            for example in group:
                augmented = augment_example(example, config.input_size, is_mirrored, box, np.random.default_rng(seed))
                samples.append((*augmented, is_mirrored, VIEW_TARGETS[example.view]))
        images, labels, mirrored, targets = (torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))
        channels = [images]
        if config.tracking:
            masks = labels.numpy() == CAVITY_LABEL
            priors = [simulate_previous_mask(mask, masks[index ^ 1], random) for index, mask in enumerate(masks)]
            channels.append(torch.from_numpy(np.stack(priors)))
        images = torch.stack(channels, dim=1)
        traced, unsimulated = np.s_[: 2 * len(batch_pairs)], np.s_[2 * simulated_count :]
        yield TrainingBatch(images, labels[traced].long(), mirrored[traced].float(), targets.float(), unsimulated)


def sample_images(pairs: list[ExamplePair], config: TrainingConfig) -> Tensor:
    """Return inputs with the training distribution, from which to estimate a network's activation ranges."""
    repeated_pairs = pairs * math.ceil(_SAMPLED_PAIR_COUNT / len(pairs))
    return next(generate_batches(repeated_pairs, replace(config, pairs_per_batch=_SAMPLED_PAIR_COUNT), 0)).images
