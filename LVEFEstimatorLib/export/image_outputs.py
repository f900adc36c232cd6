"""Every file besides DICOM that shows the clip's own pixels. docs/privacy.md says what is redacted."""

from pathlib import Path

import numpy as np

from ..core.findings import format_frame_ranges
from ..measurement.analysis import Analysis
from ..utils.arrays import GreyArray, MaskArray
from . import gif, preview
from .extras import Extras
from .file_names import GIF, IMAGE, IMAGE_SEQUENCE, LABEL_SEQUENCE, PREVIEW
from .nrrd_files import write_label_sequence, write_nrrd_image
from .redaction.frames import compute_context_box, find_ultrasound_area, pad_to_frame, redact_frames
from .redaction.ventricle_region import VentricleCrop, crop_ventricle

_MAX_OVERVIEW_FRAME_HEIGHT_PX = 350
_NO_GIF_MESSAGE = f"{GIF} was not written, because neither an outline nor an ultrasound picture was found in the clip."
_UNKNOWN_FRAME_RATE_MESSAGE = f"The clip's frame rate is not known, so {GIF} does not play at its true speed."
_OUTLINE_ONLY_MESSAGE = (
    "The outline is shown without the picture, which may show a name. Open the clip itself to check it."
)
_REDACTED_MESSAGE = "What looked like lettering near the ventricle is blurred out in the picture."
_NO_IMAGES_MESSAGE = (
    f"{IMAGE} and {IMAGE_SEQUENCE} were not written, because they might show a name: the clip holds too much text, or "
    "no ultrasound picture was recognised in it. Use the clip itself, or export it from the scanner without text."
)


def write_redacted_images(analysis: Analysis, frames: GreyArray, extras: Extras, output_directory: Path) -> list[str]:
    """Write the images that `extras` asks for, and return a message for each redaction or omission."""
    area, messages = find_ultrasound_area(analysis, frames), []
    if extras.preview and (crop := crop_ventricle(analysis, frames, area, preview.PREVIEW_HEIGHT_PX)):
        preview.write_preview(analysis, crop, output_directory / PREVIEW)
        messages += _list_redaction_messages(crop)
    if extras.gif:
        messages += _write_gif(analysis, frames, area, output_directory)
    if extras.images:
        write_label_sequence(analysis, output_directory / LABEL_SEQUENCE)
        messages += _write_nrrd_images(analysis, frames, area, output_directory)
    return list(dict.fromkeys(messages))


def crop_for_overview(analysis: Analysis, frames: GreyArray) -> tuple[VentricleCrop | None, list[str]]:
    """Return the crop that the overview may show of this view, and the messages about its redaction."""
    crop = crop_ventricle(analysis, frames, find_ultrasound_area(analysis, frames), _MAX_OVERVIEW_FRAME_HEIGHT_PX)
    return crop, _list_redaction_messages(crop) if crop else []


def _write_gif(analysis: Analysis, frames: GreyArray, area: MaskArray | None, output_directory: Path) -> list[str]:
    durations_ms = gif.compute_frame_durations_ms(analysis.measurement)
    crop = crop_ventricle(analysis, frames, area, gif.GIF_HEIGHT_PX, list(durations_ms))
    if crop is None:
        return [_NO_GIF_MESSAGE]
    gif.write_gif(analysis, crop, durations_ms, output_directory / GIF)
    is_speed_unknown = len(frames) > 1 and not analysis.measurement.acquisition.frame_rate_hz
    return _list_redaction_messages(crop) + [_UNKNOWN_FRAME_RATE_MESSAGE] * is_speed_unknown


def _list_redaction_messages(crop: VentricleCrop) -> list[str]:
    if any(image is None for image in crop.images):
        return [_OUTLINE_ONLY_MESSAGE]
    return [_REDACTED_MESSAGE] if crop.is_redacted else []


def _write_nrrd_images(analysis: Analysis, frames: GreyArray, area: MaskArray | None, directory: Path) -> list[str]:
    if area is None:
        return [_NO_IMAGES_MESSAGE]
    box = compute_context_box(area)
    redacted_frames = redact_frames(frames[:, *box], area[box])
    if redacted_frames.is_displayable.mean() < 0.5:
        return [_NO_IMAGES_MESSAGE]
    for name in (IMAGE, IMAGE_SEQUENCE):
        write_nrrd_image(analysis, (pad_to_frame(crop, box, area.shape) for crop in redacted_frames), directory / name)
    is_displayable, has_text = redacted_frames.is_displayable, redacted_frames.text_masks.any(axis=(1, 2))
    changes = {
        "what looked like lettering is blurred out on {}": np.flatnonzero(is_displayable & has_text).tolist(),
        "nothing is shown of {}, where there is too much text": np.flatnonzero(~is_displayable).tolist(),
    }
    return [
        f"In {IMAGE} and {IMAGE_SEQUENCE}, {template.format(format_frame_ranges(indices))}."
        for template, indices in changes.items()
        if indices
    ]
