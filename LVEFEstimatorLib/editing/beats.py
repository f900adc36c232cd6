"""Edits of the beats. Each function returns new overrides."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from ..core.beat import Beat
from ..measurement.beats.manual_selection import count_overlapping_steps
from ..measurement.overrides import ChosenBeat, Overrides
from ..utils.errors import InputError

type CardiacPhase = Literal["ed", "es"]
_TIMING_EXCLUSION_REASONS = ("cut short", "premature", "after a premature beat")


def add_beat(overrides: Overrides, ed_frame: int, es_frame: int) -> Overrides:
    return _upsert_chosen_beat(overrides, ChosenBeat(ed_frame, es_frame, included=True))


def set_beat_frame(
    overrides: Overrides, beats: Iterable[Beat], beat: Beat, phase: CardiacPhase, frame: int
) -> Overrides:
    old = _get_chosen_beat(overrides, beat)
    new = replace(old, ed_frame=frame, fixed=True) if phase == "ed" else replace(old, es_frame=frame, fixed=True)
    if any(other != beat and count_overlapping_steps(new, other) for other in beats):
        raise InputError(f"Frame {frame} would make this beat overlap another. Select the beat that it belongs to.")
    if not count_overlapping_steps(new, beat) and new.ed_frame != new.es_frame:
        # `frame` lies beyond the beat's other end, so the detected beat would otherwise count as well.
        overrides = set_beat_included(overrides, beat, False)
    return _upsert_chosen_beat(overrides, new)


def set_beat_included(overrides: Overrides, beat: Beat, is_included: bool) -> Overrides:
    return _upsert_chosen_beat(overrides, replace(_get_chosen_beat(overrides, beat), included=is_included))


def pin_beat_frames(overrides: Overrides, beats: Iterable[Beat]) -> Overrides:
    """Pin the beats to their frames while any frame is corrected, so that correcting one beat moves no other."""
    edited_frames = overrides.user_edited_frames
    for beat in beats:
        is_pinned = edited_frames.intersection(beat.span) or beat.kind == "systole"
        if is_pinned and not any(count_overlapping_steps(beat, choice) for choice in overrides.beats):
            overrides = _upsert_chosen_beat(overrides, _get_chosen_beat(overrides, beat))
    choices = (choice for choice in overrides.beats if edited_frames or choice.fixed or choice.included is not None)
    return replace(overrides, beats=tuple(choices))


def preserve_beat_inclusion(overrides: Overrides, before: Iterable[Beat], after: Sequence[Beat]) -> Overrides:
    """Keep a correction from moving another beat into or out of the mean through its effect on the volume curve.

    A correction does not change when its beat began and ended, so that beat is not excluded for its timing either.
    """
    for old in before:
        is_unedited = overrides.user_edited_frames.isdisjoint(old.frame_range)
        for new in (beat for beat in after if count_overlapping_steps(beat, old)):
            if (is_unedited or new.left_out in _TIMING_EXCLUSION_REASONS) and bool(old.left_out) != bool(new.left_out):
                overrides = set_beat_included(overrides, new, not old.left_out)
    return overrides


def _get_chosen_beat(overrides: Overrides, beat: Beat) -> ChosenBeat:
    overlapping = (choice for choice in overrides.beats if count_overlapping_steps(choice, beat))
    return replace(next(overlapping, ChosenBeat(0, 0, fixed=False)), ed_frame=beat.ed_frame, es_frame=beat.es_frame)


def _upsert_chosen_beat(overrides: Overrides, new: ChosenBeat) -> Overrides:
    others = [choice for choice in overrides.beats if not count_overlapping_steps(choice, new)]
    return replace(overrides, beats=tuple(sorted([*others, new], key=lambda choice: choice.ed_frame)))
