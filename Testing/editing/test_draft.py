import json
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from LVEFEstimatorLib import Draft, InputError, Model, Overrides, analyze, measure
from LVEFEstimatorLib.core.regions import compute_dice
from LVEFEstimatorLib.datasets.traced_clips import CAVITY_LABEL
from LVEFEstimatorLib.editing import draft as draft_module
from LVEFEstimatorLib.measurement.geometry.frame import Landmarks
from support.exams import remeasure_analysis
from support.phantoms import make_phantom_analysis, make_ventricle_mask


@pytest.fixture(scope="module")
def analysis():
    return make_phantom_analysis()


@pytest.fixture
def draft(analysis):
    return Draft.of(analysis)


@pytest.fixture(scope="module")
def get_frame(analysis):
    return lambda frame: cv2.GaussianBlur(np.where(analysis.masks[frame], 30, 180).astype(np.uint8), (0, 0), 2)


def list_beat_frames(draft):
    return [(beat.ed_frame, beat.es_frame) for beat in draft.measurement.beats]


@pytest.mark.parametrize(("phase", "volume_ml"), [("ed", 90), ("ed", 170), ("es", 25), ("es", 75)])
def test_a_corrected_extremum_counts_as_drawn_and_keeps_its_phase(draft, phase, volume_ml):
    beat = draft.measurement.beats[1]
    new = draft.with_mask(getattr(beat, f"{phase}_frame"), make_ventricle_mask(volume_ml))
    assert list_beat_frames(new) == list_beat_frames(draft)
    assert getattr(new.measurement.beats[1], f"{phase}v_ml") == pytest.approx(volume_ml, rel=0.025)
    assert new.measurement.beats[0] == draft.measurement.beats[0]
    assert (new.automatic_ef_percent, draft.automatic_ef_percent) == (draft.measurement.ef_percent, None)


def test_a_neighbour_that_is_drawn_beyond_the_extremum_becomes_it(draft):
    frame = draft.measurement.beats[0].es_frame + 1
    beat = draft.with_mask(frame, make_ventricle_mask(25)).measurement.beats[0]
    assert (beat.es_frame, beat.esv_ml) == (frame, pytest.approx(25, rel=0.03))


def test_only_the_changed_frame_is_measured_again(draft, monkeypatch):
    monkeypatch.setattr(draft_module, "measure_frame", measure_frame := Mock(wraps=draft_module.measure_frame))
    new = draft.with_mask(7, make_ventricle_mask(77))
    assert new.measurement.volumes[7] != draft.measurement.volumes[7]
    assert new.automatic_ef_percent == draft.measurement.ef_percent
    assert measure_frame.call_count == 1


def test_an_erased_extremum_is_replaced_and_reported(draft):
    frame = draft.measurement.beats[0].es_frame
    result = draft.with_mask(frame, np.zeros(draft.cavity.frame_shape, bool)).measurement
    assert result.ef_percent == pytest.approx(draft.measurement.ef_percent, abs=1.5)
    assert f"Not every frame has an outline. See frame {frame}." in result.reasons + result.notes


def test_a_stray_region_and_a_hole_change_no_number_but_a_split_mask_needs_review(draft):
    frame = draft.measurement.beats[0].ed_frame
    mask = draft.mask(frame)
    mask[3:7, 3:7], mask[80:84, 72:76] = True, False
    mask[3, 8] = True
    result = draft.with_mask(frame, mask).measurement
    assert (result.status, result.ef_percent) == ("ok", draft.measurement.ef_percent)
    assert f"frame {frame}" in result.notes[0]
    mask[90:93] = False
    assert draft.with_mask(frame, mask).measurement.status == "review"


def test_restoring_the_models_mask_is_no_correction(draft):
    frame = draft.measurement.beats[0].ed_frame
    assert draft.with_mask(frame, make_ventricle_mask(90)).with_mask(frame, draft.mask(frame)).overrides == Overrides()


def test_beats_can_be_moved_excluded_added_and_reset(draft):
    first, second, third = draft.measurement.beats
    moved = draft.with_beat_frame(first, "es", first.es_frame - 3)
    assert list_beat_frames(moved)[0] == (first.ed_frame, first.es_frame - 3)
    excluded = moved.with_beat_toggled(moved.measurement.beats[0])
    assert [beat.left_out for beat in excluded.measurement.beats] == ["excluded", None, None]
    assert excluded.measurement.ef_percent == pytest.approx((second.ef_percent + third.ef_percent) / 2)
    assert (
        excluded.with_beat_toggled(excluded.measurement.beats[0]).measurement.ef_percent == moved.measurement.ef_percent
    )
    assert len(draft.with_beat(4, 0).measurement.beats) == 4
    assert excluded.with_automatic_beats().overrides == Overrides()
    with pytest.raises(InputError, match="overlap"):
        draft.with_beat_frame(first, "es", second.es_frame)


def test_excluding_every_beat_withholds_the_ef_but_shows_the_beats(draft):
    for index in range(3):
        draft = draft.with_beat_toggled(draft.measurement.beats[index])
    assert (draft.measurement.ef_percent, len(draft.measurement.beats)) == (None, 3)


def test_propagation_fades_stops_at_corrections_and_can_be_reverted(draft, get_frame):
    source = draft.measurement.beats[1].es_frame
    painted = draft.with_mask(source, make_ventricle_mask(75)).with_mask(source + 4, make_ventricle_mask(99))
    carried = painted.carried(source, get_frame)

    volume_ratios = carried.measurement.volumes / draft.measurement.volumes
    assert (np.diff(volume_ratios[source - 5 : source + 1]) > 0).all()
    assert volume_ratios[source - 5] > 1
    assert (volume_ratios[: source - 8] == 1).all()
    assert (volume_ratios[source + 5 :] == 1).all()
    assert carried.cavity.packed_masks[source + 4] == painted.cavity.packed_masks[source + 4]
    assert carried.carried(source, get_frame).cavity.packed_masks == carried.cavity.packed_masks
    assert carried.reverted(source, get_frame).reverted(source + 4, get_frame).to_record() == draft.to_record()
    with pytest.raises(InputError, match="no correction to carry"):
        draft.carried(source, get_frame)


def test_reverting_restores_the_frames_carried_past_a_later_correction(draft, get_frame):
    source = draft.measurement.beats[1].es_frame
    carried = (
        draft.with_mask(source, make_ventricle_mask(75))
        .carried(source, get_frame)
        .with_mask(source + 2, make_ventricle_mask(99))
    )
    assert source + 4 in carried.overrides.carried_frames
    assert carried.reverted(source, get_frame).overrides.changed_frames == {source + 2}


@pytest.mark.parametrize("has_frames", [False, True])
def test_undoing_a_correction_restores_the_frames_carried_from_it(draft, get_frame, has_frames):
    source = draft.measurement.beats[1].es_frame
    carried = draft.with_mask(source, make_ventricle_mask(75)).carried(source, get_frame)
    undone = carried.with_mask(source, draft.mask(source), get_frame if has_frames else None)
    assert carried.overrides.carried_frames
    assert undone.to_record() == draft.to_record()


def test_what_was_carried_follows_when_one_stroke_of_two_is_undone(draft, get_frame):
    source = draft.measurement.beats[1].es_frame
    once, twice = (
        draft.with_mask(source, make_ventricle_mask(volume_ml)).carried(source, get_frame) for volume_ml in (60, 80)
    )
    assert once.cavity != twice.cavity
    assert once.with_mask(source, make_ventricle_mask(80), get_frame).cavity == twice.cavity
    assert twice.with_mask(source, make_ventricle_mask(60), get_frame).to_record() == once.to_record()


def test_undoing_a_stroke_on_a_carried_frame_makes_it_a_carried_frame_again(draft, get_frame):
    source = draft.measurement.beats[1].es_frame
    carried = draft.with_mask(source, make_ventricle_mask(75)).carried(source, get_frame)
    undone = carried.with_mask(source + 2, make_ventricle_mask(99)).with_mask(source + 2, carried.mask(source + 2))
    assert undone.to_record() == carried.to_record()


def test_reverting_clears_carried_frames_that_release_0_2_left_without_their_source(draft, get_frame):
    source = draft.measurement.beats[1].es_frame
    record = draft.with_mask(source, make_ventricle_mask(75)).carried(source, get_frame).to_record()
    record["masks"][source] = record["originals"].pop(str(source))
    record["overrides"] |= {"corrected_frames": [], "carried_from": [], "beats": []}
    assert Draft.from_record(record).reverted(source, get_frame).to_record() == draft.to_record()


def test_running_again_keeps_corrections_over_the_new_masks(draft, analysis, get_frame):
    corrected = draft.with_mask(20, make_ventricle_mask(77))
    masks = np.roll(analysis.masks, 2, axis=2)
    rerun = Draft.of(remeasure_analysis(analysis, masks))
    merged = rerun.with_corrections_of(corrected)
    assert merged.cavity.packed_masks == (
        *rerun.cavity.packed_masks[:20],
        corrected.cavity.packed_masks[20],
        *rerun.cavity.packed_masks[21:],
    )
    assert merged.reverted(20, get_frame).cavity.packed_masks == rerun.cavity.packed_masks


@pytest.mark.parametrize("seed", range(25))
def test_after_any_edits_the_numbers_follow_from_masks_and_overrides_and_all_can_be_dropped(draft, get_frame, seed):
    rng, initial = np.random.default_rng(seed), draft
    for _ in range(12):
        frame, other = rng.choice(len(draft.cavity), 2, replace=False).tolist()
        beats, corrected = draft.measurement.beats, [*draft.overrides.corrected_frames, frame]
        beat = beats[rng.integers(len(beats))]
        edits = (
            ("with_mask", frame, make_ventricle_mask(rng.uniform(20, 160))),
            ("with_mask", beat.span[seed % 2], make_ventricle_mask(rng.uniform(20, 160))),
            ("with_mask", frame, np.zeros(draft.cavity.frame_shape, bool)),
            ("with_mask", corrected[0], initial.mask(corrected[0]), get_frame if seed % 3 else None),
            ("with_landmarks", frame, Landmarks((75, 30), ((50, 125), (100, 130)))),
            ("carried", corrected[0], get_frame),
            ("reverted", corrected[0], get_frame),
            ("with_beat", frame, other),
            ("with_beat_frame", beat, "ed", frame),
            ("with_beat_toggled", beat),
        )
        name, *arguments = edits[rng.integers(len(edits))]
        try:
            new = getattr(draft, name)(*arguments)
        except InputError:
            continue
        if name == "carried":
            assert all(
                new.cavity.packed_masks[index] == draft.cavity.packed_masks[index]
                for index in draft.overrides.corrected_frames
            )
        assert new.overrides.carried_from or not new.overrides.carried_frames
        draft = new if new.measurement.beats else draft

    remeasured = measure(draft.analysis().masks, draft.acquisition, draft.overrides)
    reopened = Draft.from_record(json.loads(json.dumps(draft.to_record())))
    for result in (remeasured, reopened.measurement):
        assert (result.beats, result.ef_percent, result.findings) == (
            draft.measurement.beats,
            draft.measurement.ef_percent,
            draft.measurement.findings,
        )
    assert reopened.without_corrections().to_record() == initial.to_record()


def test_propagating_the_experts_ed_and_es_masks_raises_dice_on_the_frames_between(sequences, model):
    dice_scores, tracker = [], Model("masktrack")
    for traced in sequences:
        expert, automatic = traced.labels == CAVITY_LABEL, Draft.of(analyze(traced.clip, model))
        draft = automatic.with_mask(0, expert[0]).with_mask(len(expert) - 1, expert[-1])
        for end in traced.ed_es_pairs[0]:
            draft = draft.carried(end, traced.clip.frames.__getitem__)
        between = range(1, len(expert) - 1)
        ends = {end: expert[end] for end in traced.ed_es_pairs[0]}
        drafts = (
            automatic,
            draft,
            *(Draft.of(analyze(traced.clip, tracker, restarts=restarts)) for restarts in ({}, ends)),
        )
        dice_scores.append(
            [np.mean([compute_dice(item.mask(frame), expert[frame]) for frame in between]) for item in drafts]
        )
    before, after, tracked, restarted = np.transpose(dice_scores)
    print(f"Dice between the ends: {before.mean():.3f} before carrying, {after.mean():.3f} after")
    print(f"MaskTrack: {tracked.mean():.3f}, and {restarted.mean():.3f} when it restarts from the ends")
    assert tracked.mean() < restarted.mean() < after.mean()
    # One sequence starts at .964, and has nothing to gain.
    assert (after > before - 0.001).all()
    assert after.mean() > before.mean() + 0.02
