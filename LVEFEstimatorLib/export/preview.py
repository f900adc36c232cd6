"""The outlines on two frames, side by side and equally wide. The report embeds it, and writes the captions."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..core.structures import LV_CAVITY
from ..measurement.analysis import Analysis
from ..utils.arrays import Array, GreyArray
from .redaction.ventricle_region import IMAGE_OMITTED_NOTICE, VentricleCrop

PREVIEW_HEIGHT_PX = 350
"""Enough to judge an outline when the report enlarges it. A larger value would bloat a report of thousands of clips."""
_JPEG_PARAMETERS = (cv2.IMWRITE_JPEG_QUALITY, 65, cv2.IMWRITE_JPEG_OPTIMIZE, 1)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def write_preview(analysis: Analysis, crop: VentricleCrop, path: Path) -> None:
    size = round(PREVIEW_HEIGHT_PX * crop.aspect_ratio), PREVIEW_HEIGHT_PX
    colour_bgr = [255 * channel for channel in LV_CAVITY.colour_rgb[::-1]]
    panels = []
    for frame, image in zip(analysis.measurement.shown_frames, crop.images, strict=True):
        grey = _render_omission_notice(size[0]) if image is None else resize_image(image, size)
        if image is not None:
            cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX)
        contours = find_resized_contours(analysis.cavity[frame][crop.box], size)
        panel = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        panels.append(cv2.drawContours(panel, contours, -1, colour_bgr, 1, cv2.LINE_AA))
    path.write_bytes(cv2.imencode(".jpg", np.hstack(panels), _JPEG_PARAMETERS)[1].tobytes())


def resize_image(image: GreyArray, size: tuple[int, int]) -> Array:
    """Resize to `size`, which is the width and the height."""
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if len(image) > size[1] else cv2.INTER_LINEAR)


def find_resized_contours(mask: Array, size: tuple[int, int]) -> Sequence[Array]:
    resized_mask = cv2.resize(mask * np.uint8(255), size) > 127
    return cv2.findContours(resized_mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _render_omission_notice(width: int) -> Array:
    panel, lines = np.zeros((PREVIEW_HEIGHT_PX, width), np.uint8), IMAGE_OMITTED_NOTICE.splitlines()
    scale = min(0.5, (width - 8) / max(cv2.getTextSize(line, _FONT, 1, 1)[0][0] for line in lines))
    for index, line in enumerate(reversed(lines)):
        cv2.putText(panel, line, (4, PREVIEW_HEIGHT_PX - 6 - 15 * index), _FONT, scale, 220, 1, cv2.LINE_AA)
    return panel
