import shutil

import numpy as np
import pytest
from pydicom.data import get_testdata_file

from LVEFEstimatorLib import InputError, read_clip
from LVEFEstimatorLib.io.frame_sampling import sample_frames
from LVEFEstimatorLib.io.frames import select_stratified_indices
from LVEFEstimatorLib.utils.errors import NonApicalViewError
from support import file_variants


@pytest.fixture(scope="module")
def small_frames(sample):
    return sample.frames[:20, 40:200:2, 80:240:2]


@pytest.mark.parametrize(
    "format_name",
    [
        *("DICOM", "DICOM RLE", "DICOM JPEG colour, lossy", "DICOM JPEG grey, lossy", "DICOM oblong pixels, lossy"),
        *("DICOM deflated", "DICOM stills", "AVI, lossy, no mm", "MP4 H.264, lossy, no mm", "GIF, no mm"),
        *("PNG folder, no mm, no times", "NRRD, no times"),
    ],
)
def test_sampling_returns_frames_of_the_clip_and_its_frame_count(format_name, small_frames, tmp_path):
    path = file_variants.write_in_format(format_name, small_frames, tmp_path)
    clip, (sampled, count) = read_clip(path), sample_frames(path, 4)
    assert count == len(clip.frames)
    assert np.array_equal(sampled.frames, clip.frames[select_stratified_indices(count, 4)])
    assert sampled.acquisition.pixel_shape == clip.acquisition.pixel_shape
    assert np.array_equal(sample_frames(path, 50)[0].frames, clip.frames)


def test_sampling_detects_colour_flow(small_frames, tmp_path):
    frames = file_variants.to_tinted_rgb(small_frames)
    frames[:, 30:50, 30:50] = (220, 30, 20)
    path = file_variants.save_dicom_dataset(file_variants.make_jpeg_cine(frames, "YBR_FULL_422"), tmp_path / "flow")
    assert sample_frames(path, 3)[0].colour.any(axis=(1, 2)).all()


def test_sampled_frames_do_not_alias_with_the_beats():
    phases = np.array(select_stratified_indices(200, 4)) % 50 / 50
    assert np.ptp(phases) > 0.5
    assert len(set(phases)) == 4


def test_sampling_refuses_what_reading_refuses(small_frames, tmp_path):
    m_mode = file_variants.make_cine_dataset(
        small_frames,
        SequenceOfUltrasoundRegions=[file_variants.make_ultrasound_region(small_frames.shape, spatial_format=2)],
    )
    with pytest.raises(NonApicalViewError, match="M-mode"):
        sample_frames(file_variants.save_dicom_dataset(m_mode, tmp_path / "m"), 4)
    (tmp_path / "empty").touch()
    with pytest.raises(InputError, match="is empty"):
        sample_frames(tmp_path / "empty", 4)


def test_sampling_skips_a_structured_report_among_stills_as_reading_does(small_frames, tmp_path):
    file_variants.write_in_format("DICOM stills", small_frames[:5], tmp_path)
    shutil.copy(get_testdata_file("reportsi.dcm", download=False), tmp_path)
    assert sample_frames(tmp_path, 2)[1] == len(read_clip(tmp_path).frames) == 5
