"""Find two revisions of each clip, in one results directory or in two, and report each clip that is not compared."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ..core.clip import ClipSource
from ..core.regions import compute_dice
from ..export.file_names import MASKS
from ..io.masks import read_masks
from ..storage.current_results import ResultRow, list_row_revisions
from ..storage.repository import ResultsRepository
from ..storage.stored_result import StoredResult
from ..utils.errors import InputError


@dataclass(frozen=True)
class RevisionPair:
    name: str
    patient: str
    revisions: tuple[StoredResult, StoredResult]
    ed_es_dice: tuple[float | None, float | None]

    @property
    def has_identical_masks(self) -> bool:
        views = zip(*(revision.record.views.values() for revision in self.revisions), strict=True)
        return all(first.segmentation.masks_sha256 == second.segmentation.masks_sha256 for first, second in views)

    def get_values(self, field: str) -> list[Any]:
        return [getattr(revision.record.measurement, field) for revision in self.revisions]


class RevisionSelection:
    """One side of a comparison: the latest revision of each clip by `reader`, or by anyone if `reader` is None."""

    def __init__(self, name: str, repository: ResultsRepository, reader: str | None = None, offset: int = 0) -> None:
        """With an `offset` of 1, the revision before the reader's latest is selected."""
        if not repository.list_results():
            raise InputError(f"{repository.path} holds no results. Give the --out folder of lvef analyze.")
        repository.reconcile_results()
        self.name, rows = name, repository.list_rows()
        if reader is not None:
            _validate_reader(repository, rows, reader)
        self.rows: dict[Hashable, ResultRow] = {}
        self.revisions: dict[Hashable, StoredResult] = {}
        for row in rows:
            # A result need not have checksums. A clip that is listed twice counts once.
            views = row.record.views.values()
            key = tuple(view.content_key or (view.identity.source, view.segmentation.shape) for view in views)
            candidates = [row.result] if row.record.has_masks else []
            if reader is not None:
                candidates = [revision for revision in list_row_revisions(row) if revision.is_signed_by(reader)]
            if key not in self.revisions:
                self.rows[key] = row
                if len(candidates) > offset:
                    self.revisions[key] = candidates[-1 - offset]


def select_revisions(
    repositories: Sequence[ResultsRepository], readers: Sequence[str] | None
) -> tuple[RevisionSelection, RevisionSelection]:
    """A reader who is named twice for one directory is compared with their previous revision."""
    first, second = repositories[0], repositories[-1]
    if readers is None:
        names = [path.name if first.path.name != second.path.name else str(path) for path in (first.path, second.path)]
        return RevisionSelection(names[0], first), RevisionSelection(names[1], second)
    is_same_reader = readers[0].casefold() == readers[1].casefold()
    names = [f"{readers[0]} (first)", f"{readers[1]} (second)"] if is_same_reader else list(readers)
    offset = int(is_same_reader and first.path == second.path)
    return RevisionSelection(names[0], first, readers[0], offset), RevisionSelection(names[1], second, readers[1])


def find_revision_pairs(first: RevisionSelection, second: RevisionSelection) -> tuple[list[RevisionPair], list[str]]:
    """Return the clips that have an EF on both sides, and a message for each other clip."""
    pairs, notes = [], []
    for key, row in (first.rows | second.rows | first.rows).items():
        name = row.result.title
        if reason := _find_incompatibility(first, second, key):
            notes.append(f"{name} is left out: {reason}.")
            continue
        revisions = first.revisions[key], second.revisions[key]
        dice: tuple[float | None, float | None] = None, None
        try:
            dice = _compute_phase_dice(*revisions)
        except InputError as error:
            notes.append(f"{name} has no Dice. {error}")
        patient = row.record.identity.patient_code or (row.study and (row.study.uid or row.study.key)) or str(key)
        pairs.append(RevisionPair(name, patient, revisions, dice))
    return pairs, notes


def _validate_reader(repository: ResultsRepository, rows: Sequence[ResultRow], reader: str) -> None:
    revisions = [revision for row in rows for revision in list_row_revisions(row)]
    if not any(revision.is_signed_by(reader) for revision in revisions):
        signatures = (revision.record.bookkeeping.signature for revision in revisions)
        names = ", ".join(sorted({signature.reader for signature in signatures if signature and signature.reader}))
        raise InputError(f"{repository.path} has no reading by {reader}.{names and f' Its readers are: {names}.'}")


def _find_incompatibility(first: RevisionSelection, second: RevisionSelection, key: Hashable) -> str | None:
    for side in (first, second):
        if key not in side.revisions:
            return f"{side.name} has no reading of it"
        if side.revisions[key].record.measurement.ef_percent is None:
            return f"{side.name} has no EF for it"
    records = first.revisions[key].record, second.revisions[key].record
    views, other_views = (record.views for record in records)
    if views.keys() != other_views.keys() or not all(
        views[role].may_match_clip(view.segmentation.shape, view.content_key) for role, view in other_views.items()
    ):
        return "the two readings are not of the same views"
    settings = {(record.measurement.method, record.segmentation.rules or "ours") for record in records}
    return "the two readings use different volume methods or rules" if len(settings) > 1 else None


def _compute_phase_dice(*revisions: StoredResult) -> tuple[float, float]:
    """Return the mean Dice at end-diastole and end-systole, on frames that either reader chose and both outlined."""
    ed_scores, es_scores = list[float](), list[float]()
    for role, view in revisions[0].record.views.items():
        paths = (revision.get_file_path(MASKS, role) for revision in revisions)
        first, second = (read_masks(path, view.segmentation.shape, ClipSource()).cavity for path in paths)
        beats = (beat for revision in revisions for beat in revision.record.views[role].measurement.beats)
        phases = zip(*((beat.ed_frame, beat.es_frame) for beat in beats if beat.is_counted), strict=True)
        for scores, frames in zip((ed_scores, es_scores), phases, strict=True):
            pairs = ((first[frame], second[frame]) for frame in set(frames))
            scores += [compute_dice(*pair) for pair in pairs if all(mask.any() for mask in pair)]
    if not (ed_scores and es_scores):
        raise InputError("The two readers outlined different frames.")
    return fmean(ed_scores), fmean(es_scores)
