"""Detect burned-in text in an image with a small network. It marks lines of text, and does not read them."""

from functools import cache
from typing import Any

import cv2
import numpy as np

from ..utils.arrays import Array, GreyArray, MaskArray
from .model_card import BUNDLED_MODEL_DIRECTORY

CELL_SIZE_PX = 8
"""The network has one output for each square cell of this size."""
# The network detects letters 5 to 35 pixels high. Larger ones are detected in downscaled copies of the image.
_DOWNSCALE_FACTOR = 3
_DOWNSCALE_MIN_SIZES_PX = (96, 900)
# Hysteresis: a line must reach one of these scores, from 0 to 2, somewhere, and extends down to the probability below.
_LINE_SCORE_THRESHOLD, _STRICT_LINE_SCORE_THRESHOLD = 1.1, 1.5
_LINE_CONTINUATION_THRESHOLD = 0.2
# How much of a line that the frame's edge cuts is taken to lie past it.
_EDGE_PADDING_FACTOR = 0.7
# A line fades where tissue is as bright as its letters. In cells: the longest such gap, and how far an end may hide.
_MAX_GAP_CELLS, _END_EXTENSION_CELLS = 9, 2
_MIN_WHITE_LEVEL = 16


def find_burned_in_text(image: GreyArray, area: MaskArray, is_averaged: bool = False) -> MaskArray:
    """Return the cells of the text lines that reach into `area`, a grid of cells from `convert_mask_to_cells`.

    If the image `is_averaged` over frames, tissue is smooth and looks more like text, so the threshold is higher.
    """
    # A viewer stretches a dim frame's contrast, so the network must see it so too.
    black, white, *_ = cv2.minMaxLoc(image)
    levels: Array = (image - np.float32(black)) / np.float32(max(white - black, _MIN_WHITE_LEVEL))
    row_padding, column_padding = (-side % CELL_SIZE_PX for side in image.shape)
    levels = cv2.copyMakeBorder(levels, 0, row_padding, 0, column_padding, cv2.BORDER_REFLECT)
    threshold = _STRICT_LINE_SCORE_THRESHOLD if is_averaged else _LINE_SCORE_THRESHOLD
    text_cells = _select_text_lines(_predict_text_probabilities(levels), area, threshold) > 0
    if is_averaged:
        return text_cells
    # In a smaller copy, a block of small text in the margin would pass for large letters that reach into the area.
    dilated_area = cv2.dilate(area.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    levels *= dilated_area.repeat(CELL_SIZE_PX, 0).repeat(CELL_SIZE_PX, 1)
    for _ in range(sum(min(image.shape) >= side for side in _DOWNSCALE_MIN_SIZES_PX)):
        size = [round(side / _DOWNSCALE_FACTOR / CELL_SIZE_PX) * CELL_SIZE_PX for side in levels.shape[::-1]]
        levels = cv2.resize(levels, size, interpolation=cv2.INTER_AREA)
        probabilities = _predict_text_probabilities(levels)
        # Only a tall line scores highly here. The larger copy has covered the low ones, and more tightly.
        large_text = _select_text_lines(probabilities, np.ones(probabilities.shape, bool), _STRICT_LINE_SCORE_THRESHOLD)
        text_cells |= cv2.resize(large_text, area.shape[::-1]) > 2 * _LINE_CONTINUATION_THRESHOLD
    return text_cells


def close_text_line_gaps(text_cells: MaskArray) -> MaskArray:
    """Close the gaps in each line of text, and extend its ends."""
    padded = np.pad(text_cells, ((0, 0), (_MAX_GAP_CELLS, _MAX_GAP_CELLS))).view(np.uint8)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((1, _MAX_GAP_CELLS), np.uint8))
    extended = cv2.dilate(closed, np.ones((1, 2 * _END_EXTENSION_CELLS + 1), np.uint8))
    return extended[:, _MAX_GAP_CELLS:-_MAX_GAP_CELLS] > 0


def convert_mask_to_cells(mask: MaskArray) -> MaskArray:
    """Return the cells whose centres lie in `mask`."""
    centres = slice(CELL_SIZE_PX // 2, None, CELL_SIZE_PX)
    return np.pad(mask, [(0, -side % CELL_SIZE_PX) for side in mask.shape], "edge")[centres, centres]


def convert_cells_to_mask(cells: MaskArray, shape: tuple[int, ...]) -> MaskArray:
    """Return the pixels of `cells`, with a margin for ascenders and descenders."""
    pixels = cells.repeat(CELL_SIZE_PX, 0).repeat(CELL_SIZE_PX, 1).view(np.uint8)
    return cv2.dilate(pixels, np.ones((5, 5), np.uint8))[: shape[0], : shape[1]] > 0


def _select_text_lines(probabilities: Array, area: MaskArray, threshold: float) -> Array:
    """Zero the probabilities, except in lines that exceed `threshold` somewhere and reach into `area`."""
    candidates = probabilities > _LINE_CONTINUATION_THRESHOLD
    if not candidates.any():
        return np.zeros_like(probabilities)
    # The network predicts a cell's covered fraction, so a low line that straddles two rows is half in each.
    seeds = candidates & (_compute_line_scores(probabilities * candidates) > threshold)
    count, labels = cv2.connectedComponents(candidates.view(np.uint8))
    lines = labels.astype(np.intp)
    is_selected = np.bincount(lines[seeds], minlength=count) > 0
    is_selected &= np.bincount(lines[area], minlength=count) > 0
    return probabilities * is_selected[lines]


def _compute_line_scores(probabilities: Array) -> Array:
    """Return the mean over three cells along a row, plus that of the row above or below, whichever is higher."""
    rows = cv2.boxFilter(probabilities, -1, (3, 1), borderType=cv2.BORDER_CONSTANT)
    padded = np.vstack([_EDGE_PADDING_FACTOR * rows[0], rows, _EDGE_PADDING_FACTOR * rows[-1]])
    return rows + np.maximum(padded[:-2], padded[2:])


def _predict_text_probabilities(levels: Array) -> Array:
    return _get_session().run(None, {"grey": levels[None, None]})[0][0, 0]


@cache
def _get_session() -> Any:
    # Imported here so that Slicer's own process, which imports this package, never loads ONNX Runtime.
    from .runtime import open_onnx_session

    return open_onnx_session((BUNDLED_MODEL_DIRECTORY / "lettering.onnx").read_bytes())
