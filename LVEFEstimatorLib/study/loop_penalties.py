"""The penalties of a study's loops, in points. docs/studies.md states the rules. Imports nothing heavy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import Enum
from typing import NamedTuple

from ..core.choices import PairRole
from ..core.study_label import HEART_RATE_REVIEW_RATIO
from .study_clip import StudyClip

# A result that needs review weighs as much as a ventricle that is 9% too short.
_FIRST_REASON_PENALTY, _FURTHER_REASON_PENALTY = 2.0, 1.0
_NO_COMPLETE_BEAT_PENALTY, _SINGLE_BEAT_PENALTY = 3.0, 0.6
_PANE_PENALTY, _NO_PIXEL_SIZE_PENALTY, _HIGH_HEART_RATE_PENALTY = 1.0, 1.5, 2.0
_FORESHORTENING_TOLERANCE, _FORESHORTENING_WEIGHT, _MAX_FORESHORTENING_PENALTY = 0.02, 30, 5.0
# The heart rates and image metrics of one examination's loops differ by this ratio by chance.
_RATIO_TOLERANCE = 1.1
_LOG_RATIO_WEIGHT, _LOG_CONTRAST_WEIGHT = 5.0, 2.5
_UNCERTAIN_VIEW_PENALTY, _CONFIDENT_VIEW_LOG_ODDS = 2.0, 3.0


class PenaltyCode(Enum):
    """A member's value is the template of the phrase that explains it."""

    COLOUR_FLOW = "shows colour flow"
    MIRRORED = "is the other way round, as a three-chamber view would be"
    NEEDS_REVIEW = "has a result that needs review"
    NO_COMPLETE_BEAT = "has no whole beat"
    FEW_COMPLETE_BEATS = "has fewer whole beats"
    PANE = "is one picture of a split screen"
    UNCERTAIN_VIEW = "may be another view"
    NO_PIXEL_SIZE = "has no pixel size"
    SHORTER_VENTRICLE = "shows the ventricle {}% shorter, as when it is foreshortened"
    ROUNDER_VENTRICLE = "shows the ventricle {}% rounder, as when it is foreshortened"
    BLUR = "is less sharp"
    NOISE = "is noisier"
    LOW_CONTRAST = "has less contrast"
    UNCERTAIN_BORDER = "has a less certain border"
    HIGH_HEART_RATE = "has a faster heart rate, {} bpm"


class Penalty(NamedTuple):
    """Two loops share a penalty only if its code and its value are both equal."""

    code: PenaltyCode
    value: int | None = None
    """The number that the explanation shows, in percent or bpm."""


@dataclass(frozen=True, eq=False)
class CandidateLoop[Row]:
    """A clip that gives an EF, as a candidate for one view."""

    clip: StudyClip[Row]
    view: PairRole
    penalties: dict[Penalty, float] = field(default_factory=dict)

    @property
    def priority(self) -> int:
        """The rank that precedes all penalties, so that a correction never deselects its own clip."""
        return 2 if self.clip.label.chosen_as else int(self.clip.is_reviewed)

    @property
    def is_usable(self) -> bool:
        return bool(self.priority) or self.total_penalty < math.inf

    @property
    def total_penalty(self) -> float:
        return sum(self.penalties.values())

    @property
    def heart_rate_bpm(self) -> float | None:
        return self.clip.heart_rate_bpm or (self.clip.summary.header_heart_rate_bpm if self.clip.summary else None)

    @property
    def complete_beat_count(self) -> int:
        return sum(beat.is_counted and beat.kind != "filling" for beat in self.clip.beats)


def add_intrinsic_penalties[Row](loop: CandidateLoop[Row]) -> None:
    """Add the penalties that do not depend on the study's other loops."""
    provenance, beat_count, reason_count = loop.clip.provenance, loop.complete_beat_count, len(loop.clip.reasons)
    two_chamber, three_chamber = provenance.two_chamber_log_odds, provenance.three_chamber_log_odds
    view_log_odds = min(
        _CONFIDENT_VIEW_LOG_ODDS if two_chamber is None else abs(two_chamber),
        _CONFIDENT_VIEW_LOG_ODDS if three_chamber is None else -three_chamber,
    )
    penalties = {
        PenaltyCode.COLOUR_FLOW: math.inf if provenance.colour_flow and not loop.priority else 0,
        PenaltyCode.NEEDS_REVIEW: reason_count and _FIRST_REASON_PENALTY + _FURTHER_REASON_PENALTY * (reason_count - 1),
        PenaltyCode.NO_COMPLETE_BEAT: _NO_COMPLETE_BEAT_PENALTY * (beat_count == 0),
        PenaltyCode.FEW_COMPLETE_BEATS: _SINGLE_BEAT_PENALTY * (3 - beat_count) / 2 if 0 < beat_count < 3 else 0,
        PenaltyCode.PANE: _PANE_PENALTY * loop.clip.is_pane,
        PenaltyCode.UNCERTAIN_VIEW: _UNCERTAIN_VIEW_PENALTY * max(0, 1 - view_log_odds / _CONFIDENT_VIEW_LOG_ODDS),
    }
    loop.penalties.update({Penalty(code): points for code, points in penalties.items() if points})


def add_orientation_penalties[Row](four_chamber_loops: Sequence[CandidateLoop[Row]]) -> None:
    """Exclude the loops of the less common orientation, as the model takes a three-chamber view for a mirrored one."""
    mirrored = [loop for loop in four_chamber_loops if "mirrored" in (loop.clip.provenance.orientation or "")]
    for loop in min(mirrored, [loop for loop in four_chamber_loops if loop not in mirrored], key=len):
        loop.penalties[Penalty(PenaltyCode.MIRRORED)] = 0 if loop.priority else math.inf


def add_relative_penalties[Row](loops: Sequence[CandidateLoop[Row]], min_heart_rate_bpm: float) -> None:
    """Add the penalties from comparing the loops of one view. Those with the status `ok` are the reference."""
    usable_clips = [loop.clip for loop in loops if loop.is_usable] or [loop.clip for loop in loops]
    reference_clips = [clip for clip in usable_clips if clip.status == "ok"] or usable_clips
    in_mm = any(clip.edv_ml for clip in reference_clips)
    max_length = max(filter(None, (_get_long_axis_length(clip, in_mm) for clip in reference_clips)), default=None)
    best_metrics = _compute_best_image_metrics(reference_clips)
    for loop in loops:
        if in_mm and not loop.clip.edv_ml:
            loop.penalties[Penalty(PenaltyCode.NO_PIXEL_SIZE)] = _NO_PIXEL_SIZE_PENALTY
        elif max_length and (length := _get_long_axis_length(loop.clip, in_mm)) and length < max_length:
            shortening = 1 - length / max_length
            code = PenaltyCode.SHORTER_VENTRICLE if in_mm else PenaltyCode.ROUNDER_VENTRICLE
            points = _FORESHORTENING_WEIGHT * max(0, shortening - _FORESHORTENING_TOLERANCE)
            loop.penalties[Penalty(code, round(100 * shortening))] = min(_MAX_FORESHORTENING_PENALTY, points)
        if best_metrics and (metrics := _get_image_metrics(loop.clip)):
            loop.penalties.update(_compute_image_penalties(metrics, best_metrics))
        if (rate_bpm := loop.heart_rate_bpm) and rate_bpm > HEART_RATE_REVIEW_RATIO * min_heart_rate_bpm:
            loop.penalties[Penalty(PenaltyCode.HIGH_HEART_RATE, round(rate_bpm))] = _HIGH_HEART_RATE_PENALTY


def compute_ratio_penalty(ratio: float, weight: float = _LOG_RATIO_WEIGHT) -> float:
    return weight * max(0, math.log(ratio / _RATIO_TOLERANCE))


def _get_long_axis_length[Row](clip: StudyClip[Row], in_mm: bool) -> float | None:
    """Return the end-diastolic length. Without a pixel size, only length over width is comparable between clips."""
    if not clip.summary or (in_mm and not clip.edv_ml):
        return None
    return clip.summary.long_axes[0] / (1 if in_mm else max(clip.summary.disc_diameters[0]))


def _get_image_metrics[Row](clip: StudyClip[Row]) -> dict[str, float]:
    # The EF's margin is proportional to the model's boundary uncertainty.
    provenance = clip.provenance
    metrics = asdict(provenance.clarity) | {"margin": provenance.ef_margin or 0} if provenance.clarity else {}
    return {name: max(value, 1e-3) for name, value in metrics.items()}


def _compute_best_image_metrics[Row](clips: Sequence[StudyClip[Row]]) -> dict[str, float]:
    """Return the best value of each metric, whichever clip has it."""
    if not (clip_metrics := list(filter(None, map(_get_image_metrics, clips)))):
        return {}
    detail = max(metrics["detail"] for metrics in clip_metrics)
    return {
        "detail": detail,
        # Blur removes the grain too, so only the sharp loops show how low it can be.
        "grain": min(metrics["grain"] for metrics in clip_metrics if _RATIO_TOLERANCE * metrics["detail"] >= detail),
        "contrast": max(metrics["contrast"] for metrics in clip_metrics),
        "margin": min(metrics["margin"] for metrics in clip_metrics),
    }


def _compute_image_penalties(metrics: Mapping[str, float], best: Mapping[str, float]) -> dict[Penalty, float]:
    contrast_ratio = best["contrast"] / metrics["contrast"]
    return {
        Penalty(PenaltyCode.BLUR): compute_ratio_penalty(best["detail"] / metrics["detail"]),
        Penalty(PenaltyCode.NOISE): compute_ratio_penalty(metrics["grain"] / best["grain"]),
        Penalty(PenaltyCode.LOW_CONTRAST): compute_ratio_penalty(contrast_ratio, _LOG_CONTRAST_WEIGHT),
        Penalty(PenaltyCode.UNCERTAIN_BORDER): compute_ratio_penalty(metrics["margin"] / best["margin"]),
    }
