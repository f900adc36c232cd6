"""Splitting the volume curve into its systoles and fillings."""

from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import numpy as np

from ...utils.arrays import FloatArray
from .curve import VolumeCurve
from .extrema import find_end_diastole, find_end_systole

# As fractions of the curve's amplitude.
_MIN_HALF_BEAT_FRACTION = 0.22  # A premature beat moves more than this; the dip of a diastasis moves less.
_MAJOR_REVERSAL_FRACTION = 0.2
_MINOR_REVERSAL_FRACTION = 0.04
_FULL_HALF_BEAT_FRACTION = 0.6
# As a fraction of the half beat's amplitude.
_SHOULDER_FRACTION = 0.15
# As fractions of a stroke volume: the deepest dip between early and atrial filling, and its lowest level.
_MAX_DIP_DEPTH_FRACTION, _MIN_DIP_LEVEL_FRACTION = 0.36, 0.55
# The width of a peak, over the median width of a trough.
_MAX_SPIKE_WIDTH_RATIO = 0.35


@dataclass(frozen=True)
class HalfBeat:
    """The interval from one extremum of the volume to the next."""

    start_frame: int
    end_frame: int
    is_systole: bool
    amplitude: float
    halfway_frame: float
    """The fractional frame at which half of the change is reached. Noise moves it far less than an extremum."""
    is_start_observed: bool
    """False where the clip's edge may have truncated the half beat."""
    is_end_observed: bool
    starts_late: bool = False
    """True for a first systole that counts as complete, although the scanner's trigger cut off its start."""
    r_wave_frame: float | None = None
    """The fractional frame of a systole's R wave."""

    @property
    def is_complete(self) -> bool:
        return self.is_start_observed and self.is_end_observed

    @property
    def is_complete_systole(self) -> bool:
        return self.is_systole and self.is_complete

    def with_frame_offset(self, offset: int) -> "HalfBeat":
        start, end, halfway = self.start_frame + offset, self.end_frame + offset, self.halfway_frame + offset
        r_wave = None if self.r_wave_frame is None else self.r_wave_frame + offset
        return replace(self, start_frame=start, end_frame=end, halfway_frame=halfway, r_wave_frame=r_wave)


def find_half_beats(curve: VolumeCurve) -> list[HalfBeat]:
    volumes = curve.filtered
    turning_frames = _find_turning_points(volumes, max(_MIN_HALF_BEAT_FRACTION * curve.amplitude, 4 * curve.noise_sd))
    turning_frames = _remove_spikes(_remove_diastolic_dips(turning_frames, volumes), volumes)
    if len(turning_frames) < 2:
        return []
    halfway_frames = [find_halfway_frame(volumes, start, end) for start, end in pairwise(turning_frames)]
    # Each extremum lies between the halfway points on its two sides.
    limits = [0, *(int(halfway_frame) + 1 for halfway_frame in halfway_frames), len(volumes)]
    extremum_frames = []
    for index, frames in enumerate(starmap(range, pairwise(limits))):
        is_last = index == len(turning_frames) - 1
        adjacent_volume = float(volumes[turning_frames[index - 1 if is_last else index + 1]])
        if volumes[turning_frames[index]] > adjacent_volume:
            extremum_frames.append(find_end_diastole(curve, frames, None if is_last else adjacent_volume))
        else:
            extremum_frames.append(find_end_systole(curve, frames, has_next_filling=index > 0 and not is_last))
    half_beats, is_falling = [], np.diff(curve.raw) < 0
    for index, halfway in enumerate(halfway_frames):
        start, end = turning_frames[index : index + 2]
        is_start_observed = index > 0 or _is_turning_point_observed(curve, volumes[end::-1], end - start)
        is_end_observed = end != turning_frames[-1] or _is_turning_point_observed(curve, volumes[start:], end - start)
        (first, last), change = extremum_frames[index : index + 2], float(volumes[end] - volumes[start])
        half_beat = HalfBeat(first, last, change < 0, abs(change), halfway, is_start_observed, is_end_observed)
        # The filter mirrors the curve at the clip's edge, so one outlier there can be taken for part of a systole.
        is_artefact = half_beat.is_systole and not half_beat.is_complete and is_falling[first:last].sum() <= 1
        if not is_artefact or len(halfway_frames) < 3:
            half_beats.append(half_beat)
    return half_beats


def _find_turning_points(volumes: FloatArray, threshold: float) -> list[int]:
    """Return the frames of the alternating maxima and minima that differ by more than `threshold`."""
    turning_frames: list[int] = []
    max_frame = min_frame = 0
    is_rising: bool | None = None
    values = volumes.tolist()
    for frame, volume in enumerate(values):
        if volume >= values[max_frame]:
            max_frame = frame
        if volume <= values[min_frame]:
            min_frame = frame
        if is_rising is not False and values[max_frame] - volume > threshold:
            turning_frames.append(max_frame)
            is_rising, min_frame = False, frame
        elif is_rising is not True and volume - values[min_frame] > threshold:
            turning_frames.append(min_frame)
            is_rising, max_frame = True, frame
    return turning_frames if is_rising is None else [*turning_frames, max_frame if is_rising else min_frame]


def _remove_diastolic_dips(turning_frames: list[int], volumes: FloatArray) -> list[int]:
    """Remove the shallow minima of diastasis, where the outline shrinks as the leaflets drift back."""
    systoles = [(start, end) for start, end in pairwise(turning_frames) if volumes[end] < volumes[start]]
    removed_frames = set()
    # Each is compared with the next, and the last with the previous one.
    for (peak, dip), (ed_frame, es_frame) in zip(systoles, systoles[1:] + systoles[-2:-1], strict=False):
        stroke_volume = volumes[ed_frame] - volumes[es_frame]
        is_shallow = volumes[peak] - volumes[dip] < _MAX_DIP_DEPTH_FRACTION * stroke_volume
        if is_shallow and volumes[dip] - volumes[es_frame] > _MIN_DIP_LEVEL_FRACTION * stroke_volume:
            removed_frames |= {dip} if dip == turning_frames[-1] else {peak, dip}
    return [frame for frame in turning_frames if frame not in removed_frames]


def _remove_spikes(turning_frames: list[int], volumes: FloatArray) -> list[int]:
    """Remove peaks that are far narrower than the troughs: no heart fills and ejects so quickly."""
    widths = np.diff([find_halfway_frame(volumes, start, end) for start, end in pairwise(turning_frames)])
    is_peak = np.diff(volumes[turning_frames])[:-1] > 0
    if np.count_nonzero(~is_peak) < 2:
        return turning_frames
    removed_frames = set()
    for index in np.flatnonzero(is_peak & (widths < _MAX_SPIKE_WIDTH_RATIO * np.median(widths[~is_peak]))).tolist():
        before, peak, after = turning_frames[index : index + 3]
        troughs = [trough for trough in (before, after) if trough not in removed_frames]
        removed_frames |= {peak, max(troughs, key=lambda trough: volumes[trough])}
    return [frame for frame in turning_frames if frame not in removed_frames]


def find_halfway_frame(volumes: FloatArray, start: int, end: int) -> float:
    progress = (volumes[start : end + 1] - volumes[start]) / (volumes[end] - volumes[start])
    before = int(np.flatnonzero(progress < 0.5)[-1])
    return float(start + before + (0.5 - progress[before]) / (progress[before + 1] - progress[before]))


def _is_turning_point_observed(curve: VolumeCurve, outward_volumes: FloatArray, length: int) -> bool:
    """Return whether a first or last half beat ends within the clip.

    `outward_volumes` runs along the half beat, for `length` steps, and on to the clip's edge.
    """
    amplitude = abs(outward_volumes[length] - outward_volumes[0])
    distances = abs(outward_volumes - outward_volumes[length]) / amplitude
    reversal = amplitude * distances[length:].max()
    if reversal > max(_MAJOR_REVERSAL_FRACTION * curve.amplitude, 4 * curve.noise_sd):
        return True
    min_reversal = max(_MINOR_REVERSAL_FRACTION * curve.amplitude, 2 * curve.noise_sd)
    has_minor_reversal = len(outward_volumes) - length > 2 and reversal > min_reversal
    # A half beat that ends at the very edge has a shoulder of about half its steep part. A plateau is longer.
    is_steep = (distances[:length] > _SHOULDER_FRACTION) & (distances[:length] < 1 - _SHOULDER_FRACTION)
    has_plateau = np.count_nonzero(distances <= _SHOULDER_FRACTION) > max(3, int(is_steep.sum()))
    # A pause within a half beat can mimic either criterion, so one alone suffices only at full amplitude.
    if amplitude >= _FULL_HALF_BEAT_FRACTION * curve.amplitude:
        return bool(has_minor_reversal or has_plateau)
    return bool(has_minor_reversal and has_plateau)
