"""Where a clip stops being continuous: the depth or the zoom changes, or another view begins."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

type DiscontinuityCause = Literal["pixel size", "zoom", "cut"]


@dataclass(frozen=True)
class Discontinuity:
    frame: int
    """The first frame after it."""
    cause: DiscontinuityCause
    """It is "pixel size" where the header gives the size on both sides, "zoom" where the scale changes by an amount
    that no header gives, and "cut" where the image shows something else."""
    pixel_ratio: float = 1.0
    """For "pixel size": the size after the discontinuity over the size before it."""


def split_at_discontinuities(
    frames: range, discontinuities: Sequence[Discontinuity], *causes: DiscontinuityCause
) -> list[range]:
    """Split `frames` at the discontinuities that have one of `causes`."""
    cause_frames = {discontinuity.frame for discontinuity in discontinuities if discontinuity.cause in causes}
    starts = sorted(frame for frame in cause_frames if frame in frames[1:])
    return [range(start, stop) for start, stop in pairwise([frames.start, *starts, frames.stop])]
