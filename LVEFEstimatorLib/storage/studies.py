"""Each study's result, derived from the stored results of its clips. Imports nothing heavy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..core.study_label import StudyLabel
from ..study.outcomes import StudyOutcome, build_study_outcomes
from ..study.study_clip import StudyClip
from .current_results import ResultRow
from .record_builder import build_pair_record
from .schema import Bookkeeping, ResultRecord, ReviewState


@dataclass(frozen=True, kw_only=True)
class StudyResult(StudyOutcome[ResultRow]):
    record: ResultRecord
    """The biplane result, or else that of the only view, or else the reason that there is none."""
    relative_directory: str
    """The directory of the study's result, relative to the results directory."""

    @property
    def title(self) -> str:
        return self.label.title


def build_study_results(rows: Iterable[ResultRow]) -> list[StudyResult]:
    """Return the studies in the order of their first rows. The repository gives a selected pair its directory."""
    clips = (_build_study_clip(row, row.study) for row in rows if row.study)
    return list(map(_build_study_result, build_study_outcomes(clips)))


def merge_review_states(records: Sequence[ResultRecord]) -> Bookkeeping:
    """A pair is corrected if either clip is, and accepted if both are. It has the signature of the later review."""
    states = {record.bookkeeping.reviewed for record in records}
    last = max(records, key=lambda record: (bool(record.bookkeeping.reviewed), record.signature.timestamp_s))
    reviewed: ReviewState | None = "corrected" if "corrected" in states else None if None in states else "accepted"
    bookkeeping = replace(records[0].bookkeeping, run=None, sequence=0, file_checksums={})
    return replace(bookkeeping, reviewed=reviewed, signature=last.bookkeeping.signature)


def _build_study_clip(row: ResultRow, label: StudyLabel) -> StudyClip[ResultRow]:
    record, measurement = row.record, row.record.measurement
    return StudyClip(
        row=row,
        label=label,
        name=row.result.directory.name,
        findings=measurement.findings,
        source=row.source,
        content_key=record.content_key,
        view=record.segmentation.view,
        has_masks=record.has_masks,
        is_pair=bool(record.a2c),
        is_pane=bool(record.identity.pane),
        is_reviewed=record.has_review,
        ef_percent=measurement.ef_percent,
        edv_ml=measurement.edv_ml,
        heart_rate_bpm=measurement.heart_rate_bpm,
        beats=measurement.beats,
        provenance=record.segmentation.provenance,
        summary=measurement.plane,
    )


def _build_study_result(outcome: StudyOutcome[ResultRow]) -> StudyResult:
    records = [row.record for row in outcome.selected_rows]
    record = records[0] if records else ResultRecord()
    if outcome.biplane:
        record = build_pair_record(records[0], records[1], outcome.biplane, outcome.verdict).with_identity(id=None)
        record = replace(record, bookkeeping=merge_review_states(records))
    return StudyResult(
        **vars(outcome),
        record=record.with_identity(study=outcome.label).with_measurement(findings=(*outcome.reasons, *outcome.notes)),
        relative_directory=outcome.selected_rows[0].result.directory.name if len(records) == 1 else "",
    )
