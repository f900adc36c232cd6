"""Step through a directory's results. The scene holds the current case, the next one, and any unsaved ones."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from LVEFEstimatorLib.core.choices import PairRole
from LVEFEstimatorLib.pipeline.review_queue import ReviewCase
from LVEFEstimatorLib.pipeline.worker import calls
from LVEFEstimatorLib.pipeline.worker.client import run_in_child_process
from LVEFEstimatorLib.pipeline.worker.steps import Steps
from LVEFEstimatorLib.storage.blind_review import apply_blind_view
from LVEFEstimatorLib.storage.repository import ResultsRepository
from LVEFEstimatorLib.storage.schema import build_content_key
from LVEFEstimatorLib.storage.stored_result import StoredResult
from LVEFEstimatorLib.utils.errors import InputError

from ..dependencies import FIGURE_REQUIREMENTS_FILE, ensure_dependencies
from ..nodes.cine import Cine
from ..operations.results import open_result
from ..workspace import Workspace
from .result_link import ReviewLink
from .reviewed_case import ReviewedCase


class ReviewSession:
    def __init__(self, workspace: Workspace, path: Path, blind_reader: str | None, by_study: bool) -> None:
        """If `blind_reader` is a name, other readers' revisions are hidden."""
        self.repository, self.blind_reader, self.by_study = ResultsRepository(path), blind_reader, by_study
        self.cases: list[ReviewCase] = []
        self.current_index = 0
        self._workspace = workspace
        self._open_cases: dict[int, ReviewedCase] = {}
        self._preloaded_results: dict[int, list[StoredResult | None]] = {}
        """The stored results of each case at the time when it was preloaded, or failed to preload."""

    def load_queue(self) -> Steps[None]:
        # Saving a correction redraws the overview.
        if self.repository.has_overviews:
            ensure_dependencies(FIGURE_REQUIREMENTS_FILE)
        arguments = self.repository.path, self.blind_reader, self.by_study
        self.cases = yield from run_in_child_process(calls.start_review, *arguments)

    @property
    def is_displayed(self) -> bool:
        """Whether the displayed clip belongs to the current case."""
        open_case = self._open_cases.get(self.current_index)
        return bool(open_case and open_case.cine.is_in_scene and self._workspace.displayed_cine in open_case.cines)

    @property
    def has_unsaved_changes(self) -> bool:
        return any(open_case.has_unsaved_changes for open_case in self._open_cases.values())

    @property
    def is_only_current_unsaved(self) -> bool:
        """Whether saving can wait for a pause, because the reader may still be editing the only unsaved case."""
        return all(
            index == self.current_index and not open_case.is_accepted
            for index, open_case in self._open_cases.items()
            if open_case.has_unsaved_changes
        )

    @property
    def next_unreviewed_index(self) -> int:
        """The index of the next case that nobody has reviewed, or the current index if there is none."""
        following_indices = (*range(self.current_index + 1, len(self.cases)), *range(self.current_index))
        return next((index for index in following_indices if not self.is_reviewed(index)), self.current_index)

    @property
    def preload_index(self) -> int | None:
        index = self.next_unreviewed_index
        was_attempted = index in self._open_cases or index in self._preloaded_results
        return index if self.is_displayed and not was_attempted else None

    def is_reviewed(self, index: int) -> bool:
        open_case = self._open_cases.get(index)
        return bool(self.cases[index].record.bookkeeping.reviewed or (open_case and open_case.has_unsaved_changes))

    def contains_cine(self, cine: Cine) -> bool:
        """Return whether changes to `cine` are saved in the results directory."""
        return any(open_case.cine.is_in_scene and cine in open_case.cines for open_case in self._open_cases.values())

    def resume_from_links(self, links: Mapping[Cine, ReviewLink]) -> Steps[None]:
        """Resume with a clip, or a study's two clips, of a scene that was saved during a review of this directory."""
        results = []
        for cine, link in links.items():
            draft = (yield from open_result(self._workspace, cine.images)).draft
            result = StoredResult.from_directory(Path(link.folder))
            content_key = build_content_key(draft.acquisition.source.checksums, draft.provenance.pane) if draft else ()
            if not (result and draft and result.record.may_match_clip(draft.shape, content_key)):
                raise InputError(f"{link.folder} no longer holds this clip's result.")
            results.append(apply_blind_view(result, self.blind_reader))
        case = ReviewCase(tuple(results), results[0].record.measurement.status)
        free_indices = (
            index
            for index, listed_case in enumerate(self.cases)
            if listed_case.result_directories == case.result_directories
            and not (index in self._open_cases and self._open_cases[index].cine.is_in_scene)
        )
        index = next(free_indices, len(self.cases))
        case = replace(self.cases[index], results=case.results) if self.cases[index:] else case
        self._open_cases[index] = yield from ReviewedCase.from_links(self._workspace, case, links)
        self.current_index, self.cases[index : index + 1] = index, [self._open_cases[index].case]

    def go_to_case(self, index: int) -> Steps[None]:
        """Display a case without waiting for a save. The previous case stays in the scene until it is saved."""
        for open_case in self._open_cases.values():
            open_case.sync_scene_edits()
        self.current_index, stored_results = index, self._read_stored_results(index)
        has_modified_masks = any(result and result.find_modified_mask_files() for result in stored_results)
        preloaded_results = self._preloaded_results.pop(index, None)
        is_stale = preloaded_results is not None and (preloaded_results != stored_results or has_modified_masks)
        target = self._open_cases.get(index)
        if target and (not target.cine.is_in_scene or (is_stale and not target.has_unsaved_changes)):
            self._open_cases.pop(index).remove_from_scene()
        try:
            if index not in self._open_cases:
                yield from self._load_case(index)
            self._workspace.show_cine(self._open_cases[index].cine)
        finally:
            self.unload_saved_cases()

    def find_case_index(self, result_directories: Collection[Path]) -> int | None:
        """Return the index of the first case that has any of these results."""
        directories = set(result_directories)
        return next((index for index, case in enumerate(self.cases) if directories & {*case.result_directories}), None)

    def select_study_clip(self, result_directory: Path, role: PairRole) -> Steps[None]:
        """Give `role` to another clip of the current study. The replaced clip is saved first, with its corrections."""
        yield from self.save_changes()
        cases = yield from run_in_child_process(calls.select_clip_for_study, result_directory, role, self.blind_reader)
        while open_case := self._open_cases.get(self.current_index):
            open_case.sync_scene_edits()
            if open_case.has_unsaved_changes:
                yield from open_case.save_changes()
            else:
                self._open_cases.pop(self.current_index).remove_from_scene()
        updated_cases = (case for case in cases if result_directory in case.result_directories)
        self.cases[self.current_index] = next(updated_cases, self.cases[self.current_index])
        yield from self.go_to_case(self.current_index)

    def load_thumbnails(self, case: ReviewCase, size_px: tuple[int, int]) -> Steps[list[bytes | None]]:
        directories = [tile.result_directory for tile in case.tiles]
        return run_in_child_process(calls.render_thumbnails, directories, self.repository.search_roots, size_px)

    def accept_current_case(self) -> None:
        """Mark the current case as accepted, which the next save writes."""
        if not self.is_displayed:
            raise InputError("The clip under review is not on show. Choose it in the list.")
        self._open_cases[self.current_index].mark_accepted()

    def preload_case(self, index: int) -> Steps[None]:
        """Load a case without displaying it. An error is reported only when the user goes to the case."""
        with suppress(InputError):
            yield from self._load_case(index)
        self._preloaded_results[index] = self._read_stored_results(index)

    def save_changes(self) -> Steps[None]:
        """Save every changed case. The first error is raised after all have been tried."""
        errors = []
        for index, open_case in list(self._open_cases.items()):
            try:
                yield from open_case.save_changes()
            except InputError as error:
                errors.append(error)
            finally:
                self.cases[index] = open_case.case
        if errors:
            raise errors[0]

    def unload_saved_cases(self, including_current: bool = False) -> None:
        """Remove the saved cases from the scene, except by default the current and the next one."""
        retained_indices = () if including_current else (self.current_index, self.next_unreviewed_index)
        for index, open_case in list(self._open_cases.items()):
            if not open_case.cine.is_in_scene or not (index in retained_indices or open_case.has_unsaved_changes):
                self._preloaded_results.pop(index, None)
                self._open_cases.pop(index).remove_from_scene()

    def _load_case(self, index: int) -> Steps[None]:
        case, search_roots = self.cases[index], self.repository.search_roots
        open_case = yield from ReviewedCase.from_case(self._workspace, case, search_roots, self.blind_reader)
        self._open_cases[index], self.cases[index] = open_case, open_case.case

    def _read_stored_results(self, index: int) -> list[StoredResult | None]:
        return list(map(StoredResult.from_directory, self.cases[index].result_directories))
