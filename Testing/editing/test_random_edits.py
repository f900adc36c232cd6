"""No sequence of edits raises anything but InputError, and a result without an EF always has a reason."""

from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Draft, InputError, Overrides
from LVEFEstimatorLib.core.discontinuities import Discontinuity
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.measurement.overrides import ChosenBeat
from support.exams import get_reason_codes, remeasure_analysis, synthesize_frames
from support.phantoms import (
    PIXEL_SIZE_MM,
    make_phantom_analysis,
    make_ventricle_mask,
    measure_volume_curve,
    simulate_volume_curve,
)


@pytest.fixture(scope="module")
def analysis():
    return make_phantom_analysis()


@pytest.fixture(scope="module")
def frames(analysis):
    return synthesize_frames(analysis.masks)


def make_draft(analysis, masks, **acquisition):
    return Draft.of(remeasure_analysis(analysis, masks, acquisition=Acquisition(PIXEL_SIZE_MM, **acquisition)))


def draw_line_mask(shape, start, end):
    return cv2.line(np.zeros(shape, np.uint8), start, end, 1) > 0


def apply_random_edit(draft, get_frame, rng):
    frame, other_frame = rng.integers(len(draft.cavity), size=2).tolist()
    edge_frame, handle = int(rng.choice([0, 1, len(draft.cavity) - 1])), int(rng.integers(14))
    corrected_frame = min(draft.overrides.corrected_frames, default=frame)
    mask, point = make_ventricle_mask(rng.uniform(20, 170)), tuple(rng.uniform(-20, 170, 2).tolist())
    overrides = replace(draft.overrides, method="simpson", rules=str(rng.choice(["ours", "paper"])))
    edits = [
        lambda: draft.with_mask(frame, mask),
        lambda: draft.with_mask(edge_frame, mask),
        lambda: draft.with_mask(frame, np.zeros_like(mask), get_frame),
        lambda: draft.with_mask(frame, rng.random(mask.shape) > 0.5),
        lambda: draft.with_mask(frame, draw_line_mask(mask.shape, *rng.integers(150, size=(2, 2)).tolist())),
        lambda: draft.with_carried_masks({edge_frame: mask}, get_frame),
        lambda: draft.dragged(frame, handle, point, get_frame),
        lambda: draft.with_landmark_slid(frame, handle // 5 * 6, point),
        lambda: draft.carried(corrected_frame, get_frame),
        lambda: draft.reverted(corrected_frame, get_frame),
        lambda: draft.with_beat(frame, other_frame),
        lambda: draft.with_overrides(overrides),
        draft.with_automatic_beats,
    ]
    if beats := draft.measurement.beats:
        beat = beats[rng.integers(len(beats))]
        edits += [
            lambda: draft.with_mask(beat.span[handle % 2], mask),
            lambda: draft.with_beat_frame(beat, ("ed", "es")[handle % 2], frame),
            lambda: draft.with_beat_toggled(beat),
            lambda: draft.with_only_beat(beat),
            lambda: draft.applied_to_all_beats(beat, get_frame),
        ]
    with suppress(InputError):
        return edits[rng.integers(len(edits))]()
    return draft


@pytest.mark.parametrize("seed", range(30))
def test_after_random_edits_the_ef_is_withheld_exactly_if_no_beat_counts(analysis, frames, seed):
    rng = np.random.default_rng(seed)
    # Most clips are shorter than two beats, so that one edit can change which beats are complete.
    start, frame_count = int(rng.integers(20)), int(rng.integers(2, 45))
    frame_slice = np.s_[start : start + frame_count]
    discontinuities = [Discontinuity(frame_count // 2, "zoom")] * (seed % 5 == 0)
    draft = make_draft(analysis, analysis.masks[frame_slice], breaks=tuple(discontinuities))
    for _ in range(10):
        draft = apply_random_edit(draft, frames[frame_slice].__getitem__, rng)
        result = draft.analysis().measurement
        assert (result.status == "withheld") == (not result.used_beats)
        assert (result.ef_percent is None) == (not result.used_beats)


def test_a_pinned_filling_counts_if_it_replaces_the_only_complete_systole():
    volumes = simulate_volume_curve([1.0] * 3, 20)[0][:31]
    assert [beat.left_out for beat in measure_volume_curve(volumes).beats] == [None, "cut short"]
    result = measure_volume_curve(volumes, overrides=Overrides(beats=(ChosenBeat(27, 13, fixed=False),)))
    assert [(beat.ed_frame, beat.es_frame) for beat in result.used_beats] == [(27, 13)]
    assert FindingCode.FILLING_ONLY in get_reason_codes(result)


def test_a_correction_does_not_exclude_the_only_counted_beat_for_its_timing(analysis):
    volumes, _ = simulate_volume_curve([1.0] * 3, 20, start=0.7)
    draft = make_draft(analysis, np.array(list(map(make_ventricle_mask, volumes[:37]))))
    first, last = draft.measurement.used_beats
    draft = draft.with_beat_toggled(first)
    # The volume now falls until the last frame, so the systole seems to be truncated.
    masks = {frame: make_ventricle_mask(50 - 6 * (frame - last.es_frame)) for frame in range(last.es_frame + 1, 37)}
    assert [beat.ed_frame for beat in draft.with_masks(masks).measurement.used_beats] == [last.ed_frame]


@pytest.mark.parametrize("rules", ["ours", "paper"])
@pytest.mark.parametrize("step", [(1, 1), (-1, 1), (1, 0.5)])
def test_a_thin_straight_stroke_is_measured_along_its_length(analysis, rules, step):
    draft = Draft.of(analysis).with_overrides(Overrides(rules=rules))
    for length in range(40, 70, 3):
        offset = np.round(length * np.array(step)).astype(int)
        mask = draw_line_mask(draft.cavity.frame_shape, (75, 10), (offset + np.array([75, 10])).tolist())
        geometry = draft.with_mask(0, mask).measurement.frames[0]
        assert geometry.long_axis == pytest.approx(PIXEL_SIZE_MM[0] * np.hypot(*offset), rel=0.1)


def test_a_mask_of_floats_is_the_same_correction_as_a_boolean_one(analysis):
    draft, mask = Draft.of(analysis), make_ventricle_mask(77)
    assert draft.with_mask(0, mask.astype(float)).cavity == draft.with_mask(0, mask).cavity


@pytest.mark.parametrize(("handle", "point"), [(14, (40, 40)), (3, (np.nan, 40))])
def test_an_invalid_drag_is_rejected(analysis, frames, handle, point):
    with pytest.raises(InputError, match="handle must be from 0 to 13"):
        Draft.of(analysis).dragged(0, handle, point, frames.__getitem__)
