"""The mean cycle over the beats, and its peak ejection and filling rates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ...core.beat import MeasuredBeat
from ...core.finding_catalogue import FindingCode
from ...core.findings import Finding, create_finding
from ...utils.arrays import FloatArray
from .curve import VolumeCurve, estimate_jitter_sd
from .detection import BeatSearchResult
from .half_beats import find_halfway_frame
from .rhythm import Rhythm

CYCLE_STEP_COUNT = 100
# As fractions of a cycle: how much of its start and of its end the clip may lack, and how far its length may be off.
_MAX_MISSING_START_FRACTION, _MAX_MISSING_END_FRACTION, _MAX_LENGTH_DEVIATION = 0.04, 0.14, 0.25
# Ejection and early filling take the same time in a longer cycle. Only the rest of the cycle is rescaled.
_UNSCALED_CYCLE_FRACTION = 0.75
# A slope is taken over this time, or over this fraction of a cycle if that is shorter.
_SLOPE_INTERVAL_S, _SLOPE_CYCLE_FRACTION = 0.06, 0.07
# With fewer frames, a simulated filling reads about 10% too slow, or worse.
_MIN_FRAME_RATE_HZ, _MIN_FRAMES_PER_CYCLE = 19.5, 14.5
_MAX_FRAME_GAP_S = 0.08
# The error that the outline's jitter puts into a slope, as a fraction of the slower of the two rates.
_MAX_RELATIVE_SLOPE_ERROR = 0.12


@dataclass(frozen=True, eq=False)
class MeanCycle:
    """The volumes from one end-diastole to the next, in `CYCLE_STEP_COUNT` equal steps."""

    edv_fractions: FloatArray
    """A row for each beat: its volumes, as fractions of the beats' mean end-diastolic volume."""
    edv_ml: float | None
    """The mean end-diastolic volume of these beats."""
    duration_s: float | None
    peak_ejection_rate_edv_s: float | None = None
    peak_filling_rate_edv_s: float | None = None

    def to_ml(self, edv_fraction: float | None) -> float | None:
        return None if edv_fraction is None or self.edv_ml is None else edv_fraction * self.edv_ml


class _Cycle(NamedTuple):
    start: float
    length: float
    """Both are in the unit of the time axis."""
    time_axis: FloatArray
    edv_fractions: FloatArray
    ed_volume: float


def compute_mean_cycle(
    beats: Sequence[MeasuredBeat], search: BeatSearchResult, time_axis: FloatArray, is_timed: bool, calibrated: bool
) -> tuple[MeanCycle | None, list[Finding]]:
    """Average the complete cycles. If `time_axis` is in seconds (`is_timed`), add the peak rates or else a note."""
    if search.rhythm.pattern in ("irregular", "bigeminy"):
        return None, _explain_no_rates("the rhythm is irregular") * is_timed
    beats = [beat for beat in beats if beat.ed_frame not in search.late_start_frames]
    cycles: list[_Cycle] = []
    for frames, curve in search.curves.items():
        range_beats = [beat for beat in beats if beat.ed_frame in frames]
        cycles += _find_complete_cycles(range_beats, frames, curve, search.rhythm, time_axis)
    if not cycles:
        return None, _explain_no_rates("no beat in the mean is outlined from one end-diastole to the next") * is_timed
    duration = float(np.mean([cycle.length for cycle in cycles]))
    unscaled_length = _UNSCALED_CYCLE_FRACTION * min(cycle.length for cycle in cycles)
    times, edv_fractions = np.linspace(0, duration, CYCLE_STEP_COUNT + 1), []
    for cycle in cycles:
        cycle_times = np.interp(times, (0, unscaled_length, duration), (0, unscaled_length, cycle.length))
        edv_fractions.append(np.interp(cycle.start + cycle_times, cycle.time_axis, cycle.edv_fractions))
    edv_ml = float(np.mean([cycle.ed_volume for cycle in cycles])) if calibrated else None
    mean_cycle = MeanCycle(np.array(edv_fractions), edv_ml, duration if is_timed else None)
    return _add_peak_rates(mean_cycle, times, cycles) if is_timed else (mean_cycle, [])


def _explain_no_rates(cause: str) -> list[Finding]:
    return [create_finding(FindingCode.NO_PEAK_RATES, cause=cause)]


def _find_complete_cycles(
    beats: Sequence[MeasuredBeat], frames: range, curve: VolumeCurve, rhythm: Rhythm, time_axis: FloatArray
) -> Iterator[_Cycle]:
    """Yield the counted beats' cycles, aligned at half ejection, which is far more precise than end-diastole."""
    cycle_length, time_axis, volumes = rhythm.cycle_length, time_axis[frames], curve.cleaned_volumes
    halfway_times, delays = {}, []
    for beat in beats:
        ed_index, es_index = beat.ed_frame - frames.start, beat.es_frame - frames.start
        if beat.is_counted and ed_index < es_index < len(frames) and volumes[es_index] < volumes[ed_index]:
            halfway_index = find_halfway_frame(volumes, ed_index, es_index)
            halfway_times[beat] = float(np.interp(halfway_index, np.arange(len(time_axis)), time_axis))
            delays.append(halfway_times[beat] - time_axis[ed_index])
    if not (cycle_length and delays):
        return
    delay = float(np.median(delays))
    cycles = []
    for beat, following in zip_longest(beats, beats[1:]):
        if beat not in halfway_times or (following and following.left_out == "premature"):
            continue
        start, length = halfway_times[beat] - delay, halfway_times.get(following, np.inf) - halfway_times[beat]
        length = length if abs(length / cycle_length - 1) < _MAX_LENGTH_DEVIATION else cycle_length
        missing_start, missing_end = time_axis[0] - start, start + length - time_axis[-1]
        if missing_start > _MAX_MISSING_START_FRACTION * length or missing_end > _MAX_MISSING_END_FRACTION * length:
            continue
        first, last = np.searchsorted(time_axis, (start, start + length))
        cycle_slice = slice(max(0, first - 1), last + 1)
        if not np.isnan(curve.raw[cycle_slice]).any():
            cycles.append((start, length, cycle_slice, curve.raw[beat.ed_frame - frames.start]))
    # Another frame range may have another scale.
    ed_volume = fmean(volume for *_, volume in cycles) if cycles else np.nan
    for start, length, cycle_slice, _ in cycles:
        yield _Cycle(start, length, time_axis[cycle_slice], volumes[cycle_slice] / ed_volume, ed_volume)


def _add_peak_rates(
    mean_cycle: MeanCycle, times_s: FloatArray, cycles: Sequence[_Cycle]
) -> tuple[MeanCycle, list[Finding]]:
    steps_s, duration = np.concatenate([np.diff(cycle.time_axis) for cycle in cycles]), times_s[-1]
    if min(1 / _MIN_FRAME_RATE_HZ, duration / _MIN_FRAMES_PER_CYCLE) < steps_s.mean():
        return mean_cycle, _explain_no_rates("they need 20 frames a second and 15 frames a beat")
    if steps_s.max() > _MAX_FRAME_GAP_S:
        return mean_cycle, _explain_no_rates("the clip skips frames")
    edv_fractions = mean_cycle.edv_fractions.mean(axis=0)
    interval_s = min(_SLOPE_INTERVAL_S, _SLOPE_CYCLE_FRACTION * duration)
    after, before = (np.interp(times_s + sign * interval_s / 2, times_s, edv_fractions) for sign in (1, -1))
    slopes = (after - before) / interval_s
    trough = int(edv_fractions.argmin())
    ejection, filling = float(-slopes[: trough + 1].min()), float(slopes[trough:].max())
    jitter_sd = np.mean([estimate_jitter_sd(cycle.edv_fractions) for cycle in cycles])
    error = jitter_sd * (2 / len(cycles)) ** 0.5 / max(interval_s, steps_s.mean())
    if error >= _MAX_RELATIVE_SLOPE_ERROR * min(ejection, filling):
        return mean_cycle, _explain_no_rates("the outline is too unsteady for so few beats")
    return replace(mean_cycle, peak_ejection_rate_edv_s=ejection, peak_filling_rate_edv_s=filling), []
