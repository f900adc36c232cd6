"""Which results the tables and the report show, and which revision of each. Imports nothing heavy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from ..core.finding_catalogue import FindingCode
from ..core.study_label import StudyLabel
from .identity import get_location_key, group_result_histories
from .schema import ClipIdentity, ResultRecord
from .stored_result import ResultState, StoredResult

type RecencyKey = Callable[[StoredResult], tuple[int, bool, list[int | str]]]
"""Orders results by when they were requested: see `ResultsRepository.get_recency_key`."""

# A number that may be wrong is more urgent than none.
_STATUS_PRIORITY = ("review", "withheld", "error", "ok")
_DISPLACED_REMARK = (
    "Its path or ID now stands for a clip that is not known to be the same. The result is kept for its reading."
)
CONFLICT_REMARK = (
    "Two readings were saved on different computers before either had synced. The row shows the later one, and "
    "readings.csv lists both."
)


class _HasRecord(Protocol):
    @property
    def record(self) -> ResultRecord: ...


@dataclass(frozen=True)
class ResultRow:
    result: StoredResult
    history: tuple[StoredResult, ...]
    """All the results of the row's clip."""
    source: str | None
    id: str | None
    """Both are None once they stand for another clip."""
    remark: str | None = None
    study: StudyLabel | None = None
    """None once the clip has been displaced. It is the same whichever revision is shown."""

    @property
    def record(self) -> ResultRecord:
        return self.result.record


def select_preferred_result(results: Iterable[StoredResult], recency_key: RecencyKey) -> StoredResult:
    """Select among one clip's results the one reviewed last, or else the most recent."""

    def get_rank(result: StoredResult) -> tuple[bool, float, tuple[object, ...]]:
        is_reviewed = ResultState.REVIEWED in result.state
        return is_reviewed, is_reviewed and result.revision_timestamp_s, recency_key(result)

    return max(results, key=get_rank)


def build_result_rows(results: Iterable[StoredResult], recency_key: RecencyKey) -> list[ResultRow]:
    """Return one row for each input, and one for each displaced result that holds a reader's work."""
    histories = sorted(group_result_histories(results), key=lambda history: max(map(recency_key, history.results)))
    rows = [_build_row(history.results, recency_key) for history in histories]
    current_rows = [row for row in rows if ResultState.DISPLACED not in row.result.state]
    rows_by_location = {get_location_key(row.result): row for row in current_rows}
    readable_rows = (row for row in current_rows if row.record.has_masks or row.record.content_key)
    records_by_source = {row.source: row.record for row in readable_rows}
    listed_rows = []
    for row in rows:
        record, newest = row.record, records_by_source.get(row.source, row.record)
        is_same_file = _get_file_key(record) == _get_file_key(newest)
        panes = record.identity.pane, newest.identity.pane
        # The results of a file's panes replace the result of the entire file, and vice versa.
        is_regrouped = row.source and any(panes) and not (is_same_file and all(panes))
        is_older = record.bookkeeping.sequence < newest.bookkeeping.sequence
        if rows_by_location.get(get_location_key(row.result)) is not row or (is_regrouped and is_older):
            if row.result.state & (ResultState.REVIEWED | ResultState.EXPORTED):
                listed_rows.append(replace(row, source=None, id=None, study=None, remark=_DISPLACED_REMARK))
        elif row.source and record.has_masks and not is_same_file:
            listed_rows.append(replace(row, source=None, study=None, remark=_DISPLACED_REMARK))
        else:
            listed_rows.append(row)
    return listed_rows


def _build_row(results: list[StoredResult], recency_key: RecencyKey) -> ResultRow:
    result, newest, remark = select_preferred_result(results, recency_key), max(results, key=recency_key), None
    if newest is not result and ResultState.FAILED in newest.state:
        remark = f"A later run gave no result: see the folder {newest.directory.name}."
    elif ResultState.CONFLICTED in result.state:
        remark = CONFLICT_REMARK
    identity = result.record.identity
    return ResultRow(result, tuple(results), identity.source, identity.id, remark, identity.study)


def _get_file_key(record: ResultRecord) -> object:
    return record.identity.source_sha256 or record.segmentation.shape


def list_row_revisions(row: ResultRow) -> list[StoredResult]:
    """List the revisions of the row's clip, the earliest first. An overwritten directory may hold other clips' too."""
    revisions: dict[object, StoredResult] = {}
    for result in sorted(row.history, key=lambda item: (item.revision_timestamp_s, item.record.bookkeeping.sequence)):
        for revision in result.revisions or [result] * result.record.has_masks:
            if revision.record.content_key in (row.record.content_key, ()):
                # A sync service may have duplicated the entire directory.
                signature, masks_sha256 = revision.record.signature, revision.record.segmentation.masks_sha256
                revisions[(signature, masks_sha256) if signature.time else id(revision)] = revision
    return list(revisions.values())


def with_reader_revision(row: ResultRow, reader: str) -> ResultRow:
    """Show the latest revision by `reader`, or no values if there is none."""
    if revisions := [revision for revision in list_row_revisions(row) if revision.is_signed_by(reader)]:
        return replace(row, result=revisions[-1], remark=None if row.remark == CONFLICT_REMARK else row.remark)
    if not row.record.has_masks:
        return row
    identity = row.record.identity
    record = ResultRecord(identity=ClipIdentity(source=identity.source, id=identity.id, pane=identity.pane))
    record = record.without_measurement(FindingCode.NO_READING_BY_READER, reader=reader)
    return replace(row, result=StoredResult(row.result.directory, record))


def sort_by_review_priority[Item: _HasRecord](items: Iterable[Item]) -> list[Item]:
    """Sort by status, with the items that a reader has reviewed last."""

    def get_priority(item: Item) -> tuple[bool, int]:
        return bool(item.record.bookkeeping.reviewed), _STATUS_PRIORITY.index(item.record.measurement.status)

    return sorted(items, key=get_priority)
