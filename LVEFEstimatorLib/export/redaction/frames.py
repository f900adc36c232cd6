"""Remove burned-in names from frames: everything outside the fan, and the text within it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...core.findings import get_worst_status
from ...inference.burned_in_text import (
    close_text_line_gaps,
    convert_cells_to_mask,
    convert_mask_to_cells,
    find_burned_in_text,
)
from ...measurement.analysis import Analysis
from ...preprocessing.fan import fit_fan
from ...preprocessing.sector import find_sector, subsample_frames
from ...utils.arrays import Array, GreyArray, MaskArray
from ...utils.threads import map_in_threads

type Box = tuple[slice, slice]
"""Rows, then columns."""
REDACTION_SAMPLE_FRAME_COUNT = 8
# A fraction of a box's height: about the height of a large letter.
_CONTEXT_MARGIN_FRACTION = 0.08
# If text covers more of a frame than this, it is a page of text, and some of it may have been missed.
_MAX_TEXT_AREA_FRACTION = 0.5
# Text on this fraction of the frames is assumed to be on all, hidden at times by equally bright tissue.
_PERSISTENT_TEXT_FRAME_FRACTION = 0.2
# Transient text may be faint for this many frames before and after it is detected.
_TEMPORAL_MARGIN_FRAMES = 3
_INPAINT_DOWNSAMPLE_FACTOR = 4


def compute_bounding_box(mask: MaskArray) -> Box:
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return np.s_[top : top + height, left : left + width]


def compute_context_box(area: MaskArray, box: Box | None = None) -> Box:
    """Enlarge `box`, by default that around `area`, because a line of text that an edge cuts is hard to detect."""
    box = box or compute_bounding_box(area)
    margin = round(_CONTEXT_MARGIN_FRACTION * (box[0].stop - box[0].start))
    spans = zip(box, area.shape, strict=True)
    rows, columns = (slice(max(0, span.start - margin), min(side, span.stop + margin)) for span, side in spans)
    return rows, columns


def pad_to_frame(crop: GreyArray, box: Box, shape: tuple[int, ...]) -> GreyArray:
    frame = np.zeros(shape, np.uint8)
    frame[box] = crop
    return frame


def find_ultrasound_area(analysis: Analysis, frames: GreyArray) -> MaskArray | None:
    """Return the area of the ultrasound image, or None if neither a ventricle nor a fan shape shows that it is one."""
    first, second = analysis.measurement.shown_frames
    cavity = analysis.cavity[first] | analysis.cavity[second]
    sector = _find_enclosing_sector(cavity, frames) if analysis.sector is None else analysis.sector
    if sector is None:
        return None
    has_ventricle = cavity.any() and get_worst_status(analysis.provenance.findings) != "withheld"
    mean = _compute_mean_frame(subsample_frames(frames, REDACTION_SAMPLE_FRAME_COUNT))
    fan = fit_fan(mean, sector, cavity & has_ventricle, analysis.measurement.acquisition.pixel_shape)
    return fan.mask if fan and (fan.is_fan_shaped or has_ventricle) and fan.mask.any() else None


@dataclass(frozen=True, eq=False)
class RedactedFrames:
    """Frames and their text masks. Iteration redacts one frame at a time, so that the clip is not copied in memory."""

    frames: GreyArray
    area: MaskArray
    text_masks: MaskArray
    """The grid of cells with text, for each frame."""
    is_displayable: MaskArray
    """For each frame, whether any of it may be shown."""

    def __iter__(self) -> Iterator[GreyArray]:
        for frame, text_mask, is_displayable in zip(self.frames, self.text_masks, self.is_displayable, strict=True):
            if is_displayable and text_mask.any():
                yield _inpaint_frame(frame, convert_cells_to_mask(text_mask, frame.shape), self.area)
            else:
                yield frame * (self.area & is_displayable)


def redact_frames(frames: GreyArray, area: MaskArray, clip_sample: GreyArray | None = None) -> RedactedFrames:
    """Detect the text in `frames`, which are an entire clip unless a `clip_sample` is given."""
    area_cells = convert_mask_to_cells(area)

    def has_little_text(text_masks: MaskArray) -> MaskArray:
        return (text_masks & area_cells).sum(axis=(1, 2)) < _MAX_TEXT_AREA_FRACTION * area_cells.sum()

    detected = np.array(list(map_in_threads(lambda frame: find_burned_in_text(frame, area_cells), frames)))
    is_displayable = has_little_text(detected)
    # A page of text among the frames is blanked entirely, and must not affect its neighbours.
    detected[~is_displayable] = False
    persistent = detected.mean(axis=0) > _PERSISTENT_TEXT_FRAME_FRACTION
    if clip_sample is None:
        # Text on a few frames would show through in their mean, and then be covered on all.
        cell_counts = detected.sum(axis=(1, 2))
        max_count = np.percentile(cell_counts, 100 * (1 - _PERSISTENT_TEXT_FRAME_FRACTION), method="lower")
        typical_indices = np.flatnonzero(is_displayable & (cell_counts <= max_count))
        clip_sample = frames[subsample_frames(typical_indices, 2 * REDACTION_SAMPLE_FRAME_COUNT)]
    for image in _compute_temporal_statistics(clip_sample):
        persistent |= find_burned_in_text(image, area_cells, is_averaged=True)
    margin = _TEMPORAL_MARGIN_FRAMES
    windows = (detected[max(0, frame - margin) : frame + margin + 1] for frame in range(len(detected)))
    text_masks = np.array([close_text_line_gaps(persistent | window.any(axis=0)) for window in windows])
    return RedactedFrames(frames, area, text_masks, is_displayable & has_little_text(text_masks))


def _find_enclosing_sector(cavity: MaskArray, frames: GreyArray) -> MaskArray | None:
    """Find the sector around `cavity`. On a split screen, imported masks may not lie in the first sector found."""
    sector = find_sector(frames)
    if sector is None or not cavity.any() or sector[cavity].mean() > 0.5:
        return sector
    return find_sector(subsample_frames(frames) * ~sector)


def _compute_temporal_statistics(frames: GreyArray) -> Sequence[GreyArray]:
    """Return the mean, which shows faint text, and the mean deviation, which shows static text as grey as tissue."""
    if len(frames) < 3:
        return ()
    mean = _compute_mean_frame(frames)
    return mean, _compute_mean_frame(np.array([cv2.absdiff(frame, mean) for frame in frames]))


def _compute_mean_frame(frames: GreyArray) -> GreyArray:
    return np.asarray(cv2.convertScaleAbs(frames.sum(axis=0, dtype=np.uint16), alpha=1 / len(frames)), np.uint8)


def _inpaint_frame(frame: GreyArray, text_mask: MaskArray, area: MaskArray) -> GreyArray:
    """Fill the text from its surroundings, since a black bar would look like a cavity. No text pixel contributes."""
    known_mask = area & ~text_mask
    size = [max(2, side // _INPAINT_DOWNSAMPLE_FACTOR) for side in frame.shape[::-1]]

    def blur_image(image: Array) -> Array:
        small = cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        # The wider blurs count only where the narrower ones do not reach.
        return np.sum([cv2.blur(cv2.blur(small, (n, n)), (n, n)) / n**3 for n in (3, 7, 21)], axis=0)

    fill = cv2.convertScaleAbs(blur_image(frame * known_mask) / (blur_image(known_mask) + 1e-9))
    return np.where(text_mask, cv2.resize(fill, frame.shape[::-1]), frame) * area
