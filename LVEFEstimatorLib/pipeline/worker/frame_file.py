"""Frames in transit between two processes: a temporary file of their concatenated raw pixels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...io.slicer_clip import convert_frames_to_grey
from ...utils.arrays import Array, GreyArray
from ...utils.files import translate_disk_errors
from ...utils.progress import ProgressCallback
from .steps import ProgressStep, Steps


@dataclass(frozen=True)
class FrameFile:
    path: Path
    layouts: tuple[tuple[tuple[int, ...], np.dtype[Any]], ...]
    """The shape of each frame, and the type of its pixels."""

    @property
    def frame_count(self) -> int:
        return len(self.layouts)

    def __iter__(self) -> Iterator[Array]:
        return self.read_into(np.empty(*layout) for layout in self.layouts)

    def read_into(self, buffers: Iterable[Array]) -> Iterator[Array]:
        """Fill each buffer with the next frame, and yield it. This avoids a copy where the buffers are VTK's."""
        with self.path.open("rb") as file:
            for buffer in buffers:
                file.readinto(buffer.data)
                yield buffer

    def read_grey_frames(self, progress: ProgressCallback) -> GreyArray:
        """Return the frames in 8-bit grey. Frames that have this format already are memory-mapped, not copied."""
        shape, pixel_type = self.layouts[0]
        if len(shape) != 2 or pixel_type != np.uint8 or len(set(self.layouts)) > 1:
            return convert_frames_to_grey(self, self.frame_count, progress)
        return np.asarray(np.memmap(self.path, np.uint8, "r", shape=(self.frame_count, *shape)))


def write_frame_file(path: Path, frames: Iterable[Array], frame_count: int) -> Steps[FrameFile]:
    layouts = []
    with translate_disk_errors(path.parent), path.open("wb") as file:
        for completed_count, frame in enumerate(frames, start=1):
            file.write(np.ascontiguousarray(frame).data)
            layouts.append((frame.shape, frame.dtype))
            yield ProgressStep("Passing the frames on", completed_count, frame_count)
    return FrameFile(path, tuple(layouts))
