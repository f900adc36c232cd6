import cv2
import numpy as np
import pytest

from LVEFEstimatorLib import Draft, analyze, read_clip
from LVEFEstimatorLib.core.regions import extract_largest_filled_region
from LVEFEstimatorLib.editing.contour_edits import ANNULUS_HANDLES, APEX_HANDLE, BASE_HANDLE, compute_disc_chords
from LVEFEstimatorLib.editing.history import UndoHistory
from LVEFEstimatorLib.measurement.geometry.frame import Landmarks
from support.phantoms import COMPLETE_BEAT_INDICES


@pytest.fixture(scope="module", params=["sample", "apical/acuson_a4c", "loops/DCM1.avi", "loops/HCM3.avi"])
def draft_and_frames(request, sample, model):
    """A draft, and the function that returns its frames."""
    if request.param == "sample":
        clip = type(sample)(sample.frames[COMPLETE_BEAT_INDICES])
    else:
        clip = read_clip(request.getfixturevalue("shared") / "cines" / request.param)
    return Draft.of(analyze(clip, model)), clip.frames.__getitem__


def compute_outward_target(draft, frame, handle, fraction):
    """Return the handle's position, moved outwards by `fraction` of the ventricle's length."""
    points = np.array(draft.outline(frame).handles)
    direction = points[handle] - (points.mean(axis=0) if handle in (APEX_HANDLE, BASE_HANDLE) else points[12 - handle])
    return tuple(
        points[handle]
        + fraction * np.linalg.norm(points[APEX_HANDLE] - points[BASE_HANDLE]) * direction / np.linalg.norm(direction)
    )


def widen_outline(draft, get_frame, frame, fraction=0.1):
    return draft.dragged(frame, 3, compute_outward_target(draft, frame, 3, fraction), get_frame)


def test_the_apex_and_the_annulus_are_handles_of_the_outline(draft_and_frames):
    draft, _ = draft_and_frames
    for frame in range(0, len(draft.cavity), 5):
        handles, landmarks = draft.outline(frame).handles, draft.measurement.frames[frame].landmarks
        assert len(set(handles)) == 14
        assert handles[APEX_HANDLE] == landmarks.apex
        assert {handles[end] for end in ANNULUS_HANDLES} == set(landmarks.annulus)


@pytest.mark.parametrize("seed", range(20))
def test_a_drag_takes_the_border_to_the_pointer_and_leaves_the_rest_unchanged(draft_and_frames, seed):
    (draft, _), rng = draft_and_frames, np.random.default_rng(seed)
    frame, handle = int(rng.integers(len(draft.cavity))), seed % 14
    target = compute_outward_target(draft, frame, handle, rng.choice([-0.05, 0.05, 0.1]))
    outline, mask = draft.outline(frame), draft.mask(frame)
    deformed = outline.with_handle_dragged(handle, target)
    new = draft.with_mask(frame, outline.update_mask(mask, deformed))
    assert np.linalg.norm(np.subtract(new.outline(frame).find_nearest_point(target), target)) < 2.5
    assert np.array_equal(new.mask(frame), extract_largest_filled_region(new.mask(frame)))

    is_moved = outline.points != deformed.points
    assert 0 < is_moved.mean() < 0.6
    changed = np.argwhere(new.mask(frame) != mask)[:, ::-1]
    distances = np.linalg.norm(changed[:, None] - outline.grid_points[is_moved], axis=2).min(axis=1)
    assert distances.max() < np.linalg.norm(np.subtract(target, outline.handles[handle])) + 3


def test_a_handle_dragged_to_its_position_changes_nothing(draft_and_frames):
    draft, get_frame = draft_and_frames
    assert draft.dragged(4, 3, draft.outline(4).handles[3], get_frame) is draft


@pytest.mark.parametrize("method", ["area-length", "simpson"])
@pytest.mark.parametrize("fraction", [0.04, 0.1, 0.2])
def test_dragging_the_apex_outwards_raises_the_volume(draft_and_frames, method, fraction):
    draft, get_frame = draft_and_frames
    frame = draft.measurement.used_beats[0].ed_frame
    new = draft.dragged(frame, APEX_HANDLE, compute_outward_target(draft, frame, APEX_HANDLE, fraction), get_frame)
    before, after = (item.measurement.frames[frame] for item in (draft, new))
    assert after.long_axis > before.long_axis
    assert after.compute_volume(method) > before.compute_volume(method)


@pytest.mark.parametrize("target", [(-500, -500), (5000, 100), (160, 120)])
def test_an_extreme_drag_still_gives_a_measurement(draft_and_frames, target):
    draft, get_frame = draft_and_frames
    for handle in (0, 3, APEX_HANDLE, BASE_HANDLE):
        assert len(draft.dragged(5, handle, target, get_frame).measurement.volumes) == len(draft.cavity)


def test_user_landmarks_ignore_a_drag_of_the_wall_and_follow_their_handles(draft_and_frames):
    draft, get_frame = draft_and_frames
    detected = draft.measurement.frames[5].landmarks
    with_landmarks = draft.with_landmarks(
        5, landmarks := Landmarks((detected.apex[0] + 2, detected.apex[1] + 3), detected.annulus)
    )
    assert widen_outline(with_landmarks, get_frame, 5).overrides.landmarks[5] == landmarks
    target = compute_outward_target(with_landmarks, 5, APEX_HANDLE, 0.1)
    assert with_landmarks.dragged(5, APEX_HANDLE, target, get_frame).overrides.landmarks[5] == Landmarks(
        target, detected.annulus
    )
    slid = draft.with_landmark_slid(5, APEX_HANDLE, next_handle := draft.outline(5).handles[APEX_HANDLE + 1])
    assert slid.cavity.packed_masks == draft.cavity.packed_masks
    assert slid.measurement.frames[5].landmarks.apex == next_handle


@pytest.mark.parametrize("phase", ["ed_frame", "es_frame"])
@pytest.mark.parametrize("fraction", [0.12, -0.06])
def test_neighbours_follow_only_in_the_drags_direction_without_a_spike_and_other_beats_stay(
    draft_and_frames, phase, fraction
):
    draft, get_frame = draft_and_frames
    beat, *others = draft.measurement.used_beats
    frame = getattr(beat, phase)
    new = widen_outline(draft, get_frame, frame, fraction)
    gains = new.cavity.to_array().sum(axis=(1, 2)) - draft.cavity.to_array().sum(axis=(1, 2))
    gains = gains / gains[frame]
    assert gains.min() > -0.02
    assert gains.max() < 1.25
    assert all(gains[neighbour] > 0.55 for neighbour in (frame - 1, frame + 1) if 0 <= neighbour < len(gains))
    for after, before in zip(new.measurement.used_beats[1:], others, strict=True):
        assert (after.span, after.ef_percent) == (before.span, pytest.approx(before.ef_percent))


def test_a_correction_can_be_applied_to_all_beats_or_its_beat_used_alone(draft_and_frames):
    draft, get_frame = draft_and_frames
    if len(draft.measurement.used_beats) < 2:
        pytest.skip("has one beat")
    beat, second = draft.measurement.used_beats[:2]
    assert draft.list_transfer_pairs(beat) == []
    new = widen_outline(draft, get_frame, beat.es_frame)
    change = new.measurement.used_beats[0].ef_percent - beat.ef_percent
    applied = new.applied_to_all_beats(beat, get_frame)
    assert applied.measurement.ef_percent - draft.measurement.ef_percent == pytest.approx(change, rel=0.25)
    assert applied.applied_to_all_beats(beat, get_frame).cavity.packed_masks == applied.cavity.packed_masks
    further = widen_outline(applied, get_frame, beat.es_frame).applied_to_all_beats(beat, get_frame)
    assert further.measurement.used_beats[1].ef_percent < applied.measurement.used_beats[1].ef_percent
    edited = widen_outline(new, get_frame, second.es_frame, -0.05)
    assert (
        edited.applied_to_all_beats(beat, get_frame).cavity.packed_masks[second.es_frame]
        == edited.cavity.packed_masks[second.es_frame]
    )
    assert new.with_only_beat(beat).measurement.ef_percent == new.measurement.used_beats[0].ef_percent


def test_the_discs_that_are_drawn_are_those_that_are_measured(draft_and_frames):
    draft, _ = draft_and_frames
    outline, geometry = draft.outline(3), draft.measurement.frames[3]
    chords = compute_disc_chords(outline, geometry)
    assert np.linalg.norm((chords[:, 0] - chords[:, 1]) * outline.pixel_size, axis=1) == pytest.approx(
        geometry.disc_diameters
    )
    assert all(np.linalg.norm(outline.find_nearest_point(end) - end) < 4 for end in chords.reshape(-1, 2))


def test_undo_pops_the_latest_change_of_the_given_owners(draft_and_frames):
    draft, get_frame = draft_and_frames
    history, widened = UndoHistory(), widen_outline(draft, get_frame, 5)
    for owner in ("a4c", "a2c", "other"):
        history.record_change(owner, draft, widened)
    assert [history.pop_change(("a4c", "a2c"), redo=False).owner for _ in range(2)] == ["a2c", "a4c"]
    assert history.pop_change(("a4c", "a2c"), redo=False) is None
    assert history.peek_change(("a4c",), redo=True).frame == 5
    history.record_change("a4c", draft, widened)
    assert history.peek_change(("a4c", "a2c"), redo=True).owner == "a2c"


def test_a_drag_has_its_final_ef_before_propagation_or_has_no_preview(draft_and_frames):
    draft, get_frame = draft_and_frames
    preview_count = 0
    for frame in [frame for beat in draft.measurement.used_beats for frame in beat.span][-4:]:
        target = compute_outward_target(draft, frame, 3, 0.1)
        if preview := draft.preview_drag(frame, 3, target):
            final, preview_count = draft.dragged(frame, 3, target, get_frame), preview_count + 1
            assert preview.measurement.ef_percent == pytest.approx(final.measurement.ef_percent)
            assert preview.cavity.packed_masks[frame] == final.cavity.packed_masks[frame]
            assert not preview.overrides.carried_frames
    assert preview_count
    assert draft.preview_drag(0, 3, compute_outward_target(draft, 0, 3, 0.1)) is None


def test_a_corrected_beat_at_the_clips_end_stays_in_the_mean(shared, model):
    clip = read_clip(shared / "cines" / "loops" / "NORM3.avi")
    draft = Draft.of(analyze(clip, model))
    frame = draft.measurement.used_beats[-1].es_frame
    wider = cv2.dilate(draft.mask(frame).view(np.uint8), np.ones((1, 5), np.uint8)) > 0
    corrected = draft.with_carried_masks({frame: wider}, clip.frames.__getitem__).measurement
    assert [beat.span for beat in corrected.used_beats] == [beat.span for beat in draft.measurement.used_beats]
