"""The clip with its outline as a GIF, at the speed at which it was recorded."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..core.structures import LV_CAVITY
from ..measurement.analysis import Analysis
from ..measurement.result import Measurement
from ..utils.arrays import Array, GreyArray
from .file_names import SOFTWARE_NAME
from .preview import find_resized_contours, resize_image
from .redaction.ventricle_region import IMAGE_OMITTED_NOTICE, VentricleCrop
from .result_text import format_headline
from .volume_curve import VolumePlotData

GIF_HEIGHT_PX = 400
# A GIF counts time in hundredths of a second, and browsers slow down any frame that lasts less than two of them.
_TICK_MS, _MIN_TICK_COUNT, _MAX_TICK_COUNT = 10, 2, 2**16 - 1
# Without frame times: for a cine, and for a few stills.
_DEFAULT_FRAME_INTERVAL_S, _STILL_INTERVAL_S, _MAX_STILL_COUNT = 0.05, 1.0, 4
_MIN_WIDTH_PX, _LINE_HEIGHT_PX, _CURVE_HEIGHT_PX, _MARGIN_PX = 300, 22, 60, 8
# The palette's last entry is the outline's colour, and the others are greys.
_WHITE_INDEX, _OUTLINE_INDEX = 254, 255
_GREY_LEVELS = np.linspace(0, 255, _WHITE_INDEX + 1).round().astype(int)
_PALETTE = bytes([*_GREY_LEVELS.repeat(3), *(round(255 * channel) for channel in LV_CAVITY.colour_rgb)])
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def compute_frame_durations_ms(measurement: Measurement) -> dict[int, int]:
    """Return the duration of each displayed frame. Above 50 Hz frames are skipped, to keep the true total duration."""
    frame_count, times_s = len(measurement.frames), measurement.acquisition.frame_times_s
    if times_s is None or frame_count == 1:
        interval_s = _STILL_INTERVAL_S if frame_count <= _MAX_STILL_COUNT else _DEFAULT_FRAME_INTERVAL_S
        times_s = np.arange(frame_count + 1) * interval_s
    else:
        times_s = np.append(times_s, 2 * times_s[-1] - times_s[-2])
    # Rounding the timestamps, and not the intervals, keeps the errors from accumulating.
    ticks = np.round((times_s - times_s[0]) * 1000 / _TICK_MS).astype(int)
    displayed_frames = [0]
    for frame in range(1, frame_count):
        if min(ticks[frame] - ticks[displayed_frames[-1]], ticks[-1] - ticks[frame]) >= _MIN_TICK_COUNT:
            displayed_frames.append(frame)
    tick_counts = np.diff(ticks[[*displayed_frames, frame_count]]).clip(_MIN_TICK_COUNT, _MAX_TICK_COUNT)
    return dict(zip(displayed_frames, (_TICK_MS * tick_counts).tolist(), strict=True))


def write_gif(analysis: Analysis, crop: VentricleCrop, durations_ms: Mapping[int, int], path: Path) -> None:
    """Write one GIF frame for each frame index in `durations_ms`, for which `crop` holds an image."""
    measurement, size = analysis.measurement, (round(GIF_HEIGHT_PX * crop.aspect_ratio), GIF_HEIGHT_PX)
    curve, width = VolumePlotData.from_measurement(measurement), max(_MIN_WIDTH_PX, size[0])
    title = [_render_text_line(text, width) for text in (format_headline(measurement), f"Status: {measurement.status}")]
    curve_strip, columns = _render_volume_curve(curve, width)
    phases = {frame: phase for phase in ("ED", "ES") for frame in curve.list_marked_frames(phase, is_counted=True)}
    padding = (0, 0), ((width - size[0]) // 2, (width - size[0] + 1) // 2)

    def render_frame(frame: int, image: GreyArray | None) -> Image.Image:
        overlay = np.pad(_render_overlay(image, analysis.cavity[frame][crop.box], size), padding)
        strip = curve_strip.copy()
        strip[:, columns[frame]] = _WHITE_INDEX
        time_label = "true speed not known" if curve.times_s is None else f"{curve.times_s[frame]:.2f} s"
        caption = ", ".join(filter(None, (f"Frame {frame}", time_label, phases.get(frame))))
        gif_frame = Image.fromarray(np.vstack([*title, overlay, strip, _render_text_line(caption, width)]))
        gif_frame.putpalette(_PALETTE)
        return gif_frame

    gif_frames, durations = map(render_frame, durations_ms, crop.images), list(durations_ms.values())
    next(gif_frames).save(
        path, save_all=True, append_images=gif_frames, duration=durations, loop=0, optimize=False, comment=SOFTWARE_NAME
    )


def _render_overlay(image: GreyArray | None, mask: Array, size: tuple[int, int]) -> Array:
    if image is None:
        notice = np.vstack([_render_text_line(text, size[0]) for text in IMAGE_OMITTED_NOTICE.splitlines()])
        background = np.pad(notice, ((size[1] - len(notice), 0), (0, 0)))
    else:
        background = np.minimum(resize_image(image, size), _WHITE_INDEX)
    return cv2.drawContours(background, find_resized_contours(mask, size), -1, _OUTLINE_INDEX, 2)


def _render_volume_curve(curve: VolumePlotData, width: int) -> tuple[Array, Array]:
    """Return the curve as a strip of pixels, and each frame's column in it."""
    columns = np.interp(curve.x_values, curve.x_values[[0, -1]], (_MARGIN_PX, width - _MARGIN_PX))
    rows = np.interp(np.nan_to_num(curve.volumes), curve.volume_range, (_CURVE_HEIGHT_PX - _MARGIN_PX, _MARGIN_PX))
    points = np.column_stack([columns, rows]).round().astype(np.int32)
    strip = np.zeros((_CURVE_HEIGHT_PX, width), np.uint8)
    cv2.polylines(strip, [points[frames] for frames in curve.list_segments()], False, _OUTLINE_INDEX, 2)
    return strip, points[:, 0]


def _render_text_line(text: str, width: int) -> Array:
    line = np.zeros((_LINE_HEIGHT_PX, width), np.uint8)
    scale = min(0.5, (width - 2 * _MARGIN_PX) / cv2.getTextSize(text, _FONT, 1, 1)[0][0])
    cv2.putText(line, text, (_MARGIN_PX, _LINE_HEIGHT_PX - 6), _FONT, scale, _WHITE_INDEX, 1, cv2.LINE_AA)
    return line
