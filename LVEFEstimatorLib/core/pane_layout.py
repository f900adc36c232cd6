"""Name the panes of a dual or quad screen by their positions, whether a header or image analysis found them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from ..utils.arrays import PixelSize
from .choices import PaneName
from .panes import Pane

type PaneBounds = tuple[int, int, int, int]
"""Left, top, right and bottom. The last two are exclusive."""
# A pane covers at least the first fraction of the screen. Two panes may overlap by the second, of the smaller pane.
MIN_PANE_AREA_FRACTION, _MAX_OVERLAP_FRACTION = 0.08, 0.1


def make_panes_from_regions(
    regions: Sequence[tuple[PaneBounds, PixelSize | None]], rows: int, columns: int
) -> tuple[Pane, ...]:
    """Make panes of a header's two-dimensional regions. A region within another, such as a colour box, is no pane."""
    pixel_sizes: dict[PaneBounds, PixelSize | None] = {}
    for (left, top, right, bottom), pixel_size in sorted(regions, key=lambda region: -_compute_area(region[0])):
        box = left, top, min(right, columns), min(bottom, rows)
        area = _compute_area(box)
        overlap = max((_compute_area(box, other) for other in pixel_sizes), default=0)
        if overlap < _MAX_OVERLAP_FRACTION * area and area > MIN_PANE_AREA_FRACTION * rows * columns:
            pixel_sizes[box] = pixel_size
    return tuple(replace(pane, pixel_size_mm=pixel_sizes[box]) for box, pane in name_panes(list(pixel_sizes)).items())


def name_panes(boxes: Sequence[PaneBounds]) -> dict[PaneBounds, Pane]:
    """Return the panes in row-major order, or none unless `boxes` are two to four cells of a 2 x 2 grid."""

    def name_side(box: PaneBounds, axis: int, first_name: str, second_name: str) -> str:
        centre = (box[axis] + box[axis + 2]) / 2
        if any(other[axis + 2] <= centre for other in boxes):
            return second_name
        return first_name if any(other[axis] > centre for other in boxes) else ""

    sides = {box: (name_side(box, 1, "top", "bottom"), name_side(box, 0, "left", "right")) for box in boxes}
    names = {box: "-".join(filter(None, sides[box])) for box in boxes}
    if len(set(names.values()) - {""}) < max(2, len(boxes)):
        return {}
    ordered_boxes = sorted(boxes, key=lambda box: ("bottom" in names[box], "right" in names[box]))
    return {box: Pane(cast(PaneName, names[box]), *box) for box in ordered_boxes}


def _compute_area(*boxes: PaneBounds) -> int:
    """Return the area that all `boxes` have in common."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return max(0, min(rights) - max(lefts)) * max(0, min(bottoms) - max(tops))
