"""Simulate a three-chamber view by painting an aortic root into another apical view, since real ones are scarce."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from ..datasets import artefact_augmentations as artefacts
from ..datasets.anatomy import VentricleEllipse
from ..datasets.artefact_augmentations import compute_soft_step, generate_smooth_noise
from ..datasets.traced_clips import CAVITY_LABEL
from .examples import TrainingExample


def with_outflow_tract(example: TrainingExample, random: Generator) -> TrainingExample:
    """A tube leaves the cavity under the septum, beside the atrium. Lengths are in the cavity's half widths."""
    image, labels = example.image, example.labels
    ventricle, uniform = VentricleEllipse.from_labels(labels), random.uniform
    across, along = ventricle.compute_normalized_coordinates(labels.shape)
    slenderness = float(ventricle.radii_px[1] / ventricle.radii_px[0])
    right, down = across + uniform(0.35, 0.7), (along - uniform(0.6, 0.8)) * slenderness
    angle = uniform(0.35, 0.95)
    axial = np.cos(angle) * down - np.sin(angle) * right
    distortion = 0.07 * generate_smooth_noise(labels.shape, ventricle.radii_px / 3, random)
    lateral = np.cos(angle) * right + np.sin(angle) * down + distortion

    valve_position, length, wall_thickness = uniform(0.7, 1.3), uniform(1.7, 3.2), uniform(0.13, 0.32)
    sinuses = uniform(0, 0.35) * np.exp(-np.square((axial - valve_position - 0.4) / 0.45))
    wall_distance = abs(lateral) - uniform(0.33, 0.55) * (1 + sinuses)
    extent = compute_soft_step(axial, 0.25) * compute_soft_step(length - axial, 0.4)
    outside_cavity = cv2.GaussianBlur((labels != CAVITY_LABEL).astype(np.float32), (0, 0), ventricle.radii_px[0] / 8)
    walls = np.exp(-np.square((wall_distance - wall_thickness) / wall_thickness)) * extent * outside_cavity
    cusps = np.exp(-np.square((axial - valve_position - abs(lateral) * uniform(-0.6, 0.6)) / 0.1))
    cusps *= max(0, uniform(-0.4, 0.8))

    bright_level, grain = artefacts.compute_bright_level(image), artefacts.generate_speckle(ventricle, labels, random)
    gain = uniform(0.65, 1) + 0.15 * generate_smooth_noise(labels.shape, ventricle.radii_px / 3, random)
    echoes = bright_level * grain * gain
    # A three-chamber view has no right atrium.
    fill_weight = uniform(0.2, 0.7) * compute_soft_step(-lateral, 0.2) * compute_soft_step(axial - 0.5, 0.4)
    tissue = np.maximum(image, echoes * np.maximum(walls, fill_weight * outside_cavity))
    blood = float(np.median(image[labels == CAVITY_LABEL])) * uniform(0.8, 1.4) * grain
    lumen = compute_soft_step(-wall_distance, 0.1) * extent
    painted = tissue * (1 - lumen) + np.maximum(blood, echoes * cusps) * lumen
    return replace(example, image=artefacts.to_grey(painted) * example.sector, view="3CH")
