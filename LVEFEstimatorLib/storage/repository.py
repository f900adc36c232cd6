"""The results directory. Every change to it goes through here, under its lock. Imports nothing heavy."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.choices import PairRole
from ..core.study_label import StudyLabel
from ..export.file_names import FIGURES, OVERVIEW
from ..io.checksums import compute_clip_checksums
from ..io.file_types import make_natural_sort_key
from ..utils.atomic_write import create_file_lock, create_staging_directory
from ..utils.errors import InputError
from ..utils.files import to_absolute_path, translate_disk_errors
from . import layout, pair_directories
from .current_results import ResultRow, build_result_rows
from .identity import match_results_to_inputs
from .migrations import result_directories as migrations
from .migrations.clip_identification import LegacyResultIndex, complete_checksums
from .migrations.tables import read_listed_directory_names
from .pair_directories import is_directory_in_use, list_pair_results
from .patient_groups import separate_patients
from .reconciliation import needs_reconciliation, reconcile_result
from .revisions import commit_revision, list_identified_records, remove_identifiers, rewrite_record
from .schema import ResultRecord
from .signatures import RevisionSignature
from .snapshot import ResultsSnapshot
from .stored_result import StoredResult
from .studies import StudyResult, build_study_results

if TYPE_CHECKING:
    from filelock import BaseFileLock

_LOCK_TIMEOUT_S = 600
# What loading a result may have to do first, as pairs of a condition and its action.
_LOAD_STEPS: tuple[tuple[Callable[[StoredResult], bool], Callable[[StoredResult, Sequence[Path]], None]], ...] = (
    (migrations.lacks_revisions, migrations.archive_first_revision),
    (needs_reconciliation, reconcile_result),
    (migrations.lacks_study_values, migrations.add_study_values),
)


class ResultsRepository:
    """The methods whose names start with `list`, `find`, `get` or `has`, and `load_snapshot`, write nothing."""

    def __init__(self, path: str | Path) -> None:
        self.path = to_absolute_path(path)
        self.search_roots = [self.path.parent]
        """Where to look for clips that have moved."""
        self.errors: dict[str, None] = {}
        """A message for each result whose files could not be brought up to date."""

    @property
    def has_report(self) -> bool:
        return (self.path / layout.REPORT_FILENAME).exists()

    @property
    def has_overviews(self) -> bool:
        return any(any(self.path.glob(f"*/{name}")) for name in (OVERVIEW, *FIGURES))

    def list_results(self, excluded_names: Container[str] = ()) -> list[StoredResult]:
        directories = (path for path in sorted(self.path.glob("[!.]*/")) if path.name not in excluded_names)
        return list(filter(None, map(StoredResult.from_directory, directories)))

    def list_rows(self) -> list[ResultRow]:
        """List the rows in the order in which their results were requested."""
        return separate_patients(build_result_rows(self.list_results(), self.get_recency_key), self.search_roots)

    def load_snapshot(self) -> ResultsSnapshot:
        return self._build_snapshot(self.list_rows(), dict(list_pair_results(self.path)))

    def get_recency_key(self, result: StoredResult) -> tuple[int, bool, list[int | str]]:
        """Return a key that is higher for a result that was requested later."""
        sequence, name = result.record.bookkeeping.sequence, result.directory.name
        return sequence, not sequence and name in self._listed_directory_names, make_natural_sort_key(name)

    def find_unused_directory(self, name: str, taken_names: Container[str] = ()) -> Path:
        return layout.find_unused_directory(self.path, name, taken_names)

    def create_staging_directory(self) -> AbstractContextManager[Path]:
        return create_staging_directory(self.path)

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other processes, so that what is read inside the block stays true. The lock is reentrant."""
        with translate_disk_errors(self.path), ExitStack() as stack:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(self._lock)
            except TimeoutError as error:
                message = f"Another LVEFEstimator keeps {self.path} busy. Try again once it has ended."
                raise InputError(message) from error
            yield

    def load_current_result(self, directory: Path) -> StoredResult | None:
        """Load a result after migrating and reconciling it. One that cannot be written is loaded as it is."""
        with translate_disk_errors(directory):
            result = StoredResult.from_directory(directory)
            if result is None or not any(is_needed(result) for is_needed, _ in _LOAD_STEPS):
                return result
        with self._collect_errors(), self.acquire_lock():
            for is_needed, run_step in _LOAD_STEPS:
                if (result := StoredResult.from_directory(directory)) and is_needed(result):
                    run_step(result, self.search_roots)
        return StoredResult.from_directory(directory)

    def reconcile_results(self) -> bool:
        """Bring every result up to date, and return whether any has changed."""
        changes = [result != self.load_current_result(result.directory) for result in self.list_results()]
        return self._move_pair_edits_to_clips() or any(changes)

    def update_record(self, directory: Path, change: Callable[[ResultRecord], ResultRecord]) -> None:
        """Change what does not follow from the masks, such as the clip's path. This adds no revision."""
        if (result := StoredResult.from_directory(directory)) and change(result.record) != result.record:
            with self.acquire_lock():
                if result := StoredResult.from_directory(directory):
                    rewrite_record(result, change(result.record))

    def add_revision(self, directory: Path, staged: StoredResult, signature: RevisionSignature) -> StoredResult:
        """Append `staged` to the result in `directory`, which may be new."""
        with self.acquire_lock():
            if (result := self.load_current_result(directory)) and migrations.lacks_revisions(result):
                raise InputError(f"The present reading in {directory} could not be kept. {' '.join(self.errors)}")
            return commit_revision(directory, staged.directory, staged.record, signature)

    def add_export(self, name: str, staged: StoredResult, signature: RevisionSignature) -> StoredResult:
        """Add `staged` in a new directory. If its clip has a row already, it takes that row."""
        with self.acquire_lock():
            results, record, identity = self.list_results(), staged.record, staged.record.identity
            matches = sorted(match_results_to_inputs([record], results)[0], key=self.get_recency_key)
            content_key = record.content_key
            same_clip = [result for result in matches if content_key and result.record.content_key == content_key]
            other_clips = [result for result in matches if result not in same_clip]
            # The file may have been moved or replaced since the clip was loaded.
            is_source_gone = identity.source_sha256 not in ((), compute_clip_checksums(Path(identity.source or "")))
            if not same_clip:
                record = record.with_bookkeeping(displaced=is_source_gone and bool(other_clips))
            elif is_source_gone:
                record = record.with_listing_of(same_clip[-1].record)
            else:
                listing = same_clip[-1].record.with_sources_of(record).with_bookkeeping(displaced=False)
                record = record.with_listing_of(listing)
            for result in same_clip:
                self.update_record(result.directory, partial(ResultRecord.with_listing_of, other=record))
            sequence = 1 + max((result.record.bookkeeping.sequence for result in results), default=0)
            staged = replace(staged, record=record.with_bookkeeping(sequence=sequence))
            result = self.add_revision(self.find_unused_directory(name), staged, signature)
            if content_key and not is_source_gone:
                self.mark_displaced(other_clips)
            return result

    def mark_displaced(self, results: Iterable[StoredResult]) -> None:
        """Record that another clip has taken their location, so that they do not return to it when that clip moves."""
        for result in results:
            self.update_record(result.directory, partial(ResultRecord.with_bookkeeping, displaced=True))

    def identify_legacy_results(
        self, index: LegacyResultIndex, results: Iterable[StoredResult], fresh: StoredResult
    ) -> list[Path]:
        """Complete the checksums of the results that prove to be of the clip of `fresh`. Return their directories."""
        matches = index.find_matches(results, fresh)
        for directory, views in matches:
            with self.acquire_lock():
                if result := StoredResult.from_directory(directory):
                    complete_checksums(result, views)
        return [directory for directory, _ in matches]

    def remove_identifiers(self, results: Iterable[StoredResult]) -> None:
        """Remove the patient ID and the study date from `results` and from all their revisions."""
        for result in results:
            with self._collect_errors(), translate_disk_errors(result.directory):
                if list_identified_records(result.directory):
                    with self.acquire_lock():
                        remove_identifiers(result.directory)

    def select_study_clip(self, directory: Path, role: PairRole) -> None:
        """Make the clip of the result in `directory` its study's clip for `role`, whatever loop selection says."""
        with self.acquire_lock():
            rows = self._save_study_labels(self.list_rows())
            label = (result := StoredResult.from_directory(directory)) and result.record.identity.study
            if not (result and label and result.record.has_masks):
                raise InputError("Only a clip that has been outlined can be chosen for its study.")
            rows = [row for row in rows if row.study and row.study.key == label.key]
            if pair_name := next((row.result.directory.name for row in rows if row.record.a2c), None):
                raise InputError(
                    f"This study's result is the pair that was exported or given in the folder {pair_name}. To choose "
                    "other clips, first move that folder out of the folder of results."
                )
            for other in self.list_results():
                study, is_selected = other.record.identity.study, other.directory == directory
                if study and study.key == label.key and (is_selected or study.chosen_as == role):
                    self._set_study_label(other.directory, replace(study, chosen_as=role if is_selected else None))

    def update_studies(self) -> ResultsSnapshot:
        """Bring the study labels and the directories in `studies/` up to date, and return the snapshot after that."""
        with self.acquire_lock():
            self._move_pair_edits_to_clips()
            rows = self._save_study_labels(self.list_rows())
            clip_results = {row.record.content_key: row.result for row in rows}
            pairs = {
                pair.directory: (key, migrations.add_pair_checksums(pair, clip_results))
                for key, pair in list_pair_results(self.path)
            }
            snapshot = self._build_snapshot(rows, dict(pairs.values()))
            for study in (study for study in snapshot.studies if study.biplane):
                _, previous = pairs.pop(self.path / study.relative_directory, (None, None))
                with self._collect_errors():
                    pair_directories.write_pair_directory(study, self.path / study.relative_directory, previous)
            for _, pair in pairs.values():
                with self._collect_errors():
                    pair_directories.remove_pair_directory(pair)
            return snapshot

    def write_missing_exam_files(self, studies: Iterable[StudyResult]) -> None:
        """Write the overviews and DICOM reports of selected pairs. This is slow, so it holds the lock only briefly."""
        for study in (study for study in studies if study.biplane):
            if extras := pair_directories.find_missing_extras(study, directory := self.path / study.relative_directory):
                message_prefix = f"{study.relative_directory} lacks its overview or its DICOM report. "
                with self._collect_errors(message_prefix), self.create_staging_directory() as parent:
                    staged_directory = pair_directories.stage_exam_files(study, extras, self.search_roots, parent)
                    with self.acquire_lock():
                        pair_directories.publish_exam_files(study, directory, staged_directory)

    def _build_snapshot(self, rows: list[ResultRow], pairs: dict[str, StoredResult]) -> ResultsSnapshot:
        studies, parent, taken_names = build_study_results(rows), self.path / layout.STUDIES_DIRECTORY_NAME, set[str]()
        for index, study in enumerate(studies):
            if study.biplane:
                name = "_".join(filter(None, (study.label.name, study.label.stage)))
                if pair := pairs.get(study.label.key):
                    directory = pair.directory
                else:
                    directory = layout.find_unused_directory(parent, name, taken_names, is_directory_in_use)
                taken_names.add(directory.name.lower())
                studies[index] = replace(study, relative_directory=f"{parent.name}/{directory.name}")
        return ResultsSnapshot(self.path, rows, studies, None, rows)

    def _move_pair_edits_to_clips(self) -> bool:
        """Return whether another program had changed any masks in `studies/`."""
        with translate_disk_errors(self.path):
            pairs = [pair for _, pair in list_pair_results(self.path) if pair.find_modified_mask_files()]
        clip_results = {row.record.content_key: row.result for row in reversed(self.list_rows() if pairs else [])}
        for pair in pairs:
            with self._collect_errors(), self.acquire_lock():
                pair_directories.move_edits_to_clips(pair, clip_results, self.load_current_result)
        return bool(pairs)

    def _save_study_labels(self, rows: list[ResultRow]) -> list[ResultRow]:
        """Store what `separate_patients` has found, which stays true after the clips are gone."""
        changed_rows = [row for row in rows if row.study not in (None, row.record.identity.study)]
        for row in changed_rows:
            for result in row.history:
                with self._collect_errors():
                    self._set_study_label(result.directory, row.study)
        return self.list_rows() if changed_rows else rows

    def _set_study_label(self, directory: Path, label: StudyLabel | None) -> None:
        self.update_record(directory, partial(ResultRecord.with_identity, study=label))

    @contextmanager
    def _collect_errors(self, message_prefix: str = "") -> Iterator[None]:
        """An error in one result must not stop the others."""
        try:
            yield
        except InputError as error:
            self.errors[f"{message_prefix}{error}"] = None

    @cached_property
    def _lock(self) -> "BaseFileLock":
        return create_file_lock(self.path / layout.LOCK_FILENAME, _LOCK_TIMEOUT_S)

    @cached_property
    def _listed_directory_names(self) -> set[str]:
        return read_listed_directory_names(self.path)
