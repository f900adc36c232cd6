"""What NRRD, NIfTI and MetaImage files have in common, whether they hold a clip or its masks."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BufferedIOBase
from typing import Any

import numpy as np

from ...core.clip import SpatialPlacement
from ...utils.arrays import Array, FloatArray, PixelSize
from ...utils.errors import InputError, UnsupportedImageError

VOLUME_3D_MESSAGE = "This is a 3D volume, such as a 3D echo, not a two-dimensional clip. Use a 2D apical recording."


@dataclass(frozen=True, eq=False)
class FrameStack:
    """A file's header, and a function that decodes its frames."""

    frame_count: int
    row_count: int
    column_count: int
    decode_frames: Callable[[], Iterable[Array]]
    spacing_mm: PixelSize
    times_s: FloatArray | None = None
    placement: SpatialPlacement | None = None
    record: dict[str, Any] | None = None
    """The metadata that LVEFEstimator embeds in the files that it writes."""
    header: Mapping[str, Any] = field(default_factory=dict)


def get_frame_axis_length(sizes: Sequence[int]) -> int:
    """Return the frame count, given the sizes of the axes other than rows and columns."""
    if sum(size > 1 for size in sizes) > 1:
        raise UnsupportedImageError(VOLUME_3D_MESSAGE)
    return math.prod(sizes)


def read_raw_frames(file: BufferedIOBase, dtype: np.dtype[Any], shape: tuple[int, ...], count: int) -> Iterator[Array]:
    """Yield `count` frames, or fewer if the file ends early."""
    size = math.prod(shape) * dtype.itemsize
    for _ in range(count):
        if len(data := file.read(size)) < size:
            return
        yield np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
    # Reading on to the end makes a decompressor verify its checksum.
    file.read(1)


def check_masks_shape(masks_shape: tuple[int, ...], clip_shape: tuple[int, ...]) -> None:
    if masks_shape != clip_shape:
        sizes = (f"{count} frames of {columns} x {rows} pixels" for count, rows, columns in (masks_shape, clip_shape))
        raise InputError("The masks have {}, but the clip has {}.".format(*sizes))
