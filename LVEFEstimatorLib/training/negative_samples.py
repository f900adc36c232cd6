"""Non-apical images made from apical ones, as negative samples for the view classifier.

Each keeps the sector's outline and real speckle, so that only the anatomy distinguishes it from an apical view.
"""

import cv2
import numpy as np
from numpy.random import Generator

from ..datasets.artefact_augmentations import to_grey
from ..datasets.traced_clips import CAVITY_LABEL
from ..utils.arrays import Array
from .examples import TrainingExample
from .outflow_tract import with_outflow_tract


def make_negative_sample(example: TrainingExample, random: Generator) -> TrainingExample:
    labels = np.zeros_like(example.labels)
    if random.random() < 0.15:
        # The sector is flipped too: analysis flips such a clip when the network rejects it.
        return TrainingExample(example.image[::-1].copy(), labels, example.sector[::-1].copy(), "other")
    # The simulated views are twice as frequent as the two textures.
    views = [_rotate_sideways] * 2 + [_simulate_long_axis_view] * 2 + [_simulate_short_axis_view] * 2
    generators = *views, _scramble_tissue, _generate_noise_texture
    image = generators[random.integers(len(generators))](example, random)
    return TrainingExample(np.maximum(image, 1) * example.sector, labels, example.sector, "other")


def _rotate_sideways(example: TrainingExample, random: Generator) -> Array:
    """Rotate the heart onto its side, as from the parasternal or the subcostal window."""
    side, degrees = len(example.image), random.choice([-1, 1]) * random.uniform(55, 130)
    matrix = cv2.getRotationMatrix2D((side / 2, side * 0.55), degrees, random.uniform(1, 1.6))
    return cv2.warpAffine(_fill_outside_sector(example), matrix, (side, side), borderMode=cv2.BORDER_REFLECT)


def _simulate_long_axis_view(example: TrainingExample, random: Generator) -> Array:
    """Make a three-chamber view with its apex to the left and its septum on top, as from the parasternal window."""
    side = len(example.image)
    tissue = _fill_outside_sector(with_outflow_tract(example, random))[:, ::-1]
    rows, columns = np.nonzero(example.labels[:, ::-1] == CAVITY_LABEL)
    base = columns.mean(), rows.mean() + rows.std()
    matrix: Array = cv2.getRotationMatrix2D(base, random.uniform(55, 100), random.uniform(0.6, 1.1))
    matrix[:, 2] += side * random.uniform((0.4, 0.45), (0.6, 0.65)) - base
    return _restore_speckle(cv2.warpAffine(tissue, matrix, (side, side), borderMode=cv2.BORDER_REFLECT), tissue)


def _simulate_short_axis_view(example: TrainingExample, random: Generator) -> Array:
    """Bend the middle of the ventricle's walls into a ring, as in a short-axis view."""
    side = len(example.image)
    rows, columns = np.nonzero(example.labels == CAVITY_LABEL)
    down, across = np.mgrid[:side, :side] - side * random.uniform((0.35, 0.4), (0.6, 0.6))[:, None, None]
    radius = np.hypot(across, down * random.uniform(0.8, 1.2)) / random.uniform(0.8, 1.6)
    # Going round the ring runs up and down the walls, and fades from one wall to the other.
    angle = np.arctan2(down, across) + random.uniform(-np.pi, np.pi)
    source_rows = rows.mean() + rows.std() * 0.6 * np.arcsin(np.sin(2 * angle))
    midline = np.polyval(np.polyfit(rows, columns, 1), source_rows)
    tissue = _fill_outside_sector(example)
    blend = np.clip(0.5 + np.cos(angle), 0, 1)
    walls = [_remap_image(tissue, midline + direction * radius, source_rows) for direction in (1, -1)]
    return _restore_speckle(blend * walls[0] + (1 - blend) * walls[1], tissue)


def _scramble_tissue(example: TrainingExample, random: Generator) -> Array:
    side = len(example.image)
    knot_count = int(random.integers(3, 6))
    knots = random.uniform(0.1, 0.9, (2, knot_count, knot_count)) * side
    columns, rows = (cv2.resize(grid, (side, side), interpolation=cv2.INTER_CUBIC) for grid in knots)
    tissue = _fill_outside_sector(example)
    return _restore_speckle(_remap_image(tissue, columns, rows), tissue)


def _generate_noise_texture(example: TrainingExample, random: Generator) -> Array:
    """Generate noise of any grain, with streaks along either axis as in M-mode and spectral Doppler."""
    side = len(example.image)
    layers = [random.random(np.exp(random.uniform(1, np.log(side), 2)).astype(int).tolist()) for _ in range(2)]
    product = np.prod([cv2.resize(layer, (side, side)) for layer in layers[: random.integers(1, 3)]], axis=0)
    return np.asarray(255 * product, np.uint8)


def _fill_outside_sector(example: TrainingExample) -> Array:
    """Fill the black beside the sector with tissue, so that no second sector edge identifies the sample."""
    side = len(example.image)
    tissue = cv2.resize(example.image[side // 2 : side * 9 // 10, side // 5 : side * 4 // 5], (side, side))
    return np.where(cv2.erode(example.sector, np.ones((7, 7), np.uint8)) > 0, example.image, tissue)


def _restore_speckle(warped: Array, original: Array) -> Array:
    """Replace the speckle, which warping smears into streaks, with that of `original`."""
    sigma = len(original) / 100
    envelope, old_envelope = (cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma) for image in (warped, original))
    return to_grey(envelope * (original + 1.0) / (old_envelope + 1))


def _remap_image(image: Array, columns: Array, rows: Array) -> Array:
    maps = columns.astype(np.float32), rows.astype(np.float32)
    return cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
