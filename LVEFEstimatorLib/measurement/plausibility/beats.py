"""Checks on the measured beats."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.beat import MeasuredBeat, list_endpoint_frames
from ...core.finding_catalogue import FindingCode, Status
from ...core.findings import Finding, create_finding, format_frame_ranges, get_worst_status
from ..beats.detection import BeatSearchResult
from ..beats.rhythm import Rhythm
from ..overrides import Overrides
from ..result import Measurement

# Lang et al., J Am Soc Echocardiogr 2015;28:1-39.
_SINUS_RHYTHM_BEAT_COUNT, _IRREGULAR_RHYTHM_BEAT_COUNT = 3, 5
_MAX_EF_SPREAD_POINTS = 15
_MAX_DRIFT_FRACTION, _MAX_IRREGULAR_DRIFT_FRACTION = 0.15, 0.25
# Of the stroke volume. Of 26 real loops, the one with a premature beat reaches 0.26, and no other more than 0.1.
_MAX_REFILLING_FRACTION = 0.2
_DIASTOLIC_DIP_EF_PERCENT = 20
_MAX_PLAUSIBLE_EF_PERCENT = 85
_MAX_LATE_START_BIAS_POINTS = 2
_CODE_BY_BEAT_KIND = {
    "filling": FindingCode.FILLING_ONLY,
    "cut systole": FindingCode.INCOMPLETE_SYSTOLE,
    "cut filling": FindingCode.INCOMPLETE_FILLING,
}


def check_beat_search(measurement: Measurement, search: BeatSearchResult, overrides: Overrides) -> Iterator[Finding]:
    """Yield the findings on the curve and on each beat without an EF. If no beat counts, one withholds the EF."""
    if not measurement.beats and get_worst_status(search.findings) == "withheld":
        yield from search.findings
    elif not measurement.beats and overrides.rules == "paper":
        yield create_finding(FindingCode.NO_BEAT_BY_PAPER_RULES)
    else:
        # Frames that the user chose need no curve.
        yield from (finding for finding in search.findings if finding.severity != "withheld")
        yield from _check_unmeasurable_beats(measurement)


def _check_unmeasurable_beats(measurement: Measurement) -> Iterator[Finding]:
    severity: Status = "review" if measurement.used_beats else "withheld"
    for beat in measurement.beats:
        if beat.left_out == "across a break":
            code = FindingCode.BEAT_ACROSS_DISCONTINUITY
            yield create_finding(code, severity=severity, first_frame=beat.span[0], last_frame=beat.span[1])
        elif beat.left_out == "no ejection":
            if empty_frames := [frame for frame in beat.span if measurement.frames[frame] is None]:
                frame_list = format_frame_ranges(empty_frames)
                yield create_finding(FindingCode.BEAT_WITHOUT_OUTLINE, severity=severity, frame_list=frame_list)
            else:
                code = FindingCode.NO_EJECTION
                yield create_finding(code, severity=severity, es_frame=beat.es_frame, ed_frame=beat.ed_frame)
    exclusion_reasons = {beat.left_out for beat in measurement.beats} - {"cut short"}
    if not exclusion_reasons:
        yield create_finding(FindingCode.NO_BEAT)
    elif not measurement.used_beats and exclusion_reasons - {"no ejection", "across a break"}:
        yield create_finding(FindingCode.ALL_BEATS_EXCLUDED)


def check_counted_beats(measurement: Measurement, rhythm: Rhythm) -> Iterator[Finding]:
    """Report incomplete beats, an irregular rhythm and implausible EFs. At least one beat must count."""
    counted_beats = measurement.used_beats
    counted_kinds = {beat.kind for beat in counted_beats}
    yield from (create_finding(code) for kind, code in _CODE_BY_BEAT_KIND.items() if kind in counted_kinds)
    if frames := [frame for beat in measurement.beats if beat.left_out == "cut short" for frame in beat.frame_range]:
        yield create_finding(FindingCode.INCOMPLETE_BEAT_EXCLUDED, frame_list=format_frame_ranges(frames))

    if rhythm.pattern == "bigeminy":
        yield create_finding(FindingCode.BIGEMINY)
    elif rhythm.pattern != "regular" and len(counted_beats) < _IRREGULAR_RHYTHM_BEAT_COUNT:
        yield create_finding(FindingCode.TOO_FEW_IRREGULAR_BEATS, beat_count=len(counted_beats))
    elif rhythm.pattern != "regular":
        yield create_finding(FindingCode.IRREGULAR_RHYTHM)

    efs = [beat.ef_percent or 0 for beat in counted_beats]
    if np.ptp(efs) > _MAX_EF_SPREAD_POINTS and rhythm.pattern != "irregular":
        frames = list_endpoint_frames(counted_beats)
        yield create_finding(FindingCode.BEATS_DISAGREE, frames, min_ef_percent=min(efs), max_ef_percent=max(efs))
    if np.mean(efs) > _MAX_PLAUSIBLE_EF_PERCENT:
        yield create_finding(FindingCode.IMPLAUSIBLE_EF, limit_percent=_MAX_PLAUSIBLE_EF_PERCENT)
    if rhythm.cycle_length is None and counted_beats[0].kind == "systole" and np.mean(efs) < _DIASTOLIC_DIP_EF_PERCENT:
        yield create_finding(FindingCode.DIASTOLIC_DIP)
    step_counts = [abs(beat.es_frame - beat.ed_frame) for beat in counted_beats if beat.kind != "chosen"]
    if step_counts and np.median(step_counts) < 3:
        yield create_finding(FindingCode.TOO_FEW_FRAMES_PER_BEAT)


def check_beat_consistency(
    measurement: Measurement, search: BeatSearchResult, frame_ranges: Sequence[range], overrides: Overrides
) -> Iterator[Finding]:
    """Report beats that start late, differ in their end-diastolic volumes, or refill."""
    counted_beats = measurement.used_beats
    beats = [beat for beat in counted_beats if beat.ed_frame not in search.late_start_frames]
    if len(beats) < len(counted_beats):
        mean_ef = np.mean([beat.ef_percent or 0 for beat in counted_beats])
        is_biased = beats and np.mean([beat.ef_percent or 0 for beat in beats]) - mean_ef > _MAX_LATE_START_BIAS_POINTS
        yield create_finding(FindingCode.LATE_START, severity="review" if is_biased else "ok")

    # An end-diastole that the user drew or named is meant to differ. Otherwise the view or the outline has moved.
    systoles = [beat for beat in beats if beat.kind == "systole" and not overrides.get_frame_state(beat.ed_frame)]
    # A longer pause fills the ventricle more.
    limit = _MAX_IRREGULAR_DRIFT_FRACTION if search.rhythm.pattern == "irregular" else _MAX_DRIFT_FRACTION
    for frame_range in frame_ranges:
        frames = [beat.ed_frame for beat in systoles if beat.ed_frame in frame_range]
        if frames and (drift := np.ptp(measurement.volumes[frames]) / measurement.volumes[frames].max()) > limit:
            yield create_finding(FindingCode.EDV_DRIFT, frames, drift_percent=float(100 * drift))

    # Two systoles are taken for one if a premature beat leaves hardly any time to fill.
    def has_refilling(beat: MeasuredBeat) -> bool:
        volumes = measurement.filtered_volumes[beat.frame_range]
        return bool((volumes - np.fmin.accumulate(volumes)).max() > _MAX_REFILLING_FRACTION * np.ptp(volumes))

    unedited_systoles = (beat for beat in systoles if not any(map(overrides.get_frame_state, beat.frame_range)))
    if frames := list_endpoint_frames(beat for beat in unedited_systoles if has_refilling(beat)):
        yield create_finding(FindingCode.SYSTOLIC_REFILLING, frames)


def check_sinus_beat_count(beat_count: int, rhythm: Rhythm) -> Iterator[Finding]:
    # This is only a note, because most scanners store one or two beats.
    if rhythm.pattern == "regular" and beat_count < _SINUS_RHYTHM_BEAT_COUNT:
        yield create_finding(FindingCode.FEW_BEATS, beats="one beat" if beat_count == 1 else "two beats")
