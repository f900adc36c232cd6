"""Metrics of the outlines' reliability, from the localizer's and the segmenter's outputs and from the image."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..core.mask_sequence import MaskSequence
from ..core.provenance import ImageClarity
from ..core.regions import compute_dice
from ..io.colour import sample_colour_grid
from ..utils.arrays import Array, FloatArray, GreyArray, MaskArray
from ..utils.images import resize_to_square
from .localization import Localization
from .roi import ImageCrop

METRIC_MAP_SIZE_PX = 80
_CONFIDENT_LOGIT_MARGIN = 2.0
# Relative to the ROI's side length.
_WALL_THICKNESS_FRACTION = 3 / METRIC_MAP_SIZE_PX
# The limits of the frequency bands for grain, detail and anatomy. A pixel of the ROI is about 0.8 mm.
_BAND_SIGMAS_PX = (0.8, 2, 6)
_PERSISTENT_COLOUR_FRACTION, _MIN_FLOW_FRACTION = 0.98, 0.01


@dataclass(frozen=True, eq=False)
class QualityMetrics:
    mean_agreement_dice: float
    """The mean Dice between the localizer's masks and the segmenter's."""
    median_agreement_dice: float
    """The median of the same Dice, without the localizer's outlier frames."""
    tilt_degrees: float
    """The angle between the cavity's long axis and the vertical."""
    elongation: float
    """The cavity's length over its width."""
    brightness_ratio: float
    """The cavity's mean brightness over that of the wall around it."""
    boundary_uncertainty: FloatArray
    """For each frame: the area with a small logit margin, over the cavity's area."""
    temporal_consistency: FloatArray
    """For each frame: the Dice between its mask and the one interpolated from its neighbours."""
    outside_sector_fraction: FloatArray
    """For each frame: the fraction of the wall around the cavity that is not in the sector."""
    colour_fraction: FloatArray
    """For each frame: the fraction of the cavity that is coloured."""
    colour_flow: bool
    """Whether there is any in the sector."""
    clarity: ImageClarity | None
    """Used to select among a study's loops."""

    @property
    def median_boundary_uncertainty(self) -> float:
        return float(np.median(self.boundary_uncertainty))


def compute_quality_metrics(
    frames: GreyArray,
    colour: MaskArray | None,
    localization: Localization,
    roi: ImageCrop,
    margins: FloatArray,
    masks: MaskSequence,
) -> QualityMetrics:
    sampled_cavities = margins[localization.frame_indices] > 0
    in_sector = resize_to_square(roi.crop_image(roi.sector).astype(np.float32), margins.shape[1]) > 0.5
    colour_fractions = np.zeros(len(masks))
    if colour is not None:
        coarse_masks = np.array(list(map(sample_colour_grid, masks)))
        colour_fractions = (coarse_masks & colour).sum(axis=(1, 2)) / np.maximum(1, coarse_masks.sum(axis=(1, 2)))
    images = roi.build_network_input(frames[localization.frame_indices], margins.shape[1])
    walls = np.array(list(map(_compute_wall_mask, sampled_cavities[::2])))
    tilt_degrees, elongation = np.median(list(map(_compute_tilt_and_elongation, sampled_cavities)), axis=0).tolist()
    sampled_masks = (masks[frame] for frame in localization.frame_indices)
    agreement_dice = np.array(list(map(compute_dice, localization.masks, sampled_masks)))
    outside_fractions = [_compute_overlap_fraction(~in_sector, _compute_wall_mask(margin > 0)) for margin in margins]
    detailed_images = roi.build_network_input(frames[localization.frame_indices[::2]], 2 * METRIC_MAP_SIZE_PX)
    return QualityMetrics(
        mean_agreement_dice=float(agreement_dice.mean()),
        median_agreement_dice=float(np.median(agreement_dice[~localization.is_outlier])),
        tilt_degrees=tilt_degrees,
        elongation=elongation,
        brightness_ratio=float(np.median(list(map(_compute_brightness_ratio, images, sampled_cavities)))),
        boundary_uncertainty=np.array(list(map(_compute_boundary_uncertainty, margins))),
        temporal_consistency=_compute_temporal_consistency(margins),
        outside_sector_fraction=np.array(outside_fractions),
        colour_fraction=colour_fractions,
        clarity=_measure_clarity(detailed_images, sampled_cavities[::2], walls),
        colour_flow=colour is not None and _has_colour_flow(colour, localization.crop.sector),
    )


def _compute_overlap_fraction(selection: MaskArray, region: MaskArray) -> float:
    return int(np.count_nonzero(selection & region)) / max(1, int(np.count_nonzero(region)))


def _compute_boundary_uncertainty(margin: FloatArray) -> float:
    return int(np.count_nonzero(abs(margin) < _CONFIDENT_LOGIT_MARGIN)) / max(1, int(np.count_nonzero(margin > 0)))


def _compute_tilt_and_elongation(cavity: MaskArray) -> tuple[float, float]:
    """Return the tilt in degrees, and the elongation, of the ellipse with the cavity's moments."""
    moments = cv2.moments(cavity.view(np.uint8))
    diagonal_moment, vertical_moment = 2 * moments["mu11"], moments["mu02"] - moments["mu20"]
    trace, eigenvalue_gap = moments["mu02"] + moments["mu20"], float(np.hypot(diagonal_moment, vertical_moment))
    tilt_degrees = abs(float(np.degrees(np.arctan2(diagonal_moment, vertical_moment)))) / 2
    return tilt_degrees, ((trace + eigenvalue_gap + 1) / (trace - eigenvalue_gap + 1)) ** 0.5


def _compute_wall_mask(cavity: MaskArray) -> MaskArray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(_WALL_THICKNESS_FRACTION * len(cavity)) + 1,) * 2)
    return (cv2.dilate(cavity.view(np.uint8), disc) > 0) & ~cavity


def _compute_brightness_ratio(image: Array, cavity: MaskArray) -> float:
    wall = _compute_wall_mask(cavity)
    return float(image[cavity].mean() / (image[wall].mean() + 1e-3)) if cavity.any() and wall.any() else 1.0


def _compute_temporal_consistency(margins: FloatArray) -> FloatArray:
    """The first and the last frame score 1, since cardiac motion alone may separate them from their only neighbour."""
    neighbours = zip(margins, margins[1:], margins[2:], strict=False)
    inner_dice = [compute_dice(margin > 0, before + after > 0) for before, margin, after in neighbours]
    return np.array([1, *inner_dice, 1][: len(margins)], float)


def _measure_clarity(images: FloatArray, cavities: MaskArray, walls: MaskArray) -> ImageClarity | None:
    """`images` are ROI crops; the masks may have a lower resolution. Return None if no frame has a cavity."""
    frames = zip(images, cavities, walls, strict=True)
    frame_metrics = [_measure_frame_clarity(*frame) for frame in frames if frame[1].any() and frame[2].any()]
    return ImageClarity(*np.median(frame_metrics, axis=0).round(4).tolist()) if frame_metrics else None


def _has_colour_flow(colour: MaskArray, sector: MaskArray) -> bool:
    """Detect colour that is transient and covers an area at its peak, unlike a static marker or a thin ECG trace."""
    sector_grid = sample_colour_grid(sector)
    transient = colour & sector_grid & (colour.mean(axis=0) < _PERSISTENT_COLOUR_FRACTION)
    return bool(np.percentile(transient.sum(axis=(1, 2)), 90) > _MIN_FLOW_FRACTION * sector_grid.sum())


def _measure_frame_clarity(image: FloatArray, cavity: MaskArray, wall: MaskArray) -> tuple[float, float, float]:
    size, mode = image.shape[::-1], cv2.INTER_NEAREST
    cavity, wall = (cv2.resize(mask.view(np.uint8), size, interpolation=mode) > 0 for mask in (cavity, wall))
    blurred = np.array([image, *(cv2.GaussianBlur(image, (0, 0), sigma) for sigma in _BAND_SIGMAS_PX)])
    grain, detail, anatomy = np.diff(blurred[:, cavity | wall], axis=0).std(axis=1) + 1e-6
    cavity_mean, wall_mean = image[cavity].mean(), image[wall].mean()
    contrast = abs(wall_mean - cavity_mean) / (wall_mean + cavity_mean + 1e-6)
    return float(detail / anatomy), float(contrast), float(grain / anatomy)
