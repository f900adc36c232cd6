"""Each condition that can mislead the model gives a finding, with its frames."""

from dataclasses import replace

import cv2
import numpy as np
import pydicom
import pytest

from LVEFEstimatorLib import Acquisition, Clip, Draft, Overrides, analyze, measure
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import create_finding, get_worst_status
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.inference.clip_segmentation import segment_clip
from LVEFEstimatorLib.inference.temporal_smoothing import compute_smoothing_radius_frames, smooth_temporally
from support import file_variants
from support.exams import read_non_apical_frames
from support.phantoms import make_half_ellipse_mask, make_phantom_analysis, simulate_volume_curve

CONTRAST_CODES = FindingCode.CONTRAST_AGENT, FindingCode.BORDER_HIDDEN_BY_CONTRAST


def select_findings(analysis, *codes):
    return [finding for finding in analysis.measurement.findings if finding.code in codes]


def test_the_plain_sample_has_no_doubtful_frame_and_an_interval(sample_analysis):
    result = sample_analysis.measurement
    assert result.doubtful_frames == []
    assert result.ef_percent - 16 < result.ef_low_percent < result.ef_percent - 5


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.8, 0.45), (0.55, 0.75, 1)])
def test_colour_flow_is_detected_and_a_tint_is_not(sample, sample_analysis, model, tmp_path, tint):
    frames = file_variants.to_tinted_rgb(sample.frames, tint)

    def find_colour_flow(file_name):
        path = file_variants.save_dicom_dataset(file_variants.make_cine_dataset(frames, "RGB"), tmp_path / file_name)
        return select_findings(analyze(path, model), FindingCode.COLOUR_FLOW)

    assert find_colour_flow("tinted") == []
    for frame in range(17, 22):
        frames[frame][cv2.erode(sample_analysis.masks[frame].view(np.uint8), np.ones((21, 21))) > 0] = (150, 10, 0)
    (finding,) = find_colour_flow("flow")
    assert (finding.severity, finding.frames) == ("review", (17, 18, 19, 20, 21))


@pytest.mark.parametrize("blood_level", [80, 150])
def test_a_contrast_study_is_never_ok_and_has_a_finding(sample, sample_analysis, model, blood_level):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(1, 0.4, sample.frames.shape[1:]), (0, 0), 0.8)
    frames = np.where(sample_analysis.masks, blood_level * grain, sample.frames * 0.6).clip(0, 255).astype(np.uint8)
    (finding,) = select_findings(analyze(Clip(frames), model), *CONTRAST_CODES)
    assert finding.severity in ("review", "withheld")
    assert select_findings(sample_analysis, *CONTRAST_CODES) == []


def test_a_ventricle_that_leaves_the_sector_is_flagged(sample, sample_analysis, model):
    columns = np.flatnonzero(sample_analysis.masks.any(axis=(0, 1)))
    frames = sample.frames.copy()
    frames[:, :, columns[-1] - 10 :] = 0
    (finding,) = select_findings(analyze(Clip(frames), model), FindingCode.OUTSIDE_SECTOR)
    assert finding.severity == "review"
    assert 20 in finding.frames


def test_a_frame_with_a_displaced_outline_is_flagged(sample, model):
    frames = sample.frames.copy()
    frames[12] = np.roll(frames[12], 14, axis=1)
    assert 12 in select_findings(analyze(Clip(frames), model), FindingCode.TEMPORAL_INCONSISTENCY)[0].frames


@pytest.mark.parametrize(("apex_mm", "flagged"), [(3, False), (14, True)])
def test_an_apex_that_moves_in_systole_suggests_foreshortening(apex_mm, flagged):
    masks = np.array(
        [make_half_ellipse_mask(90, 26), np.roll(make_half_ellipse_mask(70, 19), round((apex_mm - 10) / 0.8), axis=0)]
    )
    result = measure(masks, Acquisition((0.8, 0.8)), Overrides.for_frames(0, 1), Provenance("model"))
    assert [finding.severity for finding in result.findings if finding.code is FindingCode.FORESHORTENING] == [
        "review"
    ] * flagged


def test_a_findings_severity_depends_on_its_frames_and_correcting_them_resolves_it():
    draft = Draft.of(make_phantom_analysis())
    es_frame = draft.measurement.beats[0].es_frame

    def flag_frame(frame):
        return replace(draft, provenance=Provenance(findings=(create_finding(FindingCode.COLOUR_FLOW, [frame]),)))

    assert (flag_frame(es_frame + 5).measurement.status, flag_frame(es_frame + 5).measurement.doubtful_frames) == (
        "ok",
        [es_frame + 5],
    )
    (finding,) = flag_frame(es_frame).measurement.findings
    assert (finding.code, finding.severity, finding.frames) == (FindingCode.COLOUR_FLOW, "review", (es_frame,))
    assert flag_frame(es_frame).with_mask(es_frame, np.roll(draft.mask(es_frame), 1)).measurement.findings == ()


@pytest.mark.parametrize(("bpm", "fps"), [(30, 50), (45, 30), (60, 50), (70, 120), (75, 25), (150, 60), (200, 15)])
def test_temporal_smoothing_halves_jitter_and_keeps_the_ef(bpm, fps):
    volumes, _ = simulate_volume_curve([60 / bpm] * 5, fps)
    distance, radii = np.hypot(*np.indices((80, 80)) - 39.7), 6 * volumes ** (1 / 3)

    def smooth_radii(radii):
        margins = 2 * (radii[:, None, None] - distance)
        return np.array(
            smooth_temporally(margins, compute_smoothing_radius_frames(margins), range(len(margins)))[:, 40, 65] / 2
            + distance[40, 65]
        )

    assert (smooth_radii(radii).min() / smooth_radii(radii).max()) ** 3 == pytest.approx(
        volumes.min() / volumes.max(), abs=0.008
    )
    if fps * 60 / bpm >= 40:
        noise = np.random.default_rng(0).normal(0, 0.2, len(radii))
        assert np.diff(smooth_radii(radii + noise) - smooth_radii(radii), 2).std() < 0.5 * np.diff(noise, 2).std()


def test_other_views_get_no_ef_however_they_are_displayed(shared, model):
    changes = {
        "mirrored": lambda frames: frames[:, :, ::-1],
        "small": lambda frames: [cv2.resize(frame, (150, 112), interpolation=cv2.INTER_AREA) for frame in frames],
        "zoomed": lambda frames: frames[:, : frames.shape[1] * 3 // 4, frames.shape[2] // 6 : -frames.shape[2] // 6],
        "dim": lambda frames: frames // 3,
    }
    for clip_name, frames in read_non_apical_frames(shared).items():
        for change_name, change in changes.items():
            findings = segment_clip(Clip(np.array(change(frames))), model).provenance.findings
            assert get_worst_status(findings) == "withheld", (clip_name, change_name)


def test_m_mode_without_its_header_gets_no_ef(shared, model):
    frames = pydicom.pixels.pixel_array(shared / "cines" / "not_apical" / "toshiba_m_mode.dcm")
    grey = frames.reshape(-1, *frames.shape[-3:]).mean(axis=3).astype(np.uint8)
    assert analyze(Clip(grey), model).measurement.findings[0].code is FindingCode.NOT_APICAL
