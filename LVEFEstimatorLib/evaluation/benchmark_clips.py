"""Benchmark clips of any size and length, made from pydicom's sample."""

import shutil
from pathlib import Path

import cv2
import numpy as np
from pydicom.encaps import encapsulate

from ..io.dicom.file import read_dataset
from ..io.reader import read_clip
from ..io.sample import get_sample_path
from ..utils.arrays import Array

# The sample's frames from end-systole to the same point of the next beat.
_BEAT_FRAME_RANGE = np.s_[3:30]
_FPS = 30
STUDY_FILE_COUNT, _APICAL_LOOP_COUNT = 60, 6


def write_benchmark_clips(directory: Path, frame_count: int) -> dict[str, Path]:
    """Write a small, a typical and a long clip. Return their paths by their headings in the table."""
    return {
        f"Video, 112 x 112, {frame_count} frames": write_benchmark_video(directory / "small.avi", frame_count),
        f"DICOM, 800 x 600, {frame_count} frames": write_jpeg_dicom(directory / "usual.dcm", frame_count),
        f"The same, {10 * frame_count} frames": write_jpeg_dicom(directory / "long.dcm", 10 * frame_count),
    }


def write_benchmark_study(directory: Path, frame_count: int) -> tuple[list[Path], list[Path]]:
    """Return the study's apical loops, and its other files, which show the sample rotated by 90 degrees."""
    directory.mkdir()
    loops = [write_jpeg_dicom(directory / f"IM{number}", frame_count + number) for number in range(_APICAL_LOOP_COUNT)]
    loop = write_jpeg_dicom(directory / "loop", frame_count, is_rotated=True)
    still = write_jpeg_dicom(directory / "still", 1, is_rotated=True)
    originals = [loop if index % 3 else still for index in range(STUDY_FILE_COUNT - _APICAL_LOOP_COUNT - 2)]
    copies = [Path(shutil.copy(path, directory / f"other{index}")) for index, path in enumerate(originals)]
    return loops, [loop, still, *copies]


def write_benchmark_video(path: Path, count: int, side: int = 112) -> Path:
    beat = _load_beat_frames((side * 4 // 3, side))
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), _FPS, (side, side))
    for frame in range(count):
        writer.write(beat[frame % len(beat)][:, side // 6 :][:, :side])
    writer.release()
    return path


def write_jpeg_dicom(path: Path, count: int, size: tuple[int, int] = (800, 600), is_rotated: bool = False) -> Path:
    beat = _load_beat_frames(size[::-1] if is_rotated else size)
    beat = [cv2.rotate(frame, cv2.ROTATE_90_CLOCKWISE) for frame in beat] if is_rotated else beat
    fragments = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in beat]
    dataset = read_dataset(get_sample_path(), with_pixels=True)
    dataset.Columns, dataset.Rows, dataset.NumberOfFrames = *size, count
    dataset.PixelData = encapsulate([fragments[frame % len(fragments)] for frame in range(count)])
    dataset.save_as(path)
    return path


def _load_beat_frames(size: tuple[int, int]) -> list[Array]:
    beat = read_clip(get_sample_path()).frames[_BEAT_FRAME_RANGE]
    return [cv2.cvtColor(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2BGR) for frame in beat]
