"""The modules that every exported DICOM object has: patient, study, a new series, and equipment."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from pydicom import Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import validate_value

from ..io.dicom.file import get_unvalidated_text
from ..measurement.analysis import Analysis
from ..utils.version import __version__
from .file_names import SOFTWARE_NAME

RESEARCH_USE_DISCLAIMER = "For research; not from a medical device"
# Type 2 in the Patient and General Study modules: required, but may be empty.
_REQUIRED_INHERITED_KEYWORDS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_OPTIONAL_INHERITED_KEYWORDS = ("IssuerOfPatientID", "StudyDescription")


def create_dicom_instance(sop_class: uid.UID, sibling: Dataset | None, **elements: object) -> Dataset:
    """Create an instance with `elements` in the study of `sibling`, or else in a new study of an unnamed patient."""
    now = datetime.now()
    dataset = make_dicom_dataset(
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(None),
        StudyInstanceUID=sibling.StudyInstanceUID if sibling else uid.generate_uid(None),
        SeriesInstanceUID=uid.generate_uid(None),
        InstanceNumber=1,
        ContentDate=now.strftime("%Y%m%d"),
        ContentTime=now.strftime("%H%M%S"),
        Manufacturer=SOFTWARE_NAME,
        ManufacturerModelName=SOFTWARE_NAME,
        DeviceSerialNumber="0",
        SoftwareVersions=__version__,
        SpecificCharacterSet="ISO_IR 192",
        **elements,
    )
    for keyword in (*_REQUIRED_INHERITED_KEYWORDS, *_OPTIONAL_INHERITED_KEYWORDS):
        value = _get_valid_text(sibling, keyword) if sibling else ""
        if value or keyword in _REQUIRED_INHERITED_KEYWORDS:
            setattr(dataset, keyword, value)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def save_with_pixel_data(dataset: Dataset, chunks: Iterable[bytes], path: Path) -> None:
    """Write the pixel data through a file: pydicom streams a buffer, but makes several copies of a bytes value."""
    with (raw_path := path.with_suffix(".raw")).open("w+b") as pixel_file:
        pixel_file.writelines(chunks)
        pixel_file.write(bytes(pixel_file.tell() % 2))
        pixel_file.seek(0)
        dataset.add_new("PixelData", "OB", pixel_file)
        dataset.save_as(path, enforce_file_format=True)
    raw_path.unlink()
    del dataset.PixelData


def get_instance_uids(analysis: Analysis, image: Dataset) -> tuple[str, ...]:
    """Return the UID of the cine, or of each still. `image` is the header of the clip or of its exported image."""
    return analysis.acquisition.source.sop_instance_uids or (image.SOPInstanceUID,)


def make_image_reference(image: Dataset, image_uid: str, **elements: object) -> Dataset:
    return make_dicom_dataset(ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image_uid, **elements)


def make_image_elements(shape: tuple[int, ...], bit_depth: int) -> Dataset:
    """Describe an image of the heart with `shape` frames x rows x columns of unsigned grey values."""
    frame_count, row_count, column_count = shape
    return make_dicom_dataset(
        BodyPartExamined="HEART",
        PatientOrientation="",
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        NumberOfFrames=frame_count,
        Rows=row_count,
        Columns=column_count,
        BitsAllocated=bit_depth,
        BitsStored=bit_depth,
        HighBit=bit_depth - 1,
        PixelRepresentation=0,
    )


def make_dicom_dataset(**elements: object) -> Dataset:
    """A Dataset, or a code as a tuple of value, scheme and meaning, becomes the only item of its sequence."""
    dataset = Dataset()
    for keyword, value in elements.items():
        if isinstance(value, tuple):
            value = make_dicom_dataset(CodeValue=value[0], CodingSchemeDesignator=value[1], CodeMeaning=value[2])
        setattr(dataset, keyword, [value] if isinstance(value, Dataset) else value)
    return dataset


def _get_valid_text(header: Dataset, keyword: str) -> str:
    """Return the element's value, or "" if it is invalid: anonymisers leave words in dates and codes."""
    representation = dictionary_VR(keyword)
    value = get_unvalidated_text(header, keyword)
    # The standard's first editions had separators in dates and times.
    value = value.replace({"DA": ".", "TM": ":"}[representation], "") if representation in ("DA", "TM") else value
    try:
        validate_value(representation, value, config.RAISE)
    except ValueError:
        return ""
    return "" if keyword == "PatientSex" and value not in ("M", "F", "O") else value
