"""Flip a clip that is displayed apex down or mirrored."""

from ..core.choices import Orientation
from ..utils.arrays import Array


def reorient_images[Images: Array](images: Images, orientation: Orientation) -> Images:
    """Return a view of `images`, flipped from `orientation` to upright or back again."""
    row_step, column_step = (-1 if word in orientation else 1 for word in ("down", "mirrored"))
    flipped: Images = images[..., ::row_step, ::column_step]  # type: ignore[assignment]
    return flipped
