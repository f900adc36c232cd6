"""Still images, and animations such as GIF."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from ..core.clip import Acquisition, Clip, normalize_frame_times_s
from ..utils.arrays import Array
from ..utils.progress import ProgressCallback
from .frames import check_clip_size, select_stratified_indices, stack_frames

_GIF_TRAILER = b"\x00;"


def read_image_clip(path: Path, progress: ProgressCallback, sample_count: int | None) -> tuple[Clip, int]:
    with Image.open(path) as image:
        # A GIF has no frame count, so only its trailer shows that it is complete.
        if image.format == "GIF" and not path.read_bytes().rstrip(b"\x00").endswith(_GIF_TRAILER):
            raise EOFError("the GIF ends early")
        count = getattr(image, "n_frames", 1)
        check_clip_size(count, image.height, image.width)
    indices = select_stratified_indices(count, sample_count)
    durations_ms: list[float] = []
    clip = stack_frames(lambda: decode_image_frames(path, durations_ms, indices), len(indices), progress)
    times_s = normalize_frame_times_s(np.cumsum([0, *durations_ms[: count - 1]]) / 1000)
    return clip.with_acquisition(Acquisition(None, times_s, frame_times_from="the animation")), count


def decode_image_frames(path: Path, durations_ms: list[float], indices: Sequence[int] = ()) -> Iterator[Array]:
    """Yield the frames at `indices`, by default all, and append their durations to `durations_ms`."""
    with Image.open(path) as image:
        check_clip_size(1, image.height, image.width)
        frames = ImageSequence.Iterator(image)
        for frame in map(frames.__getitem__, indices) if indices else frames:
            upright = ImageOps.exif_transpose(frame)
            durations_ms.append(frame.info.get("duration", 0))
            # Converting 16-bit or floating-point grey would clip it.
            yield np.asarray(upright if upright.mode[0] in "IFL" else upright.convert("RGB"))
