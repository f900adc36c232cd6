"""Classify the view, and convert the quality metrics into findings."""

from collections.abc import Iterator

import numpy as np

from ..core.finding_catalogue import FindingCode
from ..core.findings import Finding, create_finding
from ..core.provenance import ViewName
from ..preprocessing.sector import subsample_frames
from ..utils.arrays import FloatArray, GreyArray
from .localization import Localization
from .model_card import ModelCard
from .quality_metrics import QualityMetrics

# docs/method.md has the values that real clips reach.
_MIN_APICAL_LOG_ODDS, _CONFIDENT_APICAL_LOG_ODDS = 2.0, 6.0
_MIN_THREE_CHAMBER_LOG_ODDS = 2.0
# A four-chamber and a two-chamber still differ by this much, which two stills of one view seldom do.
_DIFFERENT_VIEW_LOG_ODDS_GAP = 7.5
_MAX_STILL_COUNT, _UNRELATED_FRAMES_THRESHOLD = 4, 0.85
_MAX_TILT_DEGREES, _GLOBULAR_ELONGATION = 50, 1.5
_MIN_AGREEMENT_DICE, _MAX_BOUNDARY_UNCERTAINTY = 0.9, 0.32
# A slim network's boundary uncertainty is a tenth higher than its teacher's.
_MAX_SLIM_BOUNDARY_UNCERTAINTY = 0.35
_MIN_CLIP_TEMPORAL_CONSISTENCY, _MIN_FRAME_TEMPORAL_CONSISTENCY = 0.92, 0.88
_CONTRAST_AGENT_BRIGHTNESS_RATIO = 1.05
_MAX_OUTSIDE_SECTOR_FRACTION = 0.15
_MAX_COLOUR_FRACTION = 0.05


def classify_view(apical: float, two_chamber: float | None, three_chamber: float | None) -> ViewName | None:
    """The arguments are log-odds. A localizer that was not trained to separate the apical views gives None or zero."""
    if apical < _MIN_APICAL_LOG_ODDS:
        return "other"
    if three_chamber is not None and three_chamber > _MIN_THREE_CHAMBER_LOG_ODDS:
        return "a3c"
    return None if not two_chamber else "a2c" if two_chamber > 0 else "a4c"


def is_confidently_non_apical(apical: FloatArray) -> bool:
    """Decide from the log-odds of a few frames. One clearly apical frame prevents it, since it may follow a cut."""
    return bool(np.median(apical) < _MIN_APICAL_LOG_ODDS - 1 and apical.max() < _CONFIDENT_APICAL_LOG_ODDS - 1)


def has_different_views(metrics: QualityMetrics, localization: Localization) -> bool:
    """Test frames without times, which may be unrelated stills in one directory."""
    consistency, log_odds = metrics.temporal_consistency, localization.view_log_odds
    if len(consistency) > _MAX_STILL_COUNT and consistency.mean() > _UNRELATED_FRAMES_THRESHOLD:
        return False
    apical, two_chamber = log_odds["apical"], log_odds.get("two_chamber", np.zeros(1))
    if apical.min() < 0 and apical.max() >= _CONFIDENT_APICAL_LOG_ODDS:
        return True
    return bool(two_chamber.min() < 0 < two_chamber.max() and np.ptp(two_chamber) > _DIFFERENT_VIEW_LOG_ODDS_GAP)


def check_view(
    metrics: QualityMetrics, localization: Localization, card: ModelCard
) -> tuple[ViewName | None, tuple[Finding, ...]]:
    apical, uncertainty = localization.apical_log_odds, metrics.median_boundary_uncertainty
    view = classify_view(apical, *map(localization.compute_median_log_odds, ("two_chamber", "three_chamber")))
    is_slim = card.get_network("segmenter").layout == "slim"
    # A poor apical clip can raise any one flag. With two flags, the outline has been of another structure.
    quality_flags = (
        apical < _CONFIDENT_APICAL_LOG_ODDS,
        metrics.median_agreement_dice < _MIN_AGREEMENT_DICE,
        uncertainty > (_MAX_SLIM_BOUNDARY_UNCERTAINTY if is_slim else _MAX_BOUNDARY_UNCERTAINTY),
        float(metrics.temporal_consistency.mean()) < _MIN_CLIP_TEMPORAL_CONSISTENCY,
    )
    has_contrast = metrics.brightness_ratio > _CONTRAST_AGENT_BRIGHTNESS_RATIO
    # A globular ventricle has no long axis that could be tilted.
    is_globular = metrics.elongation < _GLOBULAR_ELONGATION and apical >= _CONFIDENT_APICAL_LOG_ODDS
    if view == "other" or (metrics.tilt_degrees > _MAX_TILT_DEGREES and not is_globular) or sum(quality_flags) >= 2:
        if apical < _CONFIDENT_APICAL_LOG_ODDS:
            return "other", (create_finding(FindingCode.NOT_APICAL),)
        return view, (create_finding(FindingCode.BORDER_HIDDEN_BY_CONTRAST if has_contrast else FindingCode.NO_BORDER),)
    findings = [create_finding(FindingCode.THREE_CHAMBER_VIEW)] if view == "a3c" else []
    is_uncertain = uncertainty > card.blur_to_review or metrics.mean_agreement_dice < card.agreement_to_review
    if is_uncertain or any(quality_flags):
        findings.append(create_finding(FindingCode.LOW_CONFIDENCE))
    return view, (*findings, *_check_frame_quality(metrics, has_contrast))


def _check_frame_quality(metrics: QualityMetrics, has_contrast: bool) -> Iterator[Finding]:
    frame_flags = {
        FindingCode.CONTRAST_AGENT: np.full(len(metrics.boundary_uncertainty), has_contrast),
        FindingCode.COLOUR_FLOW: metrics.colour_fraction > _MAX_COLOUR_FRACTION,
        FindingCode.OUTSIDE_SECTOR: metrics.outside_sector_fraction > _MAX_OUTSIDE_SECTOR_FRACTION,
        FindingCode.TEMPORAL_INCONSISTENCY: metrics.temporal_consistency < _MIN_FRAME_TEMPORAL_CONSISTENCY,
    }
    for code, is_flagged in frame_flags.items():
        if is_flagged.any():
            yield create_finding(code, np.flatnonzero(is_flagged).tolist())


def is_noise(frames: GreyArray, localization: Localization) -> bool:
    """In the mean over frames, anatomy remains correlated between nearby pixels, and noise does not."""
    if localization.apical_log_odds >= _CONFIDENT_APICAL_LOG_ODDS:
        return False
    sample, sector = subsample_frames(frames, 8).astype(np.float32), localization.crop.sector
    pair_mask = sector[:-4] & sector[4:]
    mean = sample.mean(axis=0)
    upper, lower = mean[:-4][pair_mask], mean[4:][pair_mask]
    if not pair_mask.any():
        return False
    return bool(np.mean((upper - upper.mean()) * (lower - lower.mean())) < 0.15 * sample[:, sector].var())
