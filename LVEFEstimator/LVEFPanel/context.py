"""What the panel's sections share: the widgets, the workspace, and the runner of long operations."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from LVEFEstimatorLib.core.choices import ORIENTATIONS, PANE_NAMES
from LVEFEstimatorLib.inference.model_card import list_bundled_segmenters
from LVEFEstimatorLib.pipeline.worker.client import prestart_child_process
from LVEFEstimatorLib.pipeline.worker.protocol import InferenceOptions
from LVEFEstimatorLib.pipeline.worker.steps import ProgressStep, Steps
from LVEFEstimatorLib.utils.errors import InputError
from LVEFScene.dependencies import ensure_dependencies
from LVEFScene.workspace import Workspace

from .runner import StepRunner, create_single_shot_timer

if TYPE_CHECKING:
    from LVEFEstimatorLib.editing.draft import Draft
    from LVEFScene.editing.live_draft import Edit, LiveDraft

_LAYOUT_DELAY_MS, _MAX_STILL_FRAME_COUNT = 30, 2


class PanelContext:
    def __init__(self, ui: Any, workspace: Workspace) -> None:
        self.ui, self.workspace = ui, workspace
        self.runner = StepRunner(self._show_progress)
        self.bundled_models = list_bundled_segmenters()
        self._has_dependencies = self._is_progress_visible = False
        self._scroll_timer = create_single_shot_timer(self._scroll_to_message)
        ui.cancelButton.clicked.connect(lambda: self.runner.cancel_operation())
        ui.progressRow.hide()
        self.show_message("")

    @property
    def live_draft(self) -> "LiveDraft | None":
        """The result of the displayed clip, if it has one."""
        return self.workspace.find_open_draft(self.workspace.displayed_cine)

    @property
    def draft(self) -> "Draft | None":
        return self.live_draft.draft if self.live_draft else None

    @property
    def has_model(self) -> bool:
        """False while "Your own..." is chosen without a file."""
        return bool(self.ui.modelBox.currentIndex < len(self.bundled_models) or self.ui.modelPath.currentPath)

    @property
    def model(self) -> str:
        if not self.has_model:
            raise InputError(_("Choose your model's ONNX file under Analysis."))
        index = self.ui.modelBox.currentIndex
        return self.bundled_models[index] if index < len(self.bundled_models) else self.ui.modelPath.currentPath

    @property
    def inference_options(self) -> InferenceOptions:
        orientation = (None, *ORIENTATIONS)[self.ui.orientationBox.currentIndex]
        return InferenceOptions(self.model, orientation, (None, *PANE_NAMES)[self.ui.paneBox.currentIndex])

    @property
    def can_process_clip(self) -> bool:
        return not self.runner.is_busy and self.ui.clipSelector.currentNode() is not None

    def prompt_for_directory(self, title: str) -> str:
        return qt.QFileDialog.getExistingDirectory(self.ui.exportSection, title)

    def prompt_for_file(self, title: str, name_filter: str = "") -> str:
        return qt.QFileDialog.getOpenFileName(self.ui.exportSection, title, "", name_filter)

    def install_dependencies(self) -> None:
        """Offer to install the missing packages. Raise InputError unless all are installed afterwards."""
        if not self._has_dependencies:
            ensure_dependencies()
            self._has_dependencies = True

    def start_child_process(self) -> None:
        """Start the child process now, so that it is ready when the user has chosen a clip."""
        # Any error is reported when the user requests an analysis.
        with suppress(InputError, OSError):
            prestart_child_process(self.model)

    def run_operation[Value](
        self,
        operation: Callable[[Workspace], Steps[Value]],
        on_success: Callable[[Value], object] = lambda value: None,
        on_error: Callable[[InputError], object] | None = None,
        keep_message: bool = False,
    ) -> None:
        """Install any missing dependencies, and then run `operation`. Do nothing while the runner is busy."""

        def run_steps() -> Steps[Value]:
            self.install_dependencies()
            return (yield from operation(self.workspace))

        if not self.runner.is_busy:
            if not keep_message:
                self.show_message("")
            self.runner.start_operation(run_steps(), on_success, on_error or self.show_message)

    def apply_edit(self, edit: "Edit") -> None:
        if live_draft := self.live_draft:
            self.run_immediately(lambda: live_draft.apply_edit(edit))

    def run_immediately(self, action: Callable[[], object]) -> None:
        """Run `action` even while the runner is busy, because a correction must never be dropped."""
        self.show_message("")
        try:
            action()
        except InputError as error:
            self.show_message(error)

    def step_frames(self, frame_offset: int) -> None:
        if (cine := self.workspace.displayed_cine) and cine.is_in_scene:
            (self.live_draft or cine).go_to_frame((cine.current_frame + frame_offset) % cine.frame_count)

    def step_beats(self, beat_offset: int) -> None:
        if (live_draft := self.live_draft) and live_draft.draft and (beat := live_draft.selected_beat):
            beats = live_draft.draft.measurement.beats
            beat = beats[(beats.index(beat) + beat_offset) % len(beats)]
            live_draft.select_beat(sum(beat.span) // 2)
            if not live_draft.cine.browser.GetPlaybackActive():
                live_draft.cine.go_to_frame(beat.ed_frame)

    def start_autoplay(self) -> None:
        """Start playback of a result that has just opened, unless the user has disabled that."""
        cine = self.workspace.displayed_cine
        if cine and self.live_draft and self.ui.autoPlayBox.checked and cine.frame_count > _MAX_STILL_FRAME_COUNT:
            cine.browser.SetPlaybackActive(not self.ui.editButton.checked)

    def show_message(self, message: object) -> None:
        self.ui.messageLabel.setText(str(message))
        self.ui.messageLabel.setVisible(bool(str(message)))
        if str(message):
            # The label can be scrolled to only after Qt has laid the panel out again.
            self._scroll_timer.start(_LAYOUT_DELAY_MS)

    def _scroll_to_message(self) -> None:
        ancestor = self.ui.messageLabel
        while ancestor and not ancestor.inherits("QScrollArea"):
            ancestor = ancestor.parentWidget()
        if ancestor and self.ui.messageLabel.visible:
            ancestor.ensureWidgetVisible(self.ui.messageLabel, 0, 0)

    def _show_progress(self, step: ProgressStep | None) -> None:
        if step:
            self.ui.progressBar.setMaximum(step.total_count)
            self.ui.progressBar.setValue(step.completed_count)
            self.ui.progressBar.setFormat(f"{step.stage}: %p%")
        if self._is_progress_visible != (step is not None) or step is None:
            self._is_progress_visible = step is not None
            self.ui.progressRow.setVisible(self._is_progress_visible)
            self.workspace.changed.emit()
