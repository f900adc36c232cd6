"""Write all the files of one view."""

from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset

from ..editing.draft import Draft
from ..io.dicom.source_header import find_source_header
from ..measurement.analysis import Analysis
from ..utils.arrays import GreyArray
from ..utils.errors import InputError
from . import file_names
from .dicom_image import write_dicom_image
from .dicom_seg import write_dicom_seg
from .extras import Extras
from .image_outputs import crop_for_overview, write_redacted_images
from .nrrd_files import write_segmentation
from .redaction.ventricle_region import VentricleCrop
from .tables import write_beats, write_curve, write_landmarks, write_mean_cycle


class WrittenView(NamedTuple):
    """What the exam's files need from a written view."""

    messages: list[str]
    """A message for each thing that was redacted from the images."""
    header: Dataset | None
    """The header of the DICOM image to reference: the clip, or else the image that was written for it."""
    crop: VentricleCrop | None
    """The redacted region that the overview may show."""


def write_view_files(
    analysis: Analysis, frames: GreyArray | None, extras: Extras, directory: Path, sibling: Dataset | None = None
) -> WrittenView:
    """Write the view's files into `directory`. A DICOM image that has to be written joins the study of `sibling`."""
    messages: list[str] = []
    source, crop = analysis.acquisition.source, None
    header = find_source_header(source, extras.moved_sources) if extras.references_dicom else None
    write_segmentation(analysis, directory / file_names.MASKS)
    corrections = list(map(analysis.get_corrections, analysis.structures))
    if any(item.originals for item in corrections) and not any(item.irreversible_frames for item in corrections):
        write_segmentation(Draft.of(analysis).without_corrections().analysis(), directory / file_names.MODEL_MASKS)
    write_beats(analysis, directory / file_names.BEATS)
    write_curve(analysis, directory / file_names.CURVE)
    write_mean_cycle(analysis, directory / file_names.MEAN_CYCLE)
    write_landmarks(analysis, directory / file_names.LANDMARKS)
    if extras.requires_frames(is_dicom=header is not None):
        if frames is None:
            raise InputError("These files show the clip, so give its frames too.")
        if extras.references_dicom and header is None:
            header = write_dicom_image(analysis, frames, directory / file_names.DICOM_IMAGE, sibling)
        if extras.preview or extras.images or extras.gif:
            messages = write_redacted_images(analysis, frames, extras, directory)
        if extras.picture or extras.figure:
            crop, crop_messages = crop_for_overview(analysis, frames)
            messages = list(dict.fromkeys(messages + crop_messages))
    if extras.dicom_seg and header is not None:
        write_dicom_seg(analysis, header, directory / file_names.DICOM_SEG)
    return WrittenView(messages, header, crop)
