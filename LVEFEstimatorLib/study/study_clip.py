"""A study's clip, independent of how its result is stored. Imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.beat import MeasuredBeat
from ..core.clip import PatientChecksums
from ..core.finding_catalogue import Status
from ..core.findings import Finding, get_worst_status
from ..core.provenance import Provenance, ViewName
from ..core.study_label import StudyLabel
from ..core.view_summary import ViewSummary


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyClip[Row]:
    """One result in a study, with all that loop selection reads of it."""

    row: Row
    """The caller's own object for this result, which this package never reads."""
    label: StudyLabel
    name: str
    """The name by which messages refer to the clip."""
    findings: Sequence[Finding] = ()
    source: str | None = None
    content_key: tuple[str, ...] = ()
    """Equal for copies of one clip, and empty if unknown."""
    patient: PatientChecksums = field(default_factory=dict)
    """Opaque tokens by DICOM keyword. Two clips with different tokens for one keyword give no biplane EF."""
    view: ViewName | None = None
    has_masks: bool = False
    is_pair: bool = False
    """Whether this is the result of two clips that the user gave as a pair."""
    is_pane: bool = False
    is_reviewed: bool = False
    """Whether a reader has corrected or accepted the result."""
    ef_percent: float | None = None
    edv_ml: float | None = None
    heart_rate_bpm: float | None = None
    beats: Sequence[MeasuredBeat] = ()
    provenance: Provenance = field(default_factory=Provenance)
    summary: ViewSummary | None = None
    """None if the result cannot be paired."""

    @property
    def status(self) -> Status:
        return get_worst_status(self.findings)

    @property
    def reasons(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_reason]
