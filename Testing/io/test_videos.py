"""Videos as recorders and editors leave them, on their own and inside DICOM files."""

import subprocess

import numpy as np
import pytest
from pydicom import uid

from LVEFEstimatorLib import InputError, read_clip
from LVEFEstimatorLib.io.frame_sampling import sample_frames
from support.file_variants import (
    FPS,
    PIXEL_MM,
    encapsulate_frames,
    encode_with_ffmpeg,
    make_cine_dataset,
    save_dicom_dataset,
    to_tinted_rgb,
)

H264 = ("-c:v", "libx264", "-preset", "veryfast", "-crf", "12", "-pix_fmt", "yuv420p")
HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-pix_fmt", "yuv420p", "-x265-params", "crf=10:log-level=0")
MPEG2 = ("-c:v", "mpeg2video", "-bf", "2", "-q:v", "2", "-pix_fmt", "yuv420p")
LONGER_AUDIO = ("-f", "lavfi", "-t", "3", "-i", "anullsrc=r=44100:cl=mono")
VIDEOS = {
    "B-frames.avi": ("-c:v", "mpeg4", "-bf", "2", "-q:v", "2"),
    "H.264 with sound.avi": (*LONGER_AUDIO, *H264),
    "with sound.mkv": (*LONGER_AUDIO, *H264, "-c:a", "aac"),
    "with sound.mp4": (*LONGER_AUDIO, *H264, "-movflags", "faststart"),
    "in fragments.mp4": (*LONGER_AUDIO, *H264, "-movflags", "frag_keyframe+empty_moov"),
    "with sound.wmv": (*LONGER_AUDIO, "-c:v", "wmv2", "-q:v", "2"),
    "MPEG-1.mpg": ("-q:v", "2"),
    "with sound.mpg": (*LONGER_AUDIO, *MPEG2, "-f", "vob"),
    "with sound.ts": (*LONGER_AUDIO, *H264),
    "camera.m2ts": MPEG2,
    "HEVC.mov": HEVC,
}


@pytest.fixture(scope="module")
def small_frames(sample):
    return sample.frames[:, 50:146, 100:228]


def assert_frames_match(clip, frames):
    assert clip.frames.shape == frames.shape
    assert abs(clip.frames.astype(int) - frames).mean() < 3


@pytest.mark.parametrize("name", VIDEOS)
def test_a_complete_video_gives_its_frames_and_rate_and_a_truncated_one_is_refused(name, small_frames, tmp_path):
    path = encode_with_ffmpeg(small_frames, tmp_path / name, *VIDEOS[name])
    assert_frames_match(clip := read_clip(path), small_frames)
    assert np.diff(clip.acquisition.frame_times_s) == pytest.approx(1 / FPS, rel=0.01)
    assert sample_frames(path, 3)[1] == len(small_frames)
    data = path.read_bytes()
    for fraction in (0.21, 0.37):
        head = data[: int(fraction * len(data))]
        for damaged in (head, head.ljust(len(data), b"\0")):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match="truncated"):
                read_clip(path)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", H264), ("a.mkv", H264), ("a.avi", ("-c:v", "mjpeg", "-q:v", "2"))]
)
def test_the_pixel_aspect_and_uneven_frame_times_of_a_video_are_read(name, codec, small_frames, tmp_path):
    filters = ("-vf", "setsar=4/3,select='lt(n,10)+mod(n,2)'", "-vsync", "vfr")
    indices = [index for index in range(len(small_frames)) if index < 10 or index % 2]
    assert_frames_match(
        clip := read_clip(path := encode_with_ffmpeg(small_frames, tmp_path / name, *filters, *codec)),
        small_frames[indices],
    )
    assert clip.acquisition.frame_times_s == pytest.approx(np.array(indices) / FPS, abs=1e-3)
    assert clip.acquisition.pixel_aspect == sample_frames(path, 2)[0].acquisition.pixel_aspect == pytest.approx(3 / 4)


def test_the_rotation_of_a_video_is_applied(small_frames, tmp_path):
    data = bytearray(
        encode_with_ffmpeg(small_frames, path := tmp_path / "a.mp4", "-vf", "setsar=4/3", *H264).read_bytes()
    )
    # ISO/IEC 14496-12, 8.3.2: the track's matrix, for a quarter turn clockwise.
    start = data.rindex(b"tkhd") + 44
    data[start : start + 20] = np.array([0, 2**16, 0, -(2**16), 0], ">i4").tobytes()
    path.write_bytes(data)
    assert_frames_match(clip := read_clip(path), np.rot90(small_frames, -1, (1, 2)))
    assert clip.acquisition.pixel_aspect == pytest.approx(4 / 3)


def test_a_file_with_only_audio_is_reported(small_frames, tmp_path):
    path = encode_with_ffmpeg(small_frames, tmp_path / "a.mp4", *LONGER_AUDIO, *H264)
    subprocess.run(["ffmpeg", "-v", "error", "-i", path, "-vn", "-c", "copy", tmp_path / "b.mp4"], check=True)
    with pytest.raises(InputError, match="holds no picture"):
        read_clip(tmp_path / "b.mp4")


IN_DICOM = {
    "a.mp4": (H264, uid.MPEG4HP41),
    "a.ts": (H264, uid.MPEG4HP42STEREO),
    "a.h264": (H264, uid.MPEG4HP41F),
    "b.mp4": (HEVC, uid.HEVCMP51),
    "a.hevc": (HEVC, uid.HEVCMP51),
    "a.m2v": (MPEG2, uid.MPEG2MPML),
    "a.vob": (MPEG2, uid.MPEG2MPHLF),
}


@pytest.mark.parametrize("name", IN_DICOM)
def test_a_video_inside_dicom_is_read_with_the_headers_calibration(name, small_frames, tmp_path):
    codec, syntax = IN_DICOM[name]
    data = encode_with_ffmpeg(small_frames, tmp_path / name, *codec).read_bytes()
    for fragments, count in ((1, len(small_frames)), (5, None), (len(small_frames), 1)):
        dataset = make_cine_dataset(
            to_tinted_rgb(small_frames),
            "RGB",
            PhotometricInterpretation="YBR_PARTIAL_420",
            FrameTime=20,
            NumberOfFrames=count,
        )
        path = save_dicom_dataset(
            encapsulate_frames(dataset, [data], syntax, fragments_per_frame=fragments, has_bot=False), tmp_path / "clip"
        )
        assert_frames_match(clip := read_clip(path), small_frames)
        assert (clip.acquisition.frame_rate_hz, *clip.acquisition.pixel_size_mm) == pytest.approx(
            (50, PIXEL_MM, PIXEL_MM)
        )
        sampled, frame_count = sample_frames(path, 3)
        assert (len(sampled.frames), frame_count, sampled.acquisition.pixel_size_mm) == (
            3,
            len(small_frames),
            clip.acquisition.pixel_size_mm,
        )
    dataset.NumberOfFrames = len(small_frames)
    with pytest.raises(InputError, match="truncated"):
        read_clip(save_dicom_dataset(encapsulate_frames(dataset, [data[: len(data) // 2]], syntax), path))


def test_a_video_inside_dicom_supplies_frame_times_only_if_it_has_them(small_frames, tmp_path):
    for name, rate_hz in (("a.mp4", pytest.approx(FPS)), ("a.h264", None)):
        dataset = make_cine_dataset(to_tinted_rgb(small_frames[:, :95, :127]), "RGB", FrameTime=None)
        encapsulate_frames(
            dataset, [encode_with_ffmpeg(small_frames, tmp_path / name, *H264).read_bytes()], uid.MPEG4HP41
        )
        assert_frames_match(
            clip := read_clip(save_dicom_dataset(dataset, tmp_path / "clip")), small_frames[:, :95, :127]
        )
        assert clip.acquisition.frame_rate_hz == rate_hz
