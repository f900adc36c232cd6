"""The fields of a DICOM header that group files into clips and studies. Imports nothing that Slicer lacks."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

from pydicom import Dataset, uid

from .file import get_frame_count, get_regions, get_unvalidated_text
from .frame_count import read_header_with_frame_count

_PATIENT_KEYWORDS = ("PatientID", "PatientBirthDate", "PatientName")
_ULTRASOUND_MODALITIES = ("US", "OT", "SC", "")
# PS3.3 C.8.5.5.1: the regions of an M-mode and of spectral Doppler.
_TRACE_REGION_FORMATS = frozenset({2, 3})


@dataclass(frozen=True)
class DicomSummary:
    is_image: bool
    """False for a report, a segmentation, an index and the like. An image that is truncated still counts."""
    modality: str
    frame_count: int
    grouping_key: tuple[object, ...]
    """The same for all the frames of one clip."""
    study_uid: str
    stage_number: int
    """The stage of a stress echo, and otherwise 0."""
    stage_name: str
    date: str = field(repr=False)
    patient_id: str = field(repr=False)
    patient: dict[str, str] = field(repr=False)

    @property
    def may_be_ultrasound(self) -> bool:
        return self.modality in _ULTRASOUND_MODALITIES


def read_dicom_summary(path: Path) -> DicomSummary | None:
    """Return None if the header cannot be read. read_clip reports the cause."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return _summarise_header(read_header_with_frame_count(path))
    except Exception:
        return None


def read_patient_identifiers(header: Dataset) -> dict[str, str]:
    """Return the identifiers that are present, keyed by keyword and normalised for comparison."""
    values = {keyword: get_unvalidated_text(header, keyword).strip(" ^").casefold() for keyword in _PATIENT_KEYWORDS}
    return {keyword: value for keyword, value in values.items() if value}


def _summarise_header(header: Dataset) -> DicomSummary:
    def get_text(keyword: str) -> str:
        return get_unvalidated_text(header, keyword).strip()

    sop_class = uid.UID(get_text("SOPClassUID") or get_unvalidated_text(header.file_meta, "MediaStorageSOPClassUID"))
    is_image = bool(header.get("Rows")) or not sop_class or "Image Storage" in sop_class.name or not sop_class.is_valid
    formats = _TRACE_REGION_FORMATS.intersection(region.get("RegionSpatialFormat") for region in get_regions(header))
    stage_names = [get_unvalidated_text(code, "CodeMeaning") for code in header.get("StageCodeSequence") or []]
    stage = int(get_text("StageNumber")) if get_text("StageNumber").isdecimal() else 0
    return DicomSummary(
        is_image=is_image and get_text("Modality") != "SEG",
        modality=get_text("Modality"),
        frame_count=get_frame_count(header),
        grouping_key=(*map(get_text, ("SeriesInstanceUID", "Rows", "Columns")), formats, stage, get_text("ViewName")),
        study_uid=get_text("StudyInstanceUID"),
        stage_number=stage,
        stage_name=get_text("StageName") or next(iter(stage_names), ""),
        date=get_text("StudyDate"),
        patient_id=get_text("PatientID"),
        patient=read_patient_identifiers(header),
    )
