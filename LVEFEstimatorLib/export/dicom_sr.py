"""The EF and the volumes as a DICOM structured report, by the template TID 1500 (PS3.16).

It has one measurement group, so that a program that looks for the EF finds exactly one. highdicom is not used to write
it, because highdicom requires pyjpegls, which needs a C++ compiler on Python 3.14.
"""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from pydicom import Dataset, config, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ..core import structures
from ..core.choices import ViewRole, get_primary
from ..core.findings import get_worst_status
from ..measurement.analysis import Analysis
from ..study.exam import Exam
from ..utils.version import __version__
from . import dicom_common
from .dicom_common import get_instance_uids, make_dicom_dataset, make_image_reference
from .file_names import SOFTWARE_NAME

_SERIES_NUMBER = 301
_DEVICE_UID = uid.UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, SOFTWARE_NAME).int}")
_DECIMALS = 2
_ENGLISH = Code("en-US", "RFC5646", "English (United States)")
_SOURCE = Code("260753009", "SCT", "Source")
_PERCENT, _MILLILITRES = Code("%", "UCUM", "percent"), Code("ml", "UCUM", "milliliter")
_PHASES = ("ed_frame", "es_frame")
# The measurement's attribute, its code and unit, and the attributes of a beat that hold its frames.
_QUANTITIES = (
    ("ef_percent", codes.LN.LeftVentricularEjectionFractionByUS, _PERCENT, _PHASES),
    ("edv_ml", codes.LN.LeftVentricularEndDiastolicVolume, _MILLILITRES, _PHASES[:1]),
    ("esv_ml", codes.LN.LeftVentricularEndSystolicVolume, _MILLILITRES, _PHASES[1:]),
    ("stroke_volume_ml", codes.SCT.StrokeVolume, _MILLILITRES, _PHASES),
)
_SINGLE_PLANE = {"area-length": codes.DCM.AreaLengthSinglePlane, "simpson": codes.DCM.MethodOfDisksSinglePlane}
_VIEWS: dict[str | None, Code] = {
    "a4c": codes.SCT.ApicalFourChamber,
    "a2c": codes.SCT.ApicalTwoChamber,
    "a3c": codes.SCT.ApicalLongAxis,
}
# A content item's value type, and the element that holds its value.
_VALUE_ELEMENTS: dict[type, tuple[str, str]] = {
    Code: ("CODE", "ConceptCodeSequence"),
    Dataset: ("IMAGE", "ReferencedSOPSequence"),
    uid.UID: ("UIDREF", "UID"),
    str: ("TEXT", "TextValue"),
}
type _Sources = list[tuple[Analysis, Dataset]]
"""Each clip that the SR refers to, with its header."""
type _Relationship = Literal["CONTAINS", "HAS CONCEPT MOD", "HAS OBS CONTEXT", "INFERRED FROM"]


def write_dicom_sr(exam: Exam[Analysis], headers: Mapping[ViewRole, Dataset], path: Path) -> None:
    """Write the SR. `headers` holds each clip's header, or that of any one of its stills."""
    # The SR joins the first clip's study. A DICOM clip has a patient, and an image that we generated has none.
    roles = sorted(headers, key=lambda role: not exam.views[role].acquisition.source.sop_instance_uids)
    if get_worst_status(exam.verdict) == "withheld":
        # The other clip may be another patient's.
        roles = roles[:1]
    sources = [(exam.views[role], headers[role]) for role in roles]
    # An anonymiser may have left a UID that is not valid. It must be named as it is, and not be quoted in a log.
    with config.disable_value_validation():
        document = dicom_common.create_dicom_instance(
            uid.ComprehensiveSRStorage,
            headers[roles[0]],
            Modality="SR",
            SeriesNumber=_SERIES_NUMBER,
            SeriesDescription=f"Left ventricular ejection fraction ({exam.measurement.status})",
            ReferencedPerformedProcedureStepSequence=[],
            PerformedProcedureCodeSequence=[],
            CompletionFlag="COMPLETE",
            VerificationFlag="UNVERIFIED",
            PreliminaryFlag="PRELIMINARY",
        )
        current_study, *other_studies = _list_evidence(sources)
        document.CurrentRequestedProcedureEvidenceSequence = [current_study]
        if other_studies:
            document.PertinentOtherEvidenceSequence = other_studies
        document.update(_make_root(exam, sources))
        document.save_as(path, enforce_file_format=True)


def _make_root(exam: Exam[Analysis], sources: _Sources) -> Dataset:
    group = _make_container("CONTAINS", codes.DCM.MeasurementGroup, _list_group_items(exam, sources), "1501")
    children = [
        _make_value_item("HAS CONCEPT MOD", codes.DCM.LanguageOfContentItemAndDescendants, _ENGLISH),
        _make_value_item("HAS OBS CONTEXT", codes.DCM.ObserverType, codes.DCM.Device),
        _make_value_item("HAS OBS CONTEXT", codes.DCM.DeviceObserverUID, _DEVICE_UID),
        _make_value_item("HAS OBS CONTEXT", codes.DCM.DeviceObserverName, SOFTWARE_NAME),
        _make_value_item("HAS CONCEPT MOD", codes.DCM.ProcedureReported, codes.SCT.Echocardiography),
        _make_container("CONTAINS", codes.DCM.ImagingMeasurements, [group]),
    ]
    return _make_container(None, codes.DCM.ImagingMeasurementReport, children, "1500")


def _list_group_items(exam: Exam[Analysis], sources: _Sources) -> Iterator[Dataset]:
    measurement, primary_view = exam.measurement, get_primary(exam.views)
    yield _make_value_item("HAS OBS CONTEXT", codes.DCM.TrackingIdentifier, structures.LV_CAVITY.name)
    yield _make_value_item("HAS OBS CONTEXT", codes.DCM.TrackingUniqueIdentifier, uid.generate_uid(None))
    method = codes.DCM.MethodOfDisksBiplane if exam.is_biplane else _SINGLE_PLANE[primary_view.overrides.method]
    yield _make_value_item("HAS CONCEPT MOD", codes.SCT.MeasurementMethod, method)
    yield _make_value_item("HAS CONCEPT MOD", codes.SCT.FindingSite, Code(*structures.VENTRICLE_CODE))

    yield _make_value_item("HAS CONCEPT MOD", codes.DCM.AlgorithmName, SOFTWARE_NAME)
    yield _make_value_item("HAS CONCEPT MOD", codes.DCM.AlgorithmVersion, __version__)
    models = dict.fromkeys((view.provenance.model_name, view.provenance.model_sha256) for view in exam.views.values())
    for name, sha256 in models:
        if sha256:
            yield _make_value_item("HAS CONCEPT MOD", codes.DCM.AlgorithmParameters, f"Model {name}, SHA-256 {sha256}")

    for attribute, code, unit, phases in _QUANTITIES:
        if (value := getattr(measurement, attribute)) is not None:
            yield _make_numeric_item(code, round(float(value), _DECIMALS), unit, _list_references(sources, phases))
    for view_name in exam.views if exam.is_biplane else [primary_view.provenance.view]:
        if view_name in _VIEWS:
            yield _make_value_item("CONTAINS", codes.DCM.ImageView, _VIEWS[view_name])
    for reference in _list_references(sources, _PHASES):
        yield _make_value_item("CONTAINS", _SOURCE, reference)

    yield _make_value_item("CONTAINS", codes.DCM.QualityAssessment, measurement.status)
    is_corrected = any(view.overrides.has_corrections for view in exam.views.values())
    remarks = ["A person has corrected this result."] * is_corrected
    for comment in (*measurement.reasons, *measurement.notes, *remarks, f"{dicom_common.RESEARCH_USE_DISCLAIMER}."):
        yield _make_value_item("CONTAINS", codes.DCM.Comment, comment)


def _list_references(sources: _Sources, phases: tuple[str, ...]) -> Iterator[Dataset]:
    """Refer to the frames at `phases` of the beats that count, or to the entire clip if no beat counts."""
    for analysis, header in sources:
        instances = get_instance_uids(analysis, header)
        frames = sorted({getattr(beat, phase) for beat in analysis.measurement.used_beats for phase in phases})
        if len(instances) > 1:
            yield from (make_image_reference(header, instances[index]) for index in frames or range(len(instances)))
        else:
            frame_numbers = {"ReferencedFrameNumber": [index + 1 for index in frames]} if frames else {}
            yield make_image_reference(header, instances[0], **frame_numbers)


def _list_evidence(sources: _Sources) -> list[Dataset]:
    """Return one item for each study, in the order of `sources`, with its series and their instances."""
    studies: dict[str, dict[str, dict[str, Dataset]]] = {}
    for analysis, header in sources:
        instances = studies.setdefault(header.StudyInstanceUID, {}).setdefault(header.SeriesInstanceUID, {})
        for instance_uid in get_instance_uids(analysis, header):
            instances[instance_uid] = make_image_reference(header, instance_uid)
    return [
        make_dicom_dataset(
            StudyInstanceUID=study_uid,
            ReferencedSeriesSequence=[
                make_dicom_dataset(SeriesInstanceUID=series_uid, ReferencedSOPSequence=list(instances.values()))
                for series_uid, instances in series.items()
            ],
        )
        for study_uid, series in studies.items()
    ]


def _make_item(relationship: _Relationship | None, name: Code, value_type: str, **elements: object) -> Dataset:
    """Return a content item (PS3.3 C.17.3 and C.18). `relationship` is None for the root."""
    item = make_dicom_dataset(ValueType=value_type, ConceptNameCodeSequence=name, **elements)
    if relationship:
        item.RelationshipType = relationship
    return item


def _make_value_item(relationship: _Relationship, name: Code, value: Code | Dataset | str) -> Dataset:
    value_type, keyword = next(names for kind, names in _VALUE_ELEMENTS.items() if isinstance(value, kind))
    return _make_item(relationship, name, value_type, **{keyword: value})


def _make_numeric_item(name: Code, value: float, unit: Code, references: Iterable[Dataset]) -> Dataset:
    quantity = make_dicom_dataset(MeasurementUnitsCodeSequence=unit, NumericValue=value, FloatingPointValue=value)
    images = [_make_value_item("INFERRED FROM", codes.DCM.SourceOfMeasurement, image) for image in references]
    return _make_item("CONTAINS", name, "NUM", MeasuredValueSequence=quantity, ContentSequence=images)


def _make_container(relationship: _Relationship | None, name: Code, items: Iterable[Dataset], tid: str = "") -> Dataset:
    """`tid` identifies a template of PS3.16."""
    container = _make_item(relationship, name, "CONTAINER", ContinuityOfContent="CONTINUOUS")
    container.ContentSequence = list(items)
    if tid:
        container.ContentTemplateSequence = [make_dicom_dataset(MappingResource="DCMR", TemplateIdentifier=tid)]
    return container
