"""Synthesize a cardiac cycle from two stills."""

import cv2
import numpy as np
from numpy.random import Generator

from ..datasets.traced_clips import CAVITY_LABEL
from ..utils.arrays import Array, FloatArray
from .examples import ExamplePair, TrainingExample

# A training clip is a pair of stills, about half a beat, or else up to _MAX_BEAT_COUNT beats.
_STILL_PAIR_PROBABILITY, _HALF_BEAT_PROBABILITY = 0.15, 0.25
_MAX_BEAT_COUNT = 6


def interpolate_phases(pair: ExamplePair, count: int) -> list[TrainingExample]:
    """Return `count` even steps from end-diastole to end-systole, by warping both stills along the wall's motion."""
    end_diastole, end_systole = pair
    flow_estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = flow_estimator.calc(_compute_distance_image(end_diastole), _compute_distance_image(end_systole), None)  # type: ignore[call-overload]
    flow = cv2.GaussianBlur(flow, (0, 0), len(flow) / 50)
    grid = np.dstack(list(np.indices(flow.shape[:2])[::-1])).astype(np.float32)

    def remap_image(image: Array, coordinates: Array, method: int = cv2.INTER_LINEAR) -> Array:
        return cv2.remap(image, coordinates, None, method, borderMode=cv2.BORDER_REPLICATE)

    def interpolate_phase(fraction: float) -> TrainingExample:
        displacement = remap_image(flow, grid - fraction * flow)
        ed_map, es_map = grid - fraction * displacement, grid + (1 - fraction) * displacement
        ed_image, es_image = remap_image(end_diastole.image, ed_map), remap_image(end_systole.image, es_map)
        image: Array = cv2.addWeighted(ed_image, 1 - fraction, es_image, fraction, 0)
        nearest_phase = (end_diastole.labels, ed_map) if fraction < 0.5 else (end_systole.labels, es_map)
        return TrainingExample(image, remap_image(*nearest_phase, cv2.INTER_NEAREST), end_diastole.sector)

    return [end_diastole, *(interpolate_phase(step / (count - 1)) for step in range(1, count - 1)), end_systole]


def _compute_distance_image(example: TrainingExample) -> Array:
    """Encode the signed distance to the cavity's border as grey levels, since speckle decorrelates between stills."""
    inside = (example.labels == CAVITY_LABEL).astype(np.uint8)
    distance = cv2.distanceTransform(inside, cv2.DIST_L2, 5) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5)
    return (128 + 127 * np.tanh(distance * 12 / len(inside))).astype(np.uint8)


def sample_contraction_curve(frame_count: int, random: Generator) -> FloatArray:
    """Return each frame's contraction, from 0 at end-diastole to 1 at end-systole. The clip contains both phases."""
    choice, times = random.random(), np.linspace(0, 1, frame_count)
    if choice < _STILL_PAIR_PROBABILITY:
        return times.round()[:: random.choice([1, -1])]
    if choice < _STILL_PAIR_PROBABILITY + _HALF_BEAT_PROBABILITY:
        return ((1 - np.cos(np.pi * times ** random.uniform(0.7, 1.4))) / 2)[:: random.choice([1, -1])]
    systole_end = random.uniform(0.3, 0.5)
    filling_end = systole_end + random.uniform(0.15, 0.3)
    atrial_kick, residual = random.uniform(0.82, 0.92), random.uniform(0.05, 0.35)
    phases = (random.random() + times * np.exp(random.uniform(0, np.log(_MAX_BEAT_COUNT)))) % 1
    knots = (0, 0.04, systole_end - 0.06, systole_end, filling_end, atrial_kick, 1)
    return np.interp(phases, knots, (0, 0.02, 0.95, 1, residual + 0.05, residual, 0))
