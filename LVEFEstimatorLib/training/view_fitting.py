"""Refit the view classifier's probe on real clips of known views, the traced clips and the negative samples.

The rest of the network is frozen, so a fit takes seconds, and each source can be held out in turn.
"""

from collections import Counter
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from ..datasets.labelled_views import ViewLabeledClip
from ..datasets.traced_clips import TRACED_VIEW_NAMES
from ..inference.roi import find_sector_crop
from ..inference.view_classification import classify_view
from ..preprocessing.sector import subsample_frames
from ..utils.errors import InputError
from .batches import generate_batches
from .examples import ExamplePair, make_example
from .image_augmentations import augment_example
from .loss import compute_view_classification_loss
from .training_config import TrainingConfig
from .view_classifier import VIEW_TARGETS, ViewClassifierNetwork

_SAMPLED_FRAME_COUNT, _ROUNDS_PER_FRAME, _MIN_ROUND_COUNT = 12, 5, 12
# The total weight of the real clips, relative to that of the traced clips and their negative samples.
_REAL_CLIP_WEIGHT = 1.0
_L2_PENALTY = 0.01
# The fit separates the views at log-odds of 0. Analysis withholds below 2, and has further checks for other views.
_APICAL_LOGIT_OFFSET = 3.0


class _ViewFeatures(NamedTuple):
    """The network's outputs for a batch of images, before the probe."""

    features: Tensor
    apical_logits: Tensor
    mirrored_logits: Tensor

    def compute_logits(self, probe: nn.Linear) -> Tensor:
        probe_logits = probe(self.features)
        return torch.cat([probe_logits[:, :1] + self.apical_logits[:, None], probe_logits[:, 1:]], dim=1)


class _RealClipFeatures(NamedTuple):
    labeled_clip: ViewLabeledClip
    augmented: _ViewFeatures
    unaugmented: _ViewFeatures
    """From the input that analysis gives the network."""


def fit_view_classifier(
    classifier: ViewClassifierNetwork, pairs: list[ExamplePair], labeled: list[ViewLabeledClip], config: TrainingConfig
) -> dict[str, list[int]]:
    """Return, by source and view, the counts of correct clips and of all clips, with that source held out."""
    random, batches = np.random.default_rng(config.seed), generate_batches(pairs, config, config.epochs)
    traced_batches = [(_extract_view_features(classifier, batch.images), batch.view_targets) for batch in batches]
    clips = [_extract_clip_features(classifier, view_clip, config.input_size, random) for view_clip in labeled]
    held_out_scores: dict[str, list[int]] = {}
    for source in dict.fromkeys(view_clip.source for view_clip in labeled):
        other_clips = [clip for clip in clips if clip.labeled_clip.source != source]
        probe = _fit_probe(classifier.probe, traced_batches, other_clips)
        for clip in (clip for clip in clips if clip.labeled_clip.source == source):
            counts = held_out_scores.setdefault(f"{source}, {clip.labeled_clip.view}", [0, 0])
            log_odds = np.median(clip.unaugmented.compute_logits(probe).detach(), axis=0)
            counts[0] += classify_view(*log_odds) == clip.labeled_clip.view
            counts[1] += 1
    classifier.probe = _fit_probe(classifier.probe, traced_batches, clips)
    return held_out_scores


def _extract_clip_features(
    classifier: ViewClassifierNetwork, view_clip: ViewLabeledClip, size: int, random: Generator
) -> _RealClipFeatures:
    clip = view_clip.load_clip()
    if (crop := find_sector_crop(clip.frames, clip.acquisition.pixel_shape)) is None:
        raise InputError(f"{view_clip.path} shows no ultrasound picture.")
    frames = subsample_frames(clip.frames, _SAMPLED_FRAME_COUNT)
    examples = [make_example(crop, frame, np.zeros_like(frame), size) for frame in frames]
    # Whether the clip is mirrored is unknown, and does not affect its view.
    augmented = [
        augment_example(examples[round_index % len(examples)], size, random.random() < 0.5, None, random)[0]
        for round_index in range(max(_MIN_ROUND_COUNT, _ROUNDS_PER_FRAME * len(examples)))
    ]
    unaugmented = torch.from_numpy(crop.build_network_input(frames, size))[:, None]
    candidates = (_extract_view_features(classifier, images) for images in (unaugmented, unaugmented.flip(3)))
    upright = min(candidates, key=lambda features: float(features.mirrored_logits.mean()))
    images = torch.from_numpy(np.stack(augmented))[:, None]
    return _RealClipFeatures(view_clip, _extract_view_features(classifier, images), upright)


@torch.no_grad()
def _extract_view_features(classifier: ViewClassifierNetwork, images: Tensor) -> _ViewFeatures:
    deepest = torch.cat([classifier.network.encode_images(batch)[-1] for batch in images.split(4)])
    features, view_logits = classifier.compute_features_and_view_logits(deepest)
    return _ViewFeatures(features, *view_logits.T)


def _fit_probe(
    initial_probe: nn.Linear, traced_batches: list[tuple[_ViewFeatures, Tensor]], clips: list[_RealClipFeatures]
) -> nn.Linear:
    """Each view has the same total weight among the real clips. An L2 penalty keeps the probe near `initial_probe`."""
    image_counts = Counter(clip.labeled_clip.view for clip in clips for _ in clip.augmented.features)
    traced_count = sum(len(targets) for _, targets in traced_batches)
    batches, image_weights = list(traced_batches), [1.0] * traced_count
    for clip in clips:
        view, count = clip.labeled_clip.view, len(clip.augmented.features)
        batches.append((clip.augmented, torch.tensor([VIEW_TARGETS[TRACED_VIEW_NAMES[view]]] * count)))
        image_weights += [_REAL_CLIP_WEIGHT * traced_count / len(image_counts) / image_counts[view]] * count
    all_features = _ViewFeatures(*map(torch.cat, zip(*(features for features, _ in batches), strict=True)))
    targets, weights = torch.cat([targets for _, targets in batches]), torch.tensor(image_weights)[:, None]
    probe = deepcopy(initial_probe)
    optimiser = torch.optim.LBFGS(probe.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimiser.zero_grad()
        loss = compute_view_classification_loss(all_features.compute_logits(probe), targets, weights / weights.mean())
        loss = loss + _L2_PENALTY * (probe.weight - initial_probe.weight.detach()).square().sum()
        loss.backward()
        return loss

    optimiser.step(compute_loss)
    probe.bias.data[0] += _APICAL_LOGIT_OFFSET
    return probe
