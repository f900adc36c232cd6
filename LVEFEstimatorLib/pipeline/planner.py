"""Deciding what each request of a run needs, and committing its result. Others may change the results meanwhile."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ..core.study_label import StudyLabel
from ..storage.identity import match_results_to_inputs
from ..storage.migrations.clip_identification import LegacyResultIndex
from ..storage.repository import ResultsRepository
from ..storage.schema import ResultRecord, ReviewState
from ..storage.signatures import IMPORTED_MASKS_READER, MODEL_READER, RevisionSignature, create_signature
from ..storage.stored_result import ResultState, StoredResult
from ..utils.atomic_write import create_unique_subdirectory
from .request import AnalysisRequest
from .resume import ResumeState
from .tasks import ReusedView, Task, TaskResult


class RequestOutcome(NamedTuple):
    request: AnalysisRequest
    result: StoredResult
    disposition: Literal["analysed", "finished", "corrected"]
    """The last two are results of an earlier run."""
    summary_lines: tuple[str, ...] = ()


@dataclass
class _RequestState:
    request: AnalysisRequest
    input_record: ResultRecord
    result_directories: list[Path] = field(default_factory=list)
    new_directory: Path | None = None
    """Chosen before the analysis, so that names do not depend on which clip finishes first."""


class CohortPlanner:
    def __init__(self, repository: ResultsRepository, requests: Sequence[AnalysisRequest], overwrite: bool) -> None:
        self._repository, self._overwrite = repository, overwrite
        results = repository.list_results()
        self._known_names = {result.directory.name for result in results}
        self._sequence = max((result.record.bookkeeping.sequence for result in results), default=0)
        self._allocated_names: set[str] = set()
        self._stored_labels: dict[StudyLabel, StudyLabel] = {}
        """For each study of this run, the label under which any of its clips is stored already."""
        # With nothing to resume, the clips need not be read twice.
        self._states: dict[AnalysisRequest, _RequestState] = {}
        for request in requests:
            checksums = None if results else dict.fromkeys(request.recordings, ())
            self._states[request] = _RequestState(request, request.build_input_record(checksums))
        matched_names = self._match_results(results, list(self._states.values()))
        unidentified_keys = {item.study.base_key for item in requests if item.study and not item.include_identifiers}
        for result in (result for result in results if result.directory.name not in matched_names):
            if (study := result.record.identity.study) and study.base_key in unidentified_keys:
                repository.remove_identifiers([result])
        self._new_states = {request: [state] for request, state in self._states.items() if not state.result_directories}
        current_results = list(filter(None, (repository.load_current_result(result.directory) for result in results)))
        self._corrected_views = {
            view.content_key: ReusedView(result.latest_revision, role)
            for result in current_results
            if result.revision_number == result.latest_revision.revision_number
            for role, view in result.latest_revision.record.views.items()
            if view.segmentation.corrected and view.content_key
        }
        unmatched_results = [result for result in current_results if result.directory.name not in matched_names]
        self._legacy_results = LegacyResultIndex(unmatched_results)
        # The results of panes and stills are matched only once their input has been split.
        self._unmatched_results = {result.directory.name: result for result in unmatched_results}
        self._unmatched_names: dict[object, list[str]] = defaultdict(list)
        for result in unmatched_results:
            for key in _list_lookup_keys(result.record):
                self._unmatched_names[key].append(result.directory.name)

    @property
    def new_directory_names(self) -> list[str]:
        """The result directories of the inputs that had no row before, in the order of the inputs."""
        states = (state for states in self._new_states.values() for state in states)
        return [path.name for state in states for path in state.result_directories]

    def plan_request(self, request: AnalysisRequest, staging_directory: Path) -> RequestOutcome | Task:
        state = self._states[request]
        resume = self._load_resume_state(state)
        if resume.reusable_result:
            resume = self._identify_legacy_results(state, resume, resume.reusable_result)
        if resume.reusable_result:
            return self._reuse_result(resume, resume.reusable_result)
        state.new_directory = self._allocate_directory(request)
        return _create_task(resume, staging_directory)

    def split_request(self, request: AnalysisRequest, task_result: TaskResult) -> list[AnalysisRequest]:
        """Add the subrequests that are not requests already, and return them."""
        checksums = dict.fromkeys(request.recordings, task_result.record.identity.source_sha256)
        states = [
            _RequestState(item, item.build_input_record(checksums if item.clip == request.clip else None))
            for item in task_result.subrequests
            if item not in self._states
        ]
        keys = (key for state in states for key in _list_lookup_keys(state.input_record))
        names = {name for key in keys for name in self._unmatched_names[key]}
        for name in self._match_results(list(filter(None, map(self._unmatched_results.get, sorted(names)))), states):
            del self._unmatched_results[name]
        self._states |= {state.request: state for state in states}
        self._new_states[request] = [state for state in states if not state.result_directories]
        return [state.request for state in states]

    def commit_task_result(self, task: Task, task_result: TaskResult) -> RequestOutcome | Task:
        """Commit the result, unless a reader's work has come first meanwhile, which may call for another task."""
        request, state, record = task.request, self._states[task.request], task_result.record
        # The worker knows best what the files held, unless it crashed.
        if run := record.bookkeeping.run:
            state.input_record = state.input_record.with_sources(record.views).with_bookkeeping(run=run)
        else:
            record = record.with_input(state.input_record)
        staged_directory = task_result.staged_directory or create_unique_subdirectory(task.staging_directory)
        staged = StoredResult(staged_directory, record)
        with self._repository.acquire_lock():
            if state.new_directory and state.new_directory.exists():
                # What another run has just added for a copy of this clip is that run's.
                results, source = self._repository.list_results(self._known_names), state.input_record.identity.source
                self._match_results([result for result in results if result.record.identity.source == source], [state])
                state.new_directory = None
            resume = self._identify_legacy_results(state, self._load_resume_state(state), staged)
            if resume.reusable_result:
                return self._reuse_result(resume, resume.reusable_result)
            if task_result.staged_directory and resume.reused_views != task.reused_views:
                return _create_task(resume, task.staging_directory)
            target = resume.find_target_result(record, self._overwrite)
            directory = target.directory if target else state.new_directory or self._allocate_directory(request)
            record = _inherit_labels(self._with_stored_study(record), resume)
            staged = replace(staged, record=record.with_bookkeeping(sequence=self._allocate_sequence(resume)))
            result = self._repository.add_revision(directory, staged, _create_task_signature(task))
            self._repository.mark_displaced(other for other in resume.displaced_results if other.directory != directory)
        state.result_directories += [] if target else [directory]
        self._known_names.add(directory.name)
        return RequestOutcome(request, result, "analysed", task_result.summary_lines)

    def _match_results(self, results: list[StoredResult], states: list[_RequestState]) -> set[str]:
        """Give each request its results, and list those of its clip under its ID and path. Return their names."""
        matches = match_results_to_inputs([state.input_record for state in states], results)
        same_clips = []
        for state, matched_results in zip(states, matches, strict=True):
            state.result_directories += [result.directory for result in matched_results]
            self._repository.remove_identifiers(() if state.request.include_identifiers else matched_results)
            if key := state.input_record.content_key:
                same_clips += [(state, result) for result in matched_results if result.record.content_key == key]
        # The same content proves the same patient, so the run's other clips of that study join the stored ones.
        for state, result in same_clips:
            label, stored_label = state.request.study, result.record.identity.study
            if label and stored_label and label.base_key == stored_label.base_key:
                self._stored_labels.setdefault(label, stored_label)
        for state, result in same_clips:
            self._update_listing(result.directory, state)
        matched_names = {result.directory.name for matched_results in matches for result in matched_results}
        self._known_names |= matched_names
        return matched_names

    def _with_stored_study(self, record: ResultRecord) -> ResultRecord:
        if not ((label := record.identity.study) and (stored_label := self._stored_labels.get(label))):
            return record
        patient_group = stored_label.patient_group or label.patient_group
        return record.with_identity(study=replace(label, key=stored_label.key, patient_group=patient_group))

    def _update_listing(self, directory: Path, state: _RequestState) -> None:
        listing = self._with_stored_study(state.input_record)
        self._repository.update_record(directory, partial(ResultRecord.with_listing_of, other=listing))

    def _load_resume_state(self, state: _RequestState) -> ResumeState:
        current_results = filter(None, map(self._repository.load_current_result, state.result_directories))
        results = sorted(current_results, key=(recency_key := self._repository.get_recency_key), reverse=True)
        return ResumeState(state.request, state.input_record, results, self._corrected_views, recency_key)

    def _identify_legacy_results(self, state: _RequestState, resume: ResumeState, fresh: StoredResult) -> ResumeState:
        directories = self._repository.identify_legacy_results(self._legacy_results, resume.results, fresh)
        for directory in directories:
            self._update_listing(directory, state)
        state.result_directories = list(dict.fromkeys([*state.result_directories, *directories]))
        return self._load_resume_state(state) if directories else resume

    def _reuse_result(self, resume: ResumeState, result: StoredResult) -> RequestOutcome:
        if result is not resume.results[0]:
            change = partial(ResultRecord.with_bookkeeping, sequence=self._allocate_sequence(resume))
            self._repository.update_record(result.directory, change)
        self._repository.mark_displaced(resume.displaced_results)
        is_reviewed = ResultState.REVIEWED in result.state
        return RequestOutcome(resume.request, result, "corrected" if is_reviewed else "finished")

    def _allocate_sequence(self, resume: ResumeState) -> int:
        self._sequence = 1 + max([self._sequence, *(result.record.bookkeeping.sequence for result in resume.results)])
        return self._sequence

    def _allocate_directory(self, request: AnalysisRequest) -> Path:
        directory = self._repository.find_unused_directory(request.name, self._allocated_names)
        self._allocated_names.add(directory.name.lower())
        return directory


def _list_lookup_keys(record: ResultRecord) -> list[object]:
    return [key for key in (record.content_key, record.identity.source, record.identity.id) if key]


def _create_task(resume: ResumeState, staging_directory: Path) -> Task:
    previous_directory = resume.reviewed_result.directory if resume.reviewed_result else None
    return Task(resume.request, resume.reused_views, staging_directory, previous_directory)


def _inherit_labels(record: ResultRecord, resume: ResumeState) -> ResultRecord:
    """Add what the clip's stored results know of it. No reader has accepted a view that is new."""
    for result in resume.matching_results:
        record = record.with_merged_labels(result.record.identity, record.identity)
    if not (record.has_masks and (view := resume.reused_views.get(next(iter(record.views))))):
        return record
    previous = view.revision.record
    reviewed: ReviewState | None = previous.bookkeeping.reviewed
    if reviewed and not resume.can_reuse_revision:
        reviewed = "corrected" if record.segmentation.corrected else None
    estimate = record.visual_estimate or (previous.visual_estimate if view.role != "a2c" else None)
    return replace(record, visual_estimate=estimate).with_bookkeeping(reviewed=reviewed)


def _create_task_signature(task: Task) -> RevisionSignature:
    """A revision that only pairs a reviewed view with another stays its reader's."""
    for view in task.reused_views.values():
        return replace(view.revision.record.signature, session_id=None)
    has_given_masks = any(recording.masks for recording in task.request.recordings.values())
    return create_signature(IMPORTED_MASKS_READER if has_given_masks else MODEL_READER)
