"""The typed content of result.json. docs/command-line.md defines each value. Imports nothing heavy."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self

from ..core.beat import MeasuredBeat
from ..core.body import PatientBody
from ..core.choices import PaneName, RuleSet, ViewRole
from ..core.ef_classes import EfGrade, FailureClass, SizeGrade
from ..core.finding_catalogue import FindingCode, Status
from ..core.findings import Finding, create_finding, get_worst_status
from ..core.provenance import Provenance, ViewName
from ..core.study_label import StudyLabel, merge_study_labels
from ..core.view_summary import ViewSummary
from ..core.visual_estimate import VisualEstimate
from ..utils.errors import InputError, NonApicalViewError, UnsupportedImageError
from ..utils.version import __version__
from .signatures import RevisionSignature

CORE_MEASUREMENT_FIELDS = (
    *("ef_percent", "ef_low_percent", "ef_high_percent", "ef_sd_percent", "failure_class", "edv_ml", "esv_ml"),
    *("stroke_volume_ml", "still_volume_ml", "heart_rate_bpm", "endocardial_strain_percent"),
)
GUIDELINE_MEASUREMENT_FIELDS = (
    *("bsa_m2", "edv_index_ml_m2", "esv_index_ml_m2", "ef_grade", "size_grade"),
    *("area_length_ef_percent", "area_length_edv_ml", "area_length_esv_ml"),
    *("simpson_ef_percent", "simpson_edv_ml", "simpson_esv_ml"),
    *("peak_ejection_rate_ml_s", "peak_filling_rate_ml_s", "peak_ejection_rate_edv_s", "peak_filling_rate_edv_s"),
)
MEASUREMENT_FIELDS = (*CORE_MEASUREMENT_FIELDS, *GUIDELINE_MEASUREMENT_FIELDS)
"""The values that a MeasurementRecord and a Measurement have under the same names."""

type ReviewState = Literal["accepted", "corrected"]
type Checksums = tuple[str, ...]
type ContentKey = tuple[str, ...]


def build_content_key(checksums: Checksums, pane: PaneName | None) -> ContentKey:
    """Return the key that distinguishes a clip from every other. It is empty if `checksums` is."""
    return (*checksums, pane) if checksums and pane else checksums


@dataclass(frozen=True, kw_only=True)
class MeasurementRecord:
    """What was measured. A value that is unknown or withheld is None."""

    ef_percent: float | None = None
    ef_low_percent: float | None = None
    ef_high_percent: float | None = None
    ef_sd_percent: float | None = None
    failure_class: FailureClass | None = None
    edv_ml: float | None = None
    esv_ml: float | None = None
    stroke_volume_ml: float | None = None
    still_volume_ml: float | None = None
    heart_rate_bpm: float | None = None
    endocardial_strain_percent: float | None = None
    body: PatientBody | None = None
    bsa_m2: float | None = None
    edv_index_ml_m2: float | None = None
    esv_index_ml_m2: float | None = None
    ef_grade: EfGrade | None = None
    size_grade: SizeGrade | None = None
    area_length_ef_percent: float | None = None
    area_length_edv_ml: float | None = None
    area_length_esv_ml: float | None = None
    simpson_ef_percent: float | None = None
    simpson_edv_ml: float | None = None
    simpson_esv_ml: float | None = None
    peak_ejection_rate_ml_s: float | None = None
    peak_filling_rate_ml_s: float | None = None
    peak_ejection_rate_edv_s: float | None = None
    peak_filling_rate_edv_s: float | None = None
    method: Literal["area-length", "simpson", "biplane-simpson"] | None = None
    beats: tuple[MeasuredBeat, ...] = ()
    doubtful_frames: tuple[int, ...] = ()
    findings: tuple[Finding, ...] = ()
    plane: ViewSummary | None = None
    """What loop selection and the biplane measurement need from this view."""

    @property
    def status(self) -> Status:
        return get_worst_status(self.findings)

    @property
    def reasons(self) -> list[str]:
        return [finding.text for finding in self.findings if finding.is_reason]

    @property
    def reason_codes(self) -> list[str]:
        return [finding.code.value for finding in self.findings if finding.is_reason]

    @property
    def notes(self) -> list[str]:
        return [finding.text for finding in self.findings if not finding.is_reason]


@dataclass(frozen=True, kw_only=True)
class SegmentationRecord:
    """The masks, the calibration and the settings from which the measurement follows."""

    shape: tuple[int, int, int] = (0, 0, 0)
    """Frames, rows and columns; all 0 for an input that was rejected."""
    view: ViewName | None = None
    corrected: bool = False
    automatic_ef_percent: float | None = None
    rules: RuleSet | None = None
    pixel_size_mm: tuple[float, float] | None = None
    pixel_size_from: str | None = None
    frame_rate_hz: float | None = None
    frame_times_from: str | None = None
    overrides: dict[str, Any] | None = None
    """A versioned document of its own, which `Overrides.from_record` reads."""
    provenance: Provenance = field(default_factory=Provenance)
    masks_sha256: str | None = None

    @property
    def user_edited_frames(self) -> frozenset[int]:
        """The frames whose mask or landmarks the user set."""
        overrides = self.overrides or {}
        return frozenset(map(int, (*overrides.get("corrected_frames", ()), *overrides.get("landmarks", ()))))


@dataclass(frozen=True, kw_only=True)
class ClipIdentity:
    """Which clip was measured. Only its content identifies it; the other fields say where and how it is listed."""

    source: str | None = None
    source_sha256: Checksums = ()
    pane: PaneName | None = None
    id: str | None = None
    patient_code: str | None = None
    study: StudyLabel | None = None

    @property
    def source_filename(self) -> str:
        """The last component of `source`, which may be a path of another operating system."""
        return re.split(r"[/\\]", self.source or "")[-1]


@dataclass(frozen=True)
class RunFingerprint:
    """The checksums of what `lvef analyze` was given, by which a later run resumes."""

    inputs_sha256: Checksums | None
    settings_sha256: str


@dataclass(frozen=True, kw_only=True)
class Bookkeeping:
    """How the result came to be stored."""

    software_version: str = __version__
    reviewed: ReviewState | None = None
    signature: RevisionSignature | None = None
    image_notes: tuple[str, ...] = ()
    """What redaction kept out of the images."""
    has_redacted_images: bool = True
    run: RunFingerprint | None = None
    sequence: int = 0
    """Among an input's results, the one that was requested last has the highest."""
    displaced: bool = False
    """Whether another clip has since been listed under the same ID or path."""
    file_checksums: Mapping[str, str] = field(default_factory=dict)
    """By file name, as the files were written."""


@dataclass(frozen=True)
class ResultRecord:
    """A pair has the biplane status and values, and its four-chamber view's beats, segmentation and identity."""

    measurement: MeasurementRecord = field(default_factory=MeasurementRecord)
    segmentation: SegmentationRecord = field(default_factory=SegmentationRecord)
    identity: ClipIdentity = field(default_factory=ClipIdentity)
    bookkeeping: Bookkeeping = field(default_factory=Bookkeeping)
    visual_estimate: VisualEstimate | None = None
    a4c: "ResultRecord | None" = None
    a2c: "ResultRecord | None" = None
    verdict: tuple[Finding, ...] | None = None

    @classmethod
    def from_error(cls, source: Path, error: InputError) -> Self:
        code = FindingCode.UNSUPPORTED_IMAGE if isinstance(error, UnsupportedImageError) else FindingCode.INPUT_ERROR
        return cls(
            MeasurementRecord(findings=(Finding(code, code.severity, str(error)),)),
            SegmentationRecord(view="other" if isinstance(error, NonApicalViewError) else None),
            ClipIdentity(source=str(source)),
        )

    @property
    def has_masks(self) -> bool:
        return any(self.segmentation.shape)

    @property
    def content_key(self) -> ContentKey:
        return build_content_key(self.identity.source_sha256, self.identity.pane)

    @property
    def views(self) -> dict[ViewRole, "ResultRecord"]:
        return {"a4c": self.a4c, "a2c": self.a2c} if self.a4c and self.a2c else {"single": self}

    @property
    def signature(self) -> RevisionSignature:
        """An unsigned record is its result's first revision."""
        return self.bookkeeping.signature or RevisionSignature(number=1)

    @property
    def revision_order(self) -> tuple[int, float]:
        return self.signature.number, self.signature.timestamp_s

    @property
    def has_review(self) -> bool:
        """Whether a reader has corrected or accepted this revision."""
        return bool(self.segmentation.corrected or self.bookkeeping.reviewed)

    @property
    def review_label(self) -> str:
        """A phrase such as "corrected by Ann", or "" if no one has reviewed this revision."""
        reviewed, reader = self.bookkeeping.reviewed, self.signature.reader
        return f"{reviewed} by {reader}" if reviewed and reader else reviewed or ""

    def may_match_clip(self, shape: tuple[int, ...], content_key: ContentKey) -> bool:
        """Compare the content keys, or the shapes if either key is unknown."""
        if self.content_key and content_key:
            return self.content_key == content_key
        return self.segmentation.shape == shape

    def match_views(self, other: "ResultRecord") -> dict[ViewRole, ViewRole]:
        """Map the role of each view to the role that the same clip has in `other`, one to one."""
        roles: dict[ViewRole, ViewRole] = {}
        for (role, view), (other_role, other_view) in product(self.views.items(), other.views.items()):
            is_taken = other_role in roles.values()
            if not is_taken and view.may_match_clip(other_view.segmentation.shape, other_view.content_key):
                roles.setdefault(role, other_role)
        return roles

    def with_measurement(self, **values: Any) -> Self:
        return replace(self, measurement=replace(self.measurement, **values))

    def with_segmentation(self, **values: Any) -> Self:
        return replace(self, segmentation=replace(self.segmentation, **values))

    def with_identity(self, **values: Any) -> Self:
        return replace(self, identity=replace(self.identity, **values))

    def with_bookkeeping(self, **values: Any) -> Self:
        return replace(self, bookkeeping=replace(self.bookkeeping, **values))

    def with_sources(self, views: Mapping[ViewRole, "ResultRecord"]) -> "ResultRecord":
        """Take the path, checksums and pane of each of `views`, which is keyed by this record's roles."""

        def relocate(record: ResultRecord, role: ViewRole) -> ResultRecord:
            clip = views.get(role, record).identity
            return record.with_identity(source=clip.source, source_sha256=clip.source_sha256, pane=clip.pane)

        if not (self.a4c and self.a2c):
            return relocate(self, "single")
        return replace(relocate(self, "a4c"), a4c=relocate(self.a4c, "a4c"), a2c=relocate(self.a2c, "a2c"))

    def with_sources_of(self, other: "ResultRecord") -> "ResultRecord":
        """Take the paths of those clips that `other` has too."""
        return self.with_sources({role: other.views[match] for role, match in self.match_views(other).items()})

    def with_labels_of(self, other: "ResultRecord") -> "ResultRecord":
        """Take all that follows neither from the clips nor from the masks."""
        identity, state = other.identity, other.bookkeeping
        record = self.with_identity(id=identity.id, patient_code=identity.patient_code, study=identity.study)
        return replace(record, visual_estimate=other.visual_estimate).with_bookkeeping(
            run=state.run, sequence=state.sequence, reviewed=state.reviewed, displaced=state.displaced
        )

    def with_merged_labels(self, old: ClipIdentity, new: ClipIdentity) -> Self:
        """Take the ID, the patient code and the study of `new`, or of `old` where `new` has none."""
        study = merge_study_labels(old.study, new.study)
        return self.with_identity(id=new.id or old.id, patient_code=new.patient_code or old.patient_code, study=study)

    def with_input(self, input_record: "ResultRecord") -> "ResultRecord":
        """Take the sources and labels of the request that gave this record. An error record has only its first view."""
        return self.with_sources({"single": input_record, **input_record.views}).with_labels_of(input_record)

    def with_listing_of(self, other: "ResultRecord") -> "ResultRecord":
        """List this record as `other`, a record of the same clip, is listed. Labels that `other` lacks are kept."""
        record = self.with_sources_of(other).with_merged_labels(self.identity, other.identity)
        return record.with_bookkeeping(displaced=other.bookkeeping.displaced)

    def without_measurement(self, code: FindingCode, **parameters: str) -> "ResultRecord":
        """Replace the values and findings by the one finding that says why there are no values."""
        findings = (create_finding(code, (), severity=None, **parameters),)
        a4c, a2c = (view and view.without_measurement(code, **parameters) for view in (self.a4c, self.a2c))
        measurement = MeasurementRecord(findings=findings, body=self.measurement.body, method=self.measurement.method)
        return replace(self, measurement=measurement, a4c=a4c, a2c=a2c)
