"""Segment every frame of a clip that shows one view without discontinuities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core.choices import Orientation
from ..core.clip import Acquisition, Clip
from ..core.finding_catalogue import FindingCode
from ..core.findings import create_finding
from ..core.mask_sequence import MaskSequence, Segmentation
from ..core.packed_mask import PackedMask
from ..core.provenance import Provenance
from ..core.structures import LV_CAVITY, Structure
from ..preprocessing.orientation import reorient_images
from ..utils.archives import is_directory
from ..utils.arrays import FloatArray, GreyArray, MaskArray
from ..utils.progress import ProgressCallback, ignore_progress
from .localization import localize_ventricle
from .model import Model
from .network import LogitMargins, Network, average_logit_margins
from .quality_metrics import METRIC_MAP_SIZE_PX, QualityMetrics, compute_quality_metrics
from .rasterization import rasterize_structures
from .roi import ImageCrop, build_roi_crop
from .shadow import find_shadowed_frames
from .temporal_smoothing import compute_smoothing_radius_frames
from .tracking import track_masks
from .view_classification import check_view, has_different_views, is_noise

EMPTY_MASK = PackedMask.from_mask(np.zeros((1, 1), bool))
_MIN_MIRROR_AVERAGING_RADIUS_FRAMES = 3.5


@dataclass(frozen=True, eq=False)
class ClipSegmentation:
    segmentation: Segmentation
    """On the clip's pixel grid. The cavity is at most one filled region per frame."""
    acquisition: Acquisition
    provenance: Provenance
    sector: MaskArray | None = None
    quality_metrics: QualityMetrics | None = None

    @property
    def cavity(self) -> MaskSequence:
        return self.segmentation[LV_CAVITY]

    def transform_masks(self, transform: Callable[[MaskArray], MaskArray]) -> "ClipSegmentation":
        """Move the sector and every mask to another pixel grid, one frame at a time."""
        row_count, column_count = transform(self.cavity[0]).shape
        segmentation = {
            structure: MaskSequence((row_count, column_count), tuple(map(PackedMask.from_mask, map(transform, masks))))
            for structure, masks in self.segmentation.items()
        }
        return replace(self, segmentation=segmentation, sector=None if self.sector is None else transform(self.sector))


def segment_frame_range(
    clip: Clip,
    model: Model,
    orientation: Orientation | None = None,
    progress: ProgressCallback = ignore_progress,
    restarts: Mapping[int, MaskArray] | None = None,
    structures: Sequence[Structure] = (LV_CAVITY,),
) -> ClipSegmentation:
    """`orientation` is detected unless it is given. `structures` starts with the cavity."""
    (frame_count, row_count, column_count), pixel_size = clip.frames.shape, clip.acquisition.pixel_shape
    card, network_structures = model.card, model.group_by_network(structures)

    def create_empty_result(code: FindingCode) -> ClipSegmentation:
        masks = MaskSequence((row_count, column_count), (EMPTY_MASK,) * frame_count)
        provenance = Provenance(card.name, card.sha256, findings=(create_finding(code),), view="other")
        return ClipSegmentation(dict.fromkeys(structures, masks), clip.acquisition, provenance)

    def report_progress(done_count: int) -> None:
        progress("Outlining", done_count, frame_count)

    def reorient(images: MaskArray) -> MaskArray:
        return reorient_images(images, clip_orientation)

    localization = localize_ventricle(clip.frames, pixel_size, model.localizer, orientation)
    if localization is None:
        return create_empty_result(FindingCode.BLANK_CLIP)
    clip_orientation, sector_crop = localization.orientation, localization.crop
    frames = reorient_images(clip.frames, clip_orientation)
    if is_noise(frames, localization):
        return create_empty_result(FindingCode.NOISE)
    if not localization.cavity_mask.any():
        return create_empty_result(FindingCode.NOT_APICAL)

    # One ROI serves the whole clip, since a crop that followed the ventricle would add jitter.
    roi = build_roi_crop(frames, sector_crop.sector, localization.cavity_mask, pixel_size)
    predictions: dict[Structure, tuple[FloatArray, ImageCrop]] = {}
    radius_frames = None
    for network, outputs in network_structures.items():
        crop = roi if network.card.input_region == "roi" else sector_crop
        if network.card.tracking:
            upright_restarts = {frame: reorient(mask) for frame, mask in (restarts or {}).items()}
            margins = track_masks(network, frames, crop, outputs, upright_restarts, report_progress)
            radius_frames = compute_smoothing_radius_frames(margins[LV_CAVITY])
        else:
            margins, radius_frames = _predict_margins(network, frames, crop, outputs, radius_frames, report_progress)
        predictions |= {structure: (margins[structure], crop) for structure in outputs}
    masks = rasterize_structures(predictions, radius_frames or 0)

    # The thresholds of the quality metrics were set on the ROI.
    cavity_margins, crop = predictions[LV_CAVITY]
    roi_margins = cavity_margins if crop is roi else crop.resample_to_crop(cavity_margins, roi, METRIC_MAP_SIZE_PX)
    colour = None if clip.colour is None else reorient(clip.colour)
    metrics = compute_quality_metrics(frames, colour, localization, roi, roi_margins, masks[LV_CAVITY])
    view, findings = check_view(metrics, localization, card)
    if view == "a4c" and orientation is None and "mirrored" in clip_orientation:
        findings += (create_finding(FindingCode.MIRRORED_OR_THREE_CHAMBER),)
    if (clip.acquisition.frame_times_s is None or frame_count == 2) and has_different_views(metrics, localization):
        # The frames of one file were combined on purpose, whereas stills may share a directory by chance.
        path = clip.acquisition.source.path
        if path and is_directory(Path(path)):
            findings = (create_finding(FindingCode.DIFFERENT_VIEWS),)
        else:
            findings += (create_finding(FindingCode.VIEWS_MAY_DIFFER),)
    provenance = Provenance(
        card.name,
        card.sha256,
        orientation=clip_orientation,
        findings=findings,
        view=view,
        ef_margin=card.ef_margin_per_blur * metrics.median_boundary_uncertainty,
        two_chamber_log_odds=localization.compute_median_log_odds("two_chamber"),
        three_chamber_log_odds=localization.compute_median_log_odds("three_chamber"),
        shadowed_frames=find_shadowed_frames(frames, masks[LV_CAVITY]),
        clarity=metrics.clarity,
        colour_flow=metrics.colour_flow,
    )
    segmentation = {structure: masks[structure] for structure in structures}
    result = ClipSegmentation(segmentation, clip.acquisition, provenance, sector_crop.sector, metrics)
    return result if clip_orientation == "upright" else result.transform_masks(reorient)


def _predict_margins(
    network: Network,
    frames: GreyArray,
    crop: ImageCrop,
    structures: Sequence[Structure],
    radius_frames: float | None,
    report_progress: Callable[[int], None],
) -> tuple[LogitMargins, float]:
    """Return the margins and the smoothing radius, which is computed from the cavity if `radius_frames` is None.

    The mean over a frame and its mirror image is more accurate than either. Mirroring every other frame lets temporal
    smoothing take that mean at no cost. If the radius is too small for that, each frame is predicted both ways.
    """
    margins = network.predict_frames(frames, crop, np.s_[1::2], structures, report_progress).logit_margins
    if radius_frames is None:
        radius_frames = compute_smoothing_radius_frames(margins[LV_CAVITY])
    if radius_frames < _MIN_MIRROR_AVERAGING_RADIUS_FRAMES:
        opposite = network.predict_frames(frames, crop, np.s_[::2], structures, report_progress).logit_margins
        margins = average_logit_margins(margins, opposite)
    return margins, radius_frames
