"""Find the panes of a dual or quad screen, and make a clip of one. docs/method.md has the rules."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from typing import cast

import cv2
import numpy as np

from ..core.choices import PaneName
from ..core.clip import Clip
from ..core.pane_layout import MIN_PANE_AREA_FRACTION, PaneBounds, name_panes
from ..core.panes import Pane
from ..io.colour import sample_colour_grid
from ..utils.arrays import Array, GreyArray, MaskArray
from ..utils.errors import InputError, UnsupportedImageError

_WORKING_SIZE_PX, _SAMPLE_FRAME_COUNT = 160, 6
# The minimum IoU of two panes' outlines, and of each outline with its mirror image. The two halves of a single fan
# overlap less.
_MIN_SHAPE_IOU, _MIN_SYMMETRY_IOU = 0.78, 0.65
# A smaller overlap is enough among three or four panes, or for two with a clear gap between them.
_MIN_RELAXED_SHAPE_IOU, _MIN_GAP_FRACTION = 0.6, 0.2
# A fan's narrow end over its greatest width; and the foreground fraction of a zoomed image, which is no fan.
_MAX_FAN_TIP_WIDTH_RATIO, _MIN_SOLIDITY = 0.6, 0.85
# A cell with less than this fraction of the foreground holds no image.
_MIN_CELL_FOREGROUND_FRACTION = 0.06


class MultiplePanesError(UnsupportedImageError):
    def __init__(self, names: Sequence[PaneName]) -> None:
        super().__init__(
            f"The screen shows {len(names)} pictures, as in stress echo, and each is measured by itself. "
            f"Choose its pane ({', '.join(names)}): in Slicer under Analysis, or else with --pane or --a2c-pane."
        )
        self.names = tuple(names)

    def __reduce__(self) -> tuple[type["MultiplePanesError"], tuple[Sequence[PaneName]]]:
        return type(self), (self.names,)


def find_panes(clip: Clip) -> tuple[Pane, ...]:
    """Return the header's panes, or else those that the frames show. A screen with one image has none."""
    return clip.acquisition.panes or _detect_panes(clip.frames)


def select_pane(clip: Clip, name: PaneName | None) -> Pane | None:
    """Return None for a screen with one image. Raises InputError unless `name` fits the screen."""
    panes = {pane.name: pane for pane in find_panes(clip)}
    if panes and name is None:
        raise MultiplePanesError(list(panes))
    if name and name not in panes:
        raise InputError(f"The screen has no pane {name}. It shows {', '.join(panes) or 'one picture'}.")
    return panes[name] if name else None


def crop_to_pane(clip: Clip, pane: Pane | None) -> Clip:
    """Return the pane's pixels, with the pane's calibration."""
    if pane is None:
        return clip
    # Each pane has its own heartbeat, and the header describes only one.
    source = replace(clip.acquisition.source, heart_rate_bpm=None)
    acquisition = replace(clip.acquisition, panes=(), source=source, r_wave_frames=())
    if pane.pixel_size_mm:
        calibration = f"the DICOM ultrasound region of the {pane.name} pane"
        acquisition = replace(
            acquisition, pixel_size_mm=pane.pixel_size_mm, pixel_size_from=calibration, pixel_size_doubt=None
        )

    def crop_colour_mask(mask: MaskArray) -> MaskArray:
        upsampled = cv2.resize(mask.view(np.uint8), clip.frames.shape[:0:-1], interpolation=cv2.INTER_NEAREST)
        return sample_colour_grid(upsampled[pane.slices]) > 0

    colour = None if clip.colour is None else np.array(list(map(crop_colour_mask, clip.colour)))
    return Clip(clip.frames[:, *pane.slices], acquisition, colour)


def pad_to_full_frame(masks: MaskArray, pane: Pane | None, size: tuple[int, ...]) -> MaskArray:
    """Place a pane's masks on the pixel grid of the file."""
    if pane is None:
        return masks
    padded = np.zeros((*masks.shape[:-2], *size), bool)
    padded[..., *pane.slices] = masks
    return padded


def _detect_panes(frames: GreyArray) -> tuple[Pane, ...]:
    rows, columns = frames.shape[1:]
    scale = _WORKING_SIZE_PX / max(rows, columns)
    size = max(1, round(columns * scale)), max(1, round(rows * scale))
    indices = np.unique(np.linspace(0, len(frames) - 1, _SAMPLE_FRAME_COUNT).astype(int))
    downsampled = np.array([cv2.resize(frames[index], size, interpolation=cv2.INTER_LINEAR) for index in indices])
    foreground = _compute_foreground_mask(downsampled)
    if np.count_nonzero(foreground) < MIN_PANE_AREA_FRACTION * foreground.size:
        return ()
    (width, height), split_row = size, _find_split_column([foreground.T])
    for has_rows, has_columns in ((True, True), (False, True), (True, False)):
        pane_rows = [foreground[:split_row], foreground[split_row:]] if has_rows else [foreground]
        row_edges, column_edges = [0, *[split_row] * has_rows, height], [0, width]
        if has_columns:
            column_edges.insert(1, _find_split_column(pane_rows))
        cells = {
            (left, top, right, bottom): foreground[top:bottom, left:right]
            for top, bottom in pairwise(row_edges)
            for left, right in pairwise(column_edges)
        }
        min_area = _MIN_CELL_FOREGROUND_FRACTION * foreground.sum()
        cell_masks = {cell: mask for cell, mask in cells.items() if mask.sum() > min_area}
        # One of four panes may be empty.
        if len(cell_masks) > max(1, len(cells) - 2) and _are_panes(cell_masks):
            scales = np.array([columns / width, rows / height] * 2)
            boxes = [cast(PaneBounds, tuple((scales * cell).round().astype(int).tolist())) for cell in cell_masks]
            return tuple(name_panes(boxes).values())
    return ()


def _compute_foreground_mask(downsampled: Array) -> MaskArray:
    """Return where there is ultrasound image. Text and traces are too thin, and banners too uniform."""
    brightest = downsampled.max(axis=0)
    foreground = brightest > np.percentile(brightest, 3) + 2
    textured = foreground & (cv2.morphologyEx(brightest, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 1)
    # If most of the foreground moves, its static part is not ultrasound.
    moving = foreground & (np.ptp(downsampled, axis=0) > 1)
    evidence = moving if 2 * np.count_nonzero(moving) > np.count_nonzero(textured) else textured
    closed = cv2.morphologyEx(evidence.view(np.uint8), cv2.MORPH_CLOSE, np.ones((2, 2)))
    solid = cv2.morphologyEx(closed, cv2.MORPH_OPEN, np.ones((6, 6)))
    return _remove_small_components(solid > 0, 0.05)


def _remove_small_components(foreground: MaskArray, min_fraction: float = 0.2) -> MaskArray:
    """Remove the components that are smaller than `min_fraction` of the largest, such as blocks of text."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(foreground.astype(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    return foreground & (areas > min_fraction * areas[1:].max(initial=0))[np.asarray(labels, np.int32)]


def _find_split_column(rows: list[MaskArray]) -> int:
    """Return the central column where the `rows` of panes span the least height. A dark cavity does not lower it."""
    heights = [row.any(axis=0) * (len(row) - row[::-1].argmax(axis=0) - row.argmax(axis=0)) for row in rows if len(row)]
    spans = np.sum(heights, axis=0)
    occupied = np.flatnonzero(spans)
    first, last = np.interp([0.4, 0.6], [0, 1], occupied[[0, -1]]).astype(int)
    middle = np.arange(first, last + 1)
    return int(np.median(middle[spans[middle] <= spans[middle].min() + 1]))


def _are_panes(cell_masks: dict[PaneBounds, MaskArray]) -> bool:
    """Return whether each cell holds a complete image, and all have the same outline."""
    outlines, boxes = [], []
    for cell, mask in zip(cell_masks, map(_remove_small_components, cell_masks.values()), strict=True):
        left, top, width, height = cv2.boundingRect(points := cv2.findNonZero(mask.astype(np.uint8)))
        hull = cv2.convexHull(points - (left, top))
        filled = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), hull, 1) > 0
        widths = filled.sum(axis=1)
        is_fan = min(widths[height // 8], widths[-1 - height // 8]) < _MAX_FAN_TIP_WIDTH_RATIO * width
        margin = min(left, top, mask.shape[0] - top - height, mask.shape[1] - left - width)
        is_isolated = margin > 0 and np.count_nonzero(mask) > _MIN_SOLIDITY * widths.sum()
        if not (0.5 < width / height < 2.5 and (is_fan or is_isolated)):
            return False
        outlines.append(filled)
        boxes.append((cell[0] + left, cell[1] + top, width, height))
    (left, top, width, height), (next_left, next_top, _, _) = boxes[:2]
    has_gap = next_left > left + (1 + _MIN_GAP_FRACTION) * width or next_top > top + height
    min_iou = _MIN_RELAXED_SHAPE_IOU if has_gap or len(outlines) > 2 else _MIN_SHAPE_IOU
    symmetry = np.mean([_compute_centred_iou(outline, outline[:, ::-1]) for outline in outlines])
    similarity = np.mean([_compute_centred_iou(*pair) for pair in combinations(outlines, 2)])
    return bool(symmetry > _MIN_SYMMETRY_IOU and similarity > min_iou)


def _compute_centred_iou(*masks: MaskArray) -> float:
    """Return the intersection over union of two masks that are centred on each other."""
    size = np.max([mask.shape for mask in masks], axis=0)
    first, second = (np.pad(mask, [(gap // 2, gap - gap // 2) for gap in size - mask.shape]) for mask in masks)
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)
