"""Merging the user's chosen beats and corrected frames with the automatic beats."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.beat import Beat, BeatExclusionReason
from ...utils.arrays import FloatArray
from ..overrides import ChosenBeat, Overrides


def count_overlapping_steps(first: Beat | ChosenBeat, second: Beat | ChosenBeat) -> int:
    """Return the number of frame steps that two beats share, which is 0 if they only meet."""
    first_span, second_span = sorted((first.ed_frame, first.es_frame)), sorted((second.ed_frame, second.es_frame))
    return max(0, min(first_span[1], second_span[1]) - max(first_span[0], second_span[0]))


def apply_chosen_beats(automatic_beats: list[Beat], overrides: Overrides, volumes: FloatArray) -> list[Beat]:
    # Erasing a frame's mask drops a beat that is not `fixed`, so that the curve decides its frames again.
    choices = [
        beat
        for beat in overrides.beats
        if beat.fixed or beat.included is False or not np.isnan(volumes[[beat.ed_frame, beat.es_frame]]).any()
    ]
    beats = [beat for beat in automatic_beats if not any(_replaces_beat(choice, beat) for choice in choices)]
    chosen_beats = [_convert_to_beat(choice, automatic_beats) for choice in choices]
    # A truncated beat is left out only in favour of a complete systole, which a pinned beat may have replaced.
    if all(beat.left_out == "cut short" for beat in beats + chosen_beats):
        chosen_beats = [replace(beat, left_out=None) for beat in chosen_beats]
    beats = sorted(beats + chosen_beats, key=lambda beat: beat.span)
    edited_frames = [frame for frame in sorted(overrides.user_edited_frames) if not np.isnan(volumes[frame])]
    return [_move_to_corrected_extrema(beat, edited_frames, volumes) for beat in beats]


def _replaces_beat(choice: ChosenBeat, beat: Beat) -> bool:
    # A corrected filling represents its cycle, also once the systole before it is detected as complete.
    is_filling = choice.es_frame < choice.ed_frame and not choice.included
    is_same_trough = abs(choice.es_frame - beat.es_frame) < (beat.es_frame - beat.ed_frame) / 2
    return bool(count_overlapping_steps(beat, choice)) or (is_filling and is_same_trough)


def _convert_to_beat(choice: ChosenBeat, automatic_beats: list[Beat]) -> Beat:
    overlapping_beats = [beat for beat in automatic_beats if count_overlapping_steps(beat, choice)]
    matching_beat = max(overlapping_beats, key=lambda beat: count_overlapping_steps(beat, choice), default=None)
    left_out: BeatExclusionReason | None = matching_beat.left_out if matching_beat else None
    if choice.fixed and left_out == "cut short":
        left_out = None
    if choice.included is not None:
        left_out = None if choice.included else "excluded"
    if choice.fixed:
        return Beat(choice.ed_frame, choice.es_frame, "chosen", left_out)
    if matching_beat and matching_beat.kind == "paper":
        return Beat(choice.ed_frame, choice.es_frame, "paper", left_out)
    if choice.ed_frame < choice.es_frame:
        is_complete = matching_beat is not None and matching_beat.kind == "systole"
        return Beat(choice.ed_frame, choice.es_frame, "systole" if is_complete else "cut systole", left_out)
    is_complete = any(beat.kind in ("filling", "systole") and _replaces_beat(choice, beat) for beat in automatic_beats)
    return Beat(choice.ed_frame, choice.es_frame, "filling" if is_complete else "cut filling", left_out)


def _move_to_corrected_extrema(beat: Beat, edited_frames: list[int], volumes: FloatArray) -> Beat:
    """Move ED or ES to a nearby corrected frame whose volume is more extreme, even if it is an outlier."""
    radius = 0 if beat.kind == "chosen" else abs(beat.es_frame - beat.ed_frame) / 2

    def select_frame(select: Callable[..., int], frame: int) -> int:
        candidates = [frame, *(other for other in edited_frames if abs(other - frame) < radius)]
        return select(candidates, key=volumes.__getitem__)

    return replace(beat, ed_frame=select_frame(max, beat.ed_frame), es_frame=select_frame(min, beat.es_frame))
