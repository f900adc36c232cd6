"""The loss functions of the segmentation networks."""

import torch
from torch import Tensor
from torch.nn import functional

from ..datasets.traced_clips import CAVITY_LABEL
from .batches import TrainingBatch

# Indexed by class. The cavity has the highest weight, since the EF depends on it alone.
_DICE_WEIGHTS: tuple[float, ...] = (0, 0.6, 0.2, 0.2)
_AREA_RATIO_WEIGHT = 0.25
_VIEW_CLASSIFICATION_WEIGHT = 0.1
_MIRROR_WEIGHT = 0.05


def compute_view_classification_loss(logits: Tensor, view_targets: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """Return the cross-entropy of the targets that are not NaN, averaged over images and summed over channels."""
    losses = functional.binary_cross_entropy_with_logits(logits, view_targets.nan_to_num(), reduction="none")
    return (losses * weights * ~view_targets.isnan()).mean(dim=0).sum()


def compute_total_loss(class_logits: Tensor, view_logits: Tensor, batch: TrainingBatch, cavity_only: bool) -> Tensor:
    """Sum cross-entropy, Dice, the error in each pair's area ratio, which determines the EF, and the view losses."""
    traced_count, dice_weights, device = len(batch.labels), _DICE_WEIGHTS, class_logits.device
    labels, mirrored, view_targets = batch.labels.to(device), batch.mirrored.to(device), batch.view_targets.to(device)
    if cavity_only:
        # A non-cavity pixel may be any other class, so a network retains the myocardium and the atrium.
        other_logits = torch.cat([class_logits[:, :CAVITY_LABEL], class_logits[:, CAVITY_LABEL + 1 :]], dim=1)
        class_logits, dice_weights = torch.stack([other_logits.amax(dim=1), class_logits[:, CAVITY_LABEL]], 1), (0, 1.0)
    upsampled = functional.interpolate(class_logits[:traced_count].contiguous(), labels.shape[1:], mode="bilinear")
    log_probabilities = upsampled.log_softmax(dim=1)
    probabilities = log_probabilities.exp()
    targets = (labels[:, None] == torch.arange(len(dice_weights), device=device)[:, None, None]).float()
    areas, target_areas = probabilities.sum(dim=(2, 3)) + 1, targets.sum(dim=(2, 3)) + 1
    dice = 2 * ((probabilities * targets).sum(dim=(2, 3)) + 1) / (areas + target_areas)
    area_errors = (areas / target_areas)[:, CAVITY_LABEL].log()
    classifier_logits = torch.cat([view_logits[:, :1], view_logits[:, 2:]], dim=1)
    return (
        functional.nll_loss(log_probabilities, labels)
        + (1 - dice.mean(dim=0)) @ torch.tensor(dice_weights, device=device)
        + _AREA_RATIO_WEIGHT * (area_errors[0::2] - area_errors[1::2]).abs().mean()
        + _VIEW_CLASSIFICATION_WEIGHT
        * compute_view_classification_loss(classifier_logits, view_targets[:, : classifier_logits.shape[1]])
        + _MIRROR_WEIGHT * functional.binary_cross_entropy_with_logits(view_logits[:traced_count, 1], mirrored)
    )
