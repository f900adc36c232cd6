"""Simulate the previous frame's mask, for a tracker that has only stills to learn from."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.interpolate import RBFInterpolator

from ..core.regions import find_outer_border
from ..utils.arrays import FloatArray, MaskArray

# The paper's limit for the change of scale, the shift in frame sizes, and the warp in mask sizes.
_MAX_DEFORMATION = 0.1
_CONTROL_POINT_COUNT = 5
# Real frames differ far less than the paper's limit. A network trained only at that limit learns to ignore the mask.
_MIN_DEFORMATION_STRENGTH = 0.15
_EMPTY_MASK_PROBABILITY, _OTHER_PHASE_PROBABILITY = 0.1, 0.1


def simulate_previous_mask(mask: MaskArray, other_phase: MaskArray, random: Generator) -> FloatArray:
    """The result is sometimes empty, as on a first frame, or from `other_phase`, as at a low frame rate."""
    choice = random.random()
    if choice < _EMPTY_MASK_PROBABILITY:
        return np.zeros(mask.shape, np.float32)
    source = other_phase if choice < _EMPTY_MASK_PROBABILITY + _OTHER_PHASE_PROBABILITY else mask
    return deform_mask(source, random.uniform(_MIN_DEFORMATION_STRENGTH, 1), random)


def deform_mask(mask: MaskArray, strength: float, random: Generator) -> FloatArray:
    deformed, border, limit = np.zeros(mask.shape, np.float32), find_outer_border(mask), _MAX_DEFORMATION * strength
    if border is not None and np.ptp(border, axis=0).min() > _CONTROL_POINT_COUNT:
        positions = (random.random() + np.arange(_CONTROL_POINT_COUNT) / _CONTROL_POINT_COUNT) % 1
        knots = border[(positions * len(border)).astype(int)] + random.normal(0, 0.01, (_CONTROL_POINT_COUNT, 2))
        shifts = random.uniform(-limit, limit, knots.shape) * np.ptp(border, axis=0)
        warped = border + RBFInterpolator(knots, shifts, kernel="thin_plate_spline")(border)
        centre = warped.mean(axis=0)
        scaled = centre + (warped - centre) * (1 + random.uniform(-limit, limit))
        cv2.fillPoly(deformed, [(scaled + random.uniform(-limit, limit, 2) * len(mask)).round().astype(np.int32)], 1)
    return deformed
