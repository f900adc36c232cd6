"""Thumbnails of a study's files. They are for the screen only, because they are not redacted."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..io.frame_sampling import sample_frames
from ..io.reader import ensure_on_disk
from ..preprocessing.panes import crop_to_pane, select_pane
from ..preprocessing.sector import find_sector
from ..storage.source_lookup import find_source_clip
from ..storage.stored_result import StoredResult
from ..utils.archives import path_exists
from ..utils.errors import InputError

_SAMPLE_FRAME_COUNT = 2


def render_thumbnail(result_directory: Path, search_roots: Sequence[Path], width: int, height: int) -> bytes | None:
    """Return a PNG of the result's clip, or None if the clip cannot be read."""
    try:
        if (result := StoredResult.from_directory(result_directory)) is None:
            return None
        source, pane = Path(result.record.identity.source or ""), result.record.identity.pane
        if not path_exists(source):
            source = find_source_clip(result, next(iter(result.record.views)), search_roots)
        with ensure_on_disk(source) as local_path:
            clip, _ = sample_frames(local_path, _SAMPLE_FRAME_COUNT)
        clip = crop_to_pane(clip, pane and select_pane(clip, pane))
    except (InputError, OSError):
        return None
    sector, frame = find_sector(clip.frames), clip.frames[0]
    left, top, columns, rows = (0, 0, *frame.shape[::-1]) if sector is None else cv2.boundingRect(sector.view(np.uint8))
    extent = np.multiply((columns, rows), clip.acquisition.pixel_shape)
    scaled_width, scaled_height = (max(1, round(side)) for side in extent * min((width, height) / extent))
    crop = frame[top : top + rows, left : left + columns]
    scaled = cv2.resize(crop, (scaled_width, scaled_height), interpolation=cv2.INTER_AREA)
    x, y, image = (width - scaled_width) // 2, (height - scaled_height) // 2, np.zeros((height, width), np.uint8)
    image[y : y + scaled_height, x : x + scaled_width] = scaled
    return cv2.imencode(".png", image)[1].tobytes()
