"""Review a results directory study by study or clip by clip, flagged cases first."""

from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from LVEFEstimatorLib.core.choices import PairRole
from LVEFEstimatorLib.pipeline.worker.steps import ProgressStep, Steps
from LVEFEstimatorLib.utils.errors import InputError, SourceMovedError
from LVEFScene import operations
from LVEFScene.nodes.cine import Cine
from LVEFScene.review.result_link import ReviewLink, find_case_links
from LVEFScene.workspace import Workspace

from ..context import PanelContext
from ..runner import StepRunner, create_single_shot_timer
from .reader_section import ReaderSection
from .study_loader import StudyLoader
from .study_section import StudySection

if TYPE_CHECKING:
    from LVEFEstimatorLib.pipeline.review_queue import ReviewCase
    from LVEFScene.review.session import ReviewSession

_AUTOSAVE_DELAY_MS = 1500


class CohortSection:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._review: ReviewSession | None = None
        self._case_labels: list[str] = []
        # Saving and preloading have their own runners, so that the user can continue meanwhile.
        self._save_runner, self._preload_runner = StepRunner(), StepRunner()
        self._preloading_index: int | None = None
        self._has_save_failed = False
        self._resumed_cines: set[Cine] = set()
        """The clips of reopened scenes whose review was resumed, or failed to resume."""
        self._autosave_timer = create_single_shot_timer(self._on_autosave_timeout)
        self._resume_timer = create_single_shot_timer(self._resume_review)
        self._preload_timer = create_single_shot_timer(self._preload_next_case)
        self._reader_section = ReaderSection(context, self.flush_changes, self._on_preferences_changed)
        self._study_section = StudySection(context, self._select_study_clip)
        self._study_loader = StudyLoader(context, self._load_study)
        ui = context.ui
        ui.openCohortButton.clicked.connect(lambda: self._prompt_for_results_directory())
        ui.cohortBox.activated.connect(lambda: self._go_to_case(ui.cohortBox.currentIndex))
        ui.previousClipButton.clicked.connect(lambda: self._go_to_case(ui.cohortBox.currentIndex - 1))
        ui.nextClipButton.clicked.connect(lambda: self._go_to_case(ui.cohortBox.currentIndex + 1))
        ui.acceptButton.clicked.connect(lambda: self._accept_case())

    @property
    def is_idle(self) -> bool:
        timers = self._autosave_timer, self._resume_timer, self._preload_timer
        runners = self._save_runner, self._preload_runner, self._study_section.thumbnail_runner
        return not (any(runner.is_busy for runner in runners) or any(timer.active for timer in timers))

    def flush_changes(self) -> None:
        """Save synchronously, as before the scene or the application closes."""
        self._resume_timer.stop()
        self._preload_runner.cancel_operation()
        self._save_runner.run_to_completion()
        self._start_saving()
        self._save_runner.run_to_completion()
        self._autosave_timer.stop()
        self._preload_timer.stop()

    def close(self) -> None:
        self._study_section.thumbnail_runner.cancel_operation()

    def refresh(self) -> None:
        ui, review, is_idle = self._context.ui, self._review, not self._context.runner.is_busy
        if is_idle and self._find_resumable_links():
            self._resume_timer.start(0)
        ui.cohortTools.setVisible(review is not None)
        ui.cohortTools.setEnabled(is_idle and review is not None)
        self._reader_section.refresh()
        self._study_section.show_study(review)
        if review is None:
            return
        if (labels := list(map(_format_case_label, review.cases))) != self._case_labels:
            self._case_labels = labels
            ui.cohortBox.clear()
            ui.cohortBox.addItems(labels)
        ui.cohortBox.setCurrentIndex(review.current_index)
        ui.previousClipButton.setEnabled(review.current_index > 0)
        ui.nextClipButton.setEnabled(review.current_index < len(labels) - 1)
        ui.acceptButton.setEnabled(review.is_displayed)
        template = _("{index} of {count}; {done} reviewed. Reading as {reader}.")
        if review.blind_reader:
            template = _("{index} of {count}; {done} reviewed. Reading blind as {reader}.")
        reviewed_count, name = sum(map(review.is_reviewed, range(len(labels)))), self._reader_section.reader_name
        status = template.format(index=review.current_index + 1, count=len(labels), done=reviewed_count, reader=name)
        ui.cohortLabel.setText(f"{status} {self._format_save_status(review)}")
        ui.cohortLabel.setToolTip(f"<p>{escape(str(review.repository.path))}</p>")
        if is_idle and not self._preload_runner.is_busy and review.preload_index is not None:
            self._preload_timer.start(0)
        if review.has_unsaved_changes and not self._save_runner.is_busy and not self._has_save_failed:
            self._autosave_timer.start(_AUTOSAVE_DELAY_MS if review.is_only_current_unsaved else 0)

    def on_edited(self) -> None:
        self._has_save_failed = False

    def _format_save_status(self, review: "ReviewSession") -> str:
        cine = self._context.workspace.displayed_cine
        if cine and not review.contains_cine(cine):
            return _(
                "The clip on show is not part of this review, so changes to it are not saved. Export it to keep them."
            )
        if review.has_unsaved_changes:
            return _("Changes are not saved yet.")
        return _("Changes are saved as you work.") if cine else ""

    def _on_preferences_changed(self) -> None:
        if (review := self._review) and (review.blind_reader, review.by_study) != self._reader_section.review_mode:
            self._open_results_directory(review.repository.path)
        self.refresh()

    def _prompt_for_results_directory(self) -> None:
        if directory := self._context.prompt_for_directory(_("Review a folder of results")):
            self._reader_section.prompt_for_name_if_unset()
            self._open_results_directory(Path(directory))

    def _load_study(self, paths: list[Path], output_directory: Path) -> None:
        def run_steps(workspace: Workspace) -> Steps[None]:
            directories = yield from operations.analysis.analyze_study(paths, output_directory, self._context.model)
            review = yield from self._start_review(output_directory)
            if (index := review.find_case_index(directories)) is None:
                raise InputError(_("No apical view was found in this study. results.csv says why, for each file."))
            yield from review.go_to_case(index)

        self._reader_section.prompt_for_name_if_unset()
        self._run_review_operation(run_steps)

    def _open_results_directory(self, directory: Path) -> None:
        def run_steps(workspace: Workspace) -> Steps[None]:
            review = yield from self._start_review(directory)
            yield from review.go_to_case(0)

        self._run_review_operation(run_steps)

    def _start_review(self, directory: Path) -> Steps["ReviewSession"]:
        from LVEFScene.review.session import ReviewSession

        self.flush_changes()
        review = ReviewSession(self._context.workspace, directory, *self._reader_section.review_mode)
        yield from review.load_queue()
        self.flush_changes()
        previous_review, self._review = self._review, review
        if previous_review:
            previous_review.unload_saved_cases(including_current=True)
        return review

    def _find_resumable_links(self) -> dict[Cine, ReviewLink]:
        """Return the links of the displayed clip or its pair, if it was under review when its scene was saved."""
        workspace, review = self._context.workspace, self._review
        cine = workspace.displayed_cine
        if not (cine and workspace.find_open_draft(cine)) or (review and review.contains_cine(cine)):
            return {}
        return links if self._resumed_cines.isdisjoint(links := find_case_links(cine)) else {}

    def _resume_review(self) -> None:
        def run_steps(workspace: Workspace) -> Steps[None]:
            review, directory = self._review, Path(next(iter(links.values())).folder).parent
            if not (review and review.repository.path == directory):
                review = yield from self._start_review(directory)
            yield from review.resume_from_links(links)

        def show_error(error: InputError) -> None:
            message = _("This clip was under review, but changes to it are no longer saved.")
            self._context.show_message(f"{message} {error}")

        if not self._context.runner.is_busy and (links := self._find_resumable_links()):
            self._resumed_cines.update(links)
            self._context.run_operation(run_steps, on_error=show_error)

    def _select_study_clip(self, result_directory: Path, role: PairRole) -> None:
        if (review := self._review) and not self._context.runner.is_busy:
            self.flush_changes()
            self._run_review_operation(lambda workspace: review.select_study_clip(result_directory, role))

    def _run_review_operation(self, operation: Callable[[Workspace], Steps[None]]) -> None:
        self._context.run_operation(operation, lambda result: self._context.start_autoplay(), self._on_operation_failed)

    def _accept_case(self) -> None:
        if review := self._review:
            self._context.run_immediately(review.accept_current_case)
            if review.is_displayed:
                self._go_to_case(review.next_unreviewed_index)

    def _go_to_case(self, index: int) -> None:
        def run_steps(review: "ReviewSession") -> Steps[None]:
            if self._preloading_index != index:
                self._preload_runner.cancel_operation()
            while self._preload_runner.is_busy:
                yield ProgressStep(_("Loading"), is_waiting=True)
            self._has_save_failed = False
            yield from review.go_to_case(index)

        if review := self._review:
            self._run_review_operation(lambda workspace: run_steps(review))

    def _on_operation_failed(self, error: InputError) -> None:
        self._context.show_message(error)
        if isinstance(error, SourceMovedError) and (review := self._review):
            question = _("Which folder holds this cohort's clips now?")
            if root := self._context.prompt_for_directory(question):
                review.repository.search_roots.append(Path(root))
                self._go_to_case(review.current_index)

    def _on_autosave_timeout(self) -> None:
        if self._context.runner.is_busy:
            self._autosave_timer.start(_AUTOSAVE_DELAY_MS)
        else:
            self._start_saving()

    def _start_saving(self) -> None:
        def show_error(error: InputError) -> None:
            self._has_save_failed = True
            self._context.show_message(error)

        if self._review and not self._save_runner.is_busy:
            self._save_runner.start_operation(self._review.save_changes(), lambda result: self._on_saved(), show_error)

    def _on_saved(self) -> None:
        if self._review and not self._context.runner.is_busy:
            self._review.unload_saved_cases()
        self.refresh()

    def _preload_next_case(self) -> None:
        review = self._review
        is_busy = self._preload_runner.is_busy or self._context.runner.is_busy
        if review and not is_busy and (index := review.preload_index) is not None:
            self._preloading_index = index
            steps = review.preload_case(index)
            self._preload_runner.start_operation(steps, lambda result: self.refresh(), self._context.show_message)


def _format_case_label(case: "ReviewCase") -> str:
    return f"{case.title}: {', '.join(filter(None, (case.status, case.record.review_label)))}"
