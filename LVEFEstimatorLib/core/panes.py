"""The separate images of a dual or quad screen, as in stress echo."""

from dataclasses import dataclass

from ..utils.arrays import PixelSize
from .choices import PaneName


@dataclass(frozen=True)
class Pane:
    name: PaneName
    left: int
    top: int
    right: int
    bottom: int
    """`right` and `bottom` are exclusive."""
    pixel_size_mm: PixelSize | None = None
    """From the header's region for this pane."""

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)
