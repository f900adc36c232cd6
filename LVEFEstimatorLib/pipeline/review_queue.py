"""The cases that a reader reviews: studies, and the clips that belong to none."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.choices import PAIR_ROLES, ViewRole
from ..core.finding_catalogue import FindingCode, Status
from ..core.findings import Finding
from ..core.provenance import VIEW_NAMES, ViewName
from ..core.study_label import StudyLabel
from ..reporting.tables.results import get_row_order
from ..storage.blind_review import apply_blind_view, select_blind_revision
from ..storage.current_results import ResultRow, sort_by_review_priority
from ..storage.layout import SUMMARY_FILENAME, is_result_directory
from ..storage.repository import ResultsRepository
from ..storage.schema import MeasurementRecord, ResultRecord
from ..storage.stored_result import StoredResult
from ..storage.studies import StudyResult, build_study_results, merge_review_states
from ..utils.errors import InputError


@dataclass(frozen=True)
class ClipTile:
    """One of a study's files, as the panel offers it for selection."""

    result_directory: Path
    view: ViewName | None
    ef_percent: float | None
    remark: str
    has_masks: bool
    has_colour_flow: bool
    role: ViewRole | None
    """None unless the clip is among those under review."""


@dataclass(frozen=True)
class ReviewCase:
    results: tuple[StoredResult, ...]
    """The result of a clip or of a given pair, or those of a study's four-chamber and two-chamber clips."""
    status: Status
    study: StudyLabel | None = None
    tiles: tuple[ClipTile, ...] = ()
    selection_reasons: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return self.study.title if self.study else self.results[0].title

    @property
    def record(self) -> ResultRecord:
        """A record that holds only the status, the review state and the signature."""
        measurement = MeasurementRecord(findings=(Finding(FindingCode.UNCLASSIFIED, self.status, ""),))
        return ResultRecord(measurement, bookkeeping=merge_review_states([result.record for result in self.results]))

    @property
    def result_directories(self) -> tuple[Path, ...]:
        return tuple(result.directory for result in self.results)


def build_review_queue(
    repository: ResultsRepository, blind_reader: str | None = None, by_study: bool = True
) -> list[ReviewCase]:
    """List the cases that have masks, doubtful ones first. They reveal no other reader's work to `blind_reader`."""
    if not (rows := repository.list_rows()):
        is_clip_result = is_result_directory(repository.path)
        hint = "the folder above this one" if is_clip_result else "the --out folder of lvef analyze"
        raise InputError(f"{repository.path} holds no results. Choose {hint}.")
    rows = [rows[index] for index in get_row_order(repository.path / SUMMARY_FILENAME, rows)]
    results = {row.result.directory: apply_blind_view(row.result, blind_reader) for row in rows}
    cases = {
        directory: ReviewCase((result,), result.record.measurement.status)
        for directory, result in results.items()
        if result.record.has_masks
    }
    if blind_reader:
        rows = [replace(row, result=select_blind_revision(row.result, blind_reader)) for row in rows]
    for study in build_study_results(rows) if by_study else ():
        if len({row.record.content_key for row in study.rows}) > 1 and (roles := _assign_displayed_roles(study)):
            tiles = tuple(sorted(_build_tiles(study.rows, roles), key=_get_tile_sort_key))
            for row in study.rows:
                cases.pop(row.result.directory, None)
            case_results, status = tuple(results[directory] for directory in roles), study.record.measurement.status
            cases[next(iter(roles))] = ReviewCase(case_results, status, study.label, tiles, study.selection_reasons)
    if not cases:
        raise InputError(f"None of the results in {repository.path} has masks to review.")
    return sort_by_review_priority(cases[directory] for directory in results if directory in cases)


def _assign_displayed_roles(study: StudyResult) -> dict[Path, ViewRole]:
    """Map the directories of the results to display to their roles, the four-chamber clip first."""
    if study.given_pair:
        return {study.given_pair.result.directory: "single"}
    outlined_rows = [row for row in study.rows if row.record.has_masks]
    rows = {view.view: view.row for view in study.selected_views}
    rows |= {row.study.chosen_as: row for row in outlined_rows if row.study and row.study.chosen_as}
    if rows or not outlined_rows:
        return {rows[role].result.directory: role for role in PAIR_ROLES if role in rows}
    # No clip gives an EF, but a reader may be able to correct the outlines of one.
    row = min(outlined_rows, key=lambda row: row.record.segmentation.view not in PAIR_ROLES)
    return {row.result.directory: "single"}


def _build_tiles(rows: Iterable[ResultRow], roles: dict[Path, ViewRole]) -> Iterator[ClipTile]:
    for row in rows:
        measurement, segmentation, directory = row.record.measurement, row.record.segmentation, row.result.directory
        remark, has_colour_flow = " ".join(measurement.reasons), segmentation.provenance.colour_flow
        has_masks, role = row.record.has_masks, roles.get(directory)
        yield ClipTile(directory, segmentation.view, measurement.ef_percent, remark, has_masks, has_colour_flow, role)


def _get_tile_sort_key(tile: ClipTile) -> tuple[bool, bool, int]:
    return tile.role is None, tile.ef_percent is None, (*VIEW_NAMES, None).index(tile.view)
