"""Simulated hearts and artefacts, on a phantom whose image equals its tracing."""

import cv2
import numpy as np
import pytest

from LVEFEstimatorLib.core.regions import compute_dice
from LVEFEstimatorLib.datasets import artefact_augmentations, shape_augmentations

LABELS = cv2.ellipse(np.zeros((240, 240), np.uint8), (120, 110), (28, 60), 0, 0, 360, 1, cv2.FILLED)
IMAGE, SECTOR = np.where(LABELS, 20, 160).astype(np.uint8), np.ones_like(LABELS)
APEX, BASE, SEPTUM, LATERAL = (
    np.s_[56:66, 115:125],
    np.s_[155:165, 115:125],
    np.s_[100:120, 80:90],
    np.s_[100:120, 150:158],
)


@pytest.mark.parametrize(
    ("warps", "width", "length"),
    [
        (shape_augmentations.make_globular_warps(1.6), (1.45, 1.65), (0.98, 1.02)),
        (shape_augmentations.make_aneurysm_warps(1.7, 0), (1.1, 1.4), (1.02, 1.15)),
        (shape_augmentations.make_hypertrophy_warps(0.65), (0.6, 0.75), (0.85, 0.95)),
        (shape_augmentations.make_small_ventricle_warps(0.7), (0.65, 0.8), (0.65, 0.8)),
        (shape_augmentations.make_large_right_ventricle_warps(2), (0.6, 0.95), (0.9, 1.2)),
    ],
)
def test_the_image_and_its_tracing_are_warped_together(warps, width, length):
    image, labels, sector = shape_augmentations.apply_warps(IMAGE, LABELS, SECTOR, warps)
    assert compute_dice((image < 90) & (sector > 0), labels > 0) > 0.98
    width_ratio, length_ratio = np.divide(cv2.boundingRect(labels)[2:], cv2.boundingRect(LABELS)[2:])
    assert width[0] < width_ratio < width[1]
    assert length[0] < length_ratio < length[1]


def test_each_artefact_affects_only_its_region():
    random = np.random.default_rng(0)
    hazy = artefact_augmentations.with_haze(IMAGE, LABELS, 0.6, -0.2, random)
    assert hazy[APEX].mean() > 50
    assert hazy[BASE].mean() < 22
    shadowed = artefact_augmentations.with_dropout(IMAGE, LABELS, 0.1, 0.6, 0)
    assert shadowed[LATERAL].mean() < 80
    assert shadowed[SEPTUM].mean() > 150
    with_effusion = artefact_augmentations.with_effusion(IMAGE, LABELS, 1, random)
    assert with_effusion[100:120, 165:175].mean() < 40
    assert with_effusion[LATERAL].mean() > 150
    assert with_effusion[100:120, 65:75].mean() > 150
    with_contrast = artefact_augmentations.with_contrast(IMAGE, LABELS, 0.4, 0, random)
    assert with_contrast[LABELS > 0].mean() > 2 * with_contrast[LABELS == 0].mean()
