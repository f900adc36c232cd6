"""The default model on real clips from other scanners."""

import cv2
import numpy as np
import pytest

from LVEFEstimatorLib import analyze, read_clip
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.regions import extract_largest_filled_region
from LVEFEstimatorLib.inference.localization import Localization
from LVEFEstimatorLib.preprocessing.sector import find_sector
from LVEFEstimatorLib.utils.errors import UnsupportedImageError

# Each clip's status, its EF in percent, and the codes of the findings that cause the status. They record the model's
# behaviour, and are no reference: the clips have no tracings.
EXPECTED_OUTCOMES = {
    "apical/acuson_a4c": ("review", 45, {"rate_conflicts_with_header"}),
    "apical/one_beat_thrice_ecg.mp4": ("ok", 69, set()),
    "apical/philips_a4c_two_beats.dcm": ("review", 68, {"late_start"}),
    "apical/video_a4c.mp4": ("ok", 47, set()),
    "hard/acuson_zoomed_rest_a2c.dcm": ("review", 76, {"incomplete_systole", "low_confidence"}),
    "hard/acuson_zoomed_rest_a4c.dcm": ("review", 68, {"incomplete_systole"}),
    "hard/acuson_zoomed_stress_a4c.dcm": ("review", 70, {"incomplete_systole", "low_confidence"}),
    # The heart swings out of the plane, so the last frame's mask covers myocardium.
    "hard/litfl_effusion_a4c.mp4": ("review", 50, {"beats_disagree", "low_confidence", "temporal_inconsistency"}),
    "hard/litfl_large_rv_a4c.mp4": (
        "review",
        66,
        {"low_confidence", "temporal_inconsistency", "too_few_irregular_beats"},
    ),
    "hard/litfl_tamponade_a4c.mp4": ("review", 35, {"low_confidence"}),
    "hard/toshiba_apical_colour.dcm": ("review", 55, {"colour_flow"}),
}


def list_reason_codes(analysis):
    return {finding.code.value for finding in analysis.measurement.findings if finding.severity != "ok"}


def test_the_sample_gives_its_filling_and_no_millilitres(sample, sample_analysis):
    result = sample_analysis.measurement
    (beat,) = result.beats
    assert (result.status, beat.kind, result.edv_ml) == ("review", "filling", None)
    assert (beat.es_frame, beat.ed_frame) == pytest.approx((3, 21), abs=2)
    assert 55 < result.ef_percent < 75
    assert sample_analysis.masks.shape == sample.frames.shape
    assert all(mask.any() for mask in sample_analysis.cavity)
    assert all(np.array_equal(mask, extract_largest_filled_region(mask)) for mask in sample_analysis.cavity)


def test_the_sector_excludes_text_and_the_grey_bar():
    expected = np.zeros((300, 400), np.uint8)
    cv2.ellipse(expected, (200, 50), (230, 230), 90, -38, 38, 1, cv2.FILLED)
    frames = np.random.default_rng(0).integers(5, 200, (10, 300, 400), np.uint8) * expected
    for frame in frames:
        frame[:30], frame[60:200, 10:24] = 90, 180
        cv2.putText(frame, "NAME 01.02.1950", (250, 60), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
    for sector in map(find_sector, (frames, frames[:1])):
        assert sector[expected > 0].mean() > 0.995
        assert not (sector & (cv2.dilate(expected, np.ones((17, 17))) == 0)).any()


def test_the_acuson_clip_gives_one_beat_and_a_finding_on_its_heart_rate(shared, model):
    result = analyze(shared / "cines" / "apical" / "acuson_a4c", model).measurement
    (beat,) = result.beats
    assert (beat.kind, result.status, result.heart_rate_bpm) == ("systole", "review", None)
    assert abs(beat.ed_frame - 7) <= 5
    assert 22 <= beat.es_frame <= 33
    assert 45 < result.ef_percent < 70
    assert 80 < result.edv_ml < 180
    (finding,) = (finding for finding in result.findings if finding.code is FindingCode.RATE_CONFLICTS_WITH_HEADER)
    assert round(finding.parameters["header_bpm"]) == 61


def test_every_apical_and_hard_clip_has_an_expected_outcome(shared):
    paths = (path for name in ("apical", "hard") for path in (shared / "cines" / name).iterdir())
    assert {f"{path.parent.name}/{path.name}" for path in paths} == EXPECTED_OUTCOMES.keys()


@pytest.mark.parametrize("name", EXPECTED_OUTCOMES)
def test_a_clip_is_segmented_on_every_frame_and_has_its_expected_outcome(shared, model, name):
    status, ef_percent, codes = EXPECTED_OUTCOMES[name]
    analysis = analyze(shared / "cines" / name, model)
    assert all(mask.any() for mask in analysis.cavity)
    assert (analysis.measurement.status, list_reason_codes(analysis)) == (status, codes)
    assert analysis.measurement.ef_percent == pytest.approx(ef_percent, abs=2)


def test_other_views_get_no_ef(shared, model):
    for path in (shared / "cines" / "not_apical").iterdir():
        if "m_mode" in path.name:
            with pytest.raises(UnsupportedImageError):
                read_clip(path)
        else:
            assert analyze(path, model).measurement.status == "withheld", path.name


def test_frames_that_segment_another_chamber_do_not_widen_the_roi():
    left, right = (cv2.circle(np.zeros((200, 200), np.uint8), (x, 100), 35, 1, cv2.FILLED) > 0 for x in (140, 60))
    masks = MaskSequence.from_array(np.array([left] * 8 + [right] * 4))
    localization = Localization("upright", None, np.arange(12), masks, {})
    assert localization.is_outlier.tolist() == [False] * 8 + [True] * 4
    assert np.array_equal(localization.cavity_mask, left)


@pytest.mark.parametrize("name", ["loops/ASD2.avi", "hard/litfl_effusion_a4c.mp4"])
def test_a_ventricle_beside_a_larger_dark_region_is_segmented_for_review(shared, model, name):
    analysis = analyze(shared / "cines" / name, model)
    assert (analysis.measurement.status, analysis.provenance.view) == ("review", "a4c")
    centroids = np.array([np.argwhere(mask).mean(axis=0) for mask in analysis.cavity]) / analysis.cavity.frame_shape
    assert np.ptp(centroids, axis=0).max() < 0.15
