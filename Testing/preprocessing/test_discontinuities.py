"""A change of depth or view is detected in the frames or the headers, with no false positives."""

import json

import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Clip, Draft, Overrides, analyze, analyze_masks, read_clip, write_results
from LVEFEstimatorLib.core.discontinuities import Discontinuity
from LVEFEstimatorLib.preprocessing.discontinuities import find_discontinuities
from support.file_variants import PIXEL_MM, make_cine_dataset, make_ultrasound_region, save_dicom_dataset
from support.phantoms import zoom_frames


@pytest.fixture(scope="module")
def loop(sample):
    """Two beats and a half, made of the sample's one filling."""
    return sample.frames[[*range(12, 20), *[*range(20, 4, -1), *range(4, 20)] * 2, *range(20, 10, -1)]]


@pytest.mark.parametrize("scale", [0.75, 0.9, 0.95, 1.06, 1.25])
def test_a_change_of_depth_is_found_at_its_frame(loop, scale):
    for frame in np.random.default_rng(round(100 * scale)).integers(1, len(loop), 2).tolist():
        assert find_discontinuities(np.concatenate([loop[:frame], zoom_frames(loop[frame:], scale)])) == (
            Discontinuity(frame, "zoom"),
        )


def test_a_change_is_found_behind_the_black_frames_that_the_scanner_shows_meanwhile(loop):
    assert find_discontinuities(np.concatenate([loop[:30], 0 * loop[:3], zoom_frames(loop[36:], 0.85)])) == (
        Discontinuity(33, "zoom"),
    )


@pytest.mark.parametrize(
    "transform",
    [
        lambda frames: np.concatenate([frames, frames]),
        lambda frames: np.delete(frames, range(28, 36), axis=0),
        lambda frames: np.repeat(frames[::4], 4, axis=0),
        lambda frames: np.concatenate([frames[:40], frames[40:] // 2]),
        lambda frames: np.concatenate([0 * frames[:1], frames[:40], frames[:1, ::-1], frames[40:]]),
    ],
    ids=["played twice", "frames dropped", "frames repeated", "gain", "a black and a damaged frame"],
)
def test_a_transform_that_keeps_the_scale_and_the_view_is_no_discontinuity(loop, transform):
    assert find_discontinuities(transform(loop)) == ()


@pytest.mark.parametrize("directory", ["apical", "loops", "hard"])
def test_real_clips_have_no_discontinuities(shared, directory):
    for path in (shared / "cines" / directory).iterdir():
        assert find_discontinuities(read_clip(path).frames) == (), path.name


def test_a_change_of_depth_keeps_the_ef_and_withholds_the_volumes_also_after_an_export(loop, model, tmp_path):
    acquisition = Acquisition((PIXEL_MM, PIXEL_MM))
    baseline = analyze(Clip(loop, acquisition), model).measurement
    clip = Clip(np.concatenate([loop[:48], zoom_frames(loop[48:], 0.8)]), acquisition)
    analysis = analyze(clip, model)
    assert baseline.edv_ml
    write_results(analysis, tmp_path / "out")
    reopened = Draft.from_record(json.loads(json.dumps(Draft.of(analysis).to_record())))
    for candidate in (analysis, reopened, analyze_masks(clip, tmp_path / "out" / "masks.seg.nrrd")):
        result = candidate.measurement
        assert (result.status, result.edv_ml) == ("review", None)
        assert result.ef_percent == analysis.measurement.ef_percent == pytest.approx(baseline.ef_percent, abs=3)
        assert any("zoom changes at frame 48" in reason for reason in result.reasons)


def test_the_apical_part_of_a_clip_is_measured_though_another_view_is_longer(shared, model):
    apical, other = (read_clip(shared / "cines" / "study" / view).frames[::2] for view in ("a4c", "psax_mitral"))
    analysis = analyze(Clip(np.concatenate([other, apical])), model)
    assert analysis.measurement.ef_percent == analyze(Clip(apical), model).measurement.ef_percent
    assert not analysis.masks[: len(other)].any()
    assert any(f"another view at frame {len(other)}" in reason for reason in analysis.measurement.reasons)


def write_stills(frames, sizes_mm, directory):
    directory.mkdir()
    for index, (frame, size) in enumerate(zip(frames, sizes_mm, strict=True)):
        regions = size and [make_ultrasound_region(frames.shape, (size / 10, size / 10))]
        still = make_cine_dataset(
            frame[None], SeriesInstanceUID="1.2.3", InstanceNumber=index, SequenceOfUltrasoundRegions=regions
        )
        save_dicom_dataset(still, directory / f"{index}.dcm")
    return directory


def test_each_still_is_measured_with_its_own_pixel_size(sample, model, tmp_path):
    stills, overrides = sample.frames[[20, 4]], Overrides.for_frames(0, 1)
    baseline = analyze(write_stills(stills, [PIXEL_MM] * 2, tmp_path / "plain"), model, overrides).measurement
    stills[1:] = zoom_frames(stills[1:], 0.8)
    analysis = analyze(write_stills(stills, [PIXEL_MM, PIXEL_MM / 0.8], tmp_path / "deeper"), model, overrides)
    assert analysis.measurement.ef_percent == pytest.approx(baseline.ef_percent, abs=4)
    assert Draft.of(analysis).measurement.esv_ml == analysis.measurement.esv_ml

    unknown = analyze(write_stills(stills, [PIXEL_MM, None], tmp_path / "unknown"), model, overrides).measurement
    assert unknown.status == "withheld"
    assert "cannot be compared" in unknown.reasons[0]
