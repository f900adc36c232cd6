import struct
import subprocess

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import examples

from LVEFEstimatorLib import Clip, InputError, analyze, read_clip
from LVEFEstimatorLib.utils.errors import UnsupportedImageError
from support import file_variants
from support.file_variants import (
    FORMAT_WRITERS,
    make_cine_dataset,
    make_ultrasound_region,
    save_dicom_dataset,
    write_in_format,
)

FORMAT_NAMES = [
    *("DICOM", "DICOM RLE", "DICOM JPEG grey, lossy", "DICOM JPEG 2000", "DICOM without preamble"),
    *(
        "AVI, lossy, no mm",
        "MP4, lossy, no mm",
        "MP4 H.264, lossy, no mm",
        "GIF, no mm",
        "NRRD, no times",
        "NRRD older sequence",
    ),
    *("NIfTI, no times", "NIfTI 16 bits, no times", "MetaImage, no times"),
]


@pytest.fixture(scope="module")
def small_frames(sample):
    return sample.frames[:12, 40:200:2, 80:240:2]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"EF,EDV\n55,120\n", "not an image"), (bytes(128) + b"DICM", "holds no image")],
)
def test_a_file_that_is_no_image_is_reported(tmp_path, content, message):
    (tmp_path / "clip.dcm").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_clip(tmp_path / "clip.dcm")


def test_a_missing_file_and_an_empty_directory_are_reported(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_clip(tmp_path / "gone.avi")
    with pytest.raises(InputError, match="holds no DICOM, PNG or JPEG"):
        read_clip(tmp_path)


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_truncated_file_is_refused_unless_every_frame_survived(format_name, small_frames, tmp_path):
    path = write_in_format(format_name, small_frames, tmp_path)
    content, expected = path.read_bytes(), read_clip(path).frames
    rejection_count = 0
    for fraction in (*np.random.default_rng(0).random(25), 0.9, 0.95, 0.98, 0.999):
        path.write_bytes(content[: int(fraction * len(content))])
        try:
            assert np.array_equal(read_clip(path).frames, expected), fraction
        except InputError:
            rejection_count += 1
    assert rejection_count >= 20


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_corrupted_file_gives_a_clip_or_a_one_line_error(format_name, small_frames, tmp_path):
    path = write_in_format(format_name, small_frames, tmp_path)
    content = np.frombuffer(path.read_bytes(), np.uint8)
    for seed in range(30):
        rng, damaged = np.random.default_rng(seed), content.copy()
        damaged[rng.integers(1200 if seed % 2 else len(content), size=4)] = rng.integers(256, size=4)
        path.write_bytes(damaged.tobytes())
        try:
            frames = read_clip(path).frames
        except InputError as error:
            assert str(error).endswith(".")
            assert "\n" not in str(error)
        else:
            assert (frames.ndim, frames.dtype) == (3, np.uint8)


def test_a_trimmed_video_is_read_but_a_zero_filled_one_is_refused(sample, tmp_path):
    path = write_in_format("MP4 H.264, lossy, no mm", sample.frames, tmp_path)
    subprocess.run(["ffmpeg", "-v", "error", "-ss", "0.4", "-i", path, "-c", "copy", tmp_path / "cut.mp4"], check=True)
    assert np.array_equal(read_clip(tmp_path / "cut.mp4").frames, read_clip(path).frames[10:])
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 2 // 3].ljust(len(content), b"\0"))
    with pytest.raises(InputError, match="ends early"):
        read_clip(path)


@pytest.mark.parametrize(
    "make_dataset",
    [make_cine_dataset, lambda frames: file_variants.make_jpeg_cine(frames, "MONOCHROME2")],
    ids=["plain", "JPEG"],
)
def test_a_header_that_declares_too_many_frames_is_refused(make_dataset, small_frames, tmp_path):
    dataset = make_dataset(small_frames)
    dataset.NumberOfFrames = 20_000
    with pytest.raises(InputError, match="truncated"):
        read_clip(save_dicom_dataset(dataset, tmp_path / "clip.dcm"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"NumberOfFrames": 2_000_000}, "too long"),
        ({"Rows": 60_000}, "too large"),
        ({"Rows": 4000, "Columns": 4000, "NumberOfFrames": 900}, "too long"),
    ],
)
def test_a_clip_past_the_limits_is_refused_from_its_header(changes, message, small_frames, tmp_path):
    with pytest.raises(InputError, match=message):
        read_clip(save_dicom_dataset(make_cine_dataset(small_frames, **changes), tmp_path / "clip.dcm"))


def test_a_nifti_past_the_limits_is_refused_from_its_header(small_frames, tmp_path):
    path = FORMAT_WRITERS["NIfTI 16 bits, no times"](small_frames, tmp_path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<3h", content, 42, 4000, 4000, 30_000)
    path.write_bytes(content)
    with pytest.raises(InputError, match="too long"):
        read_clip(path)


@pytest.mark.parametrize(("code", "message"), [(2, "M-mode"), (3, "spectral Doppler")])
def test_m_mode_and_doppler_are_refused_as_such(code, message, small_frames, tmp_path):
    regions = [
        make_ultrasound_region(small_frames.shape),
        make_ultrasound_region(small_frames.shape, spatial_format=code),
    ]
    with pytest.raises(UnsupportedImageError, match=message):
        read_clip(
            save_dicom_dataset(
                make_cine_dataset(small_frames, SequenceOfUltrasoundRegions=regions), tmp_path / "clip.dcm"
            )
        )


def test_a_ct_is_refused_as_such(tmp_path):
    with pytest.raises(UnsupportedImageError, match="CT"):
        read_clip(examples.get_path("ct"))
    body = np.hypot(*np.indices((64, 64)) - 32) < 24
    sitk.WriteImage(sitk.GetImageFromArray(np.where([body] * 20, 40, -1000).astype(np.int16)), tmp_path / "ct.nii")
    with pytest.raises(UnsupportedImageError, match="CT"):
        read_clip(tmp_path / "ct.nii")


def test_a_3d_echo_is_refused_as_such(tmp_path):
    depth, rows, columns = np.indices((64, 64, 64))
    pyramid = np.where(np.maximum(abs(depth - 32), abs(columns - 32)) < rows / 2, 90, 0).astype(np.uint8)
    for volume in (pyramid, np.array([pyramid] * 5)):
        sitk.WriteImage(sitk.GetImageFromArray(volume, isVector=False), tmp_path / "echo.nrrd")
        with pytest.raises(UnsupportedImageError, match="3D"):
            read_clip(tmp_path / "echo.nrrd")


def test_a_directory_of_several_clips_is_not_read_as_one(small_frames, tmp_path):
    for name in ("a.dcm", "b.dcm"):
        save_dicom_dataset(make_cine_dataset(small_frames), tmp_path / name)
    with pytest.raises(InputError, match="several clips"):
        read_clip(tmp_path)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (np.zeros_like, "blank"),
        (lambda frames: np.random.default_rng(0).integers(256, size=frames.shape, dtype=np.uint8), "noise"),
        (lambda frames: np.repeat(frames[:1], 20, axis=0), "frozen"),
        (
            lambda frames: np.clip(frames[:1] + np.random.default_rng(0).normal(0, 2, frames.shape), 0, 255).astype(
                np.uint8
            ),
            "frozen",
        ),
        (lambda frames: frames[:1], "single still"),
    ],
    ids=["black", "noise", "frozen", "frozen with grain", "still"],
)
def test_a_clip_without_a_beating_heart_gets_a_reason_and_no_number(corrupt, message, sample, model):
    result = analyze(Clip(corrupt(sample.frames)), model).measurement
    assert (result.status, result.ef_percent) == ("withheld", None)
    assert message in result.reasons[0]
