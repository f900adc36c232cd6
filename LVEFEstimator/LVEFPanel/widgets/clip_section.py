"""Load or choose a clip, and analyse it."""

import qt
import slicer
from slicer.i18n import tr as _

from LVEFEstimatorLib.core.choices import ORIENTATIONS, PANE_NAMES
from LVEFEstimatorLib.io.sample import get_sample_path
from LVEFEstimatorLib.utils.errors import InputError
from LVEFScene import operations
from LVEFScene.nodes.cine import Cine, find_cine, find_primary_cine
from LVEFScene.nodes.node_utils import ObserverGroup
from LVEFScene.views.slice_views import get_background_volume_id

from ..context import PanelContext
from ..preferences import persist_checkbox
from ..runner import create_single_shot_timer

# Up to 20 ms after a scene has opened, Slicer selects its last sequence browser in the toolbar. We must select later.
_SCENE_OPENED_DELAY_MS = 40


class ClipSection:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._cine: Cine | None = None
        ui = context.ui
        ui.orientationBox.addItems([_("Find it automatically"), *map(str.capitalize, ORIENTATIONS.values())])
        ui.paneBox.addItems([_("The screen shows one picture"), *map(str.capitalize, PANE_NAMES)])
        ui.modelBox.addItems([*context.bundled_models, _("Your own...")])
        ui.modelBox.currentIndexChanged.connect(lambda: self.refresh())
        ui.clipSelector.setMRMLScene(context.workspace.scene)
        ui.clipSelector.currentNodeIDChanged.connect(lambda: self._on_clip_selected())
        ui.loadFileButton.clicked.connect(lambda: self._prompt_for_clip(is_directory=False))
        ui.loadFolderButton.clicked.connect(lambda: self._prompt_for_clip(is_directory=True))
        ui.loadSampleButton.clicked.connect(lambda: self._load_clip(str(get_sample_path())))
        for button in (ui.analyseButton, ui.firstAnalyseButton):
            button.clicked.connect(lambda: self._analyze_clip())
        persist_checkbox(ui.autoAnalyseBox, "AnalyseOnLoading")
        persist_checkbox(ui.autoPlayBox, "PlayOnOpening")
        self.is_module_active = False
        self._auto_analysis_timer = create_single_shot_timer(self._analyze_if_newly_loaded)
        self._scene_opened_timer = create_single_shot_timer(self.select_displayed_clip)
        self._observers, scene = ObserverGroup(), context.workspace.scene
        self._observers.add_observer(scene, [scene.EndImportEvent], self._on_scene_opened)

    @property
    def is_idle(self) -> bool:
        return not (self._auto_analysis_timer.active or self._scene_opened_timer.active)

    def close(self) -> None:
        self._observers.remove_observers()
        self._auto_analysis_timer.stop()
        self._scene_opened_timer.stop()

    def select_displayed_clip(self) -> None:
        """Select the clip that Slicer displays, as after the user has dropped a file or has opened a scene."""
        context, selector = self._context, self._context.ui.clipSelector
        if selector.currentNode() is None and (volume_id := get_background_volume_id(context.workspace.scene)):
            # A pair can be saved with its two-chamber clip in view, and that clip alone has no biplane result.
            cine = find_cine(context.workspace.scene.GetNodeByID(volume_id))
            selector.setCurrentNodeID(find_primary_cine(cine).volume.GetID() if cine else volume_id)
        self._on_clip_selected()
        if (cine := context.workspace.displayed_cine) and cine.is_in_scene:
            slicer.modules.sequences.showSequenceBrowser(cine.browser)
            if not context.workspace.view_manager.layout.is_active:
                context.workspace.show_cine(cine)

    def refresh(self) -> None:
        ui, cine, is_idle = self._context.ui, self._context.workspace.displayed_cine, not self._context.runner.is_busy
        if cine != self._cine:
            self._cine = cine
            self._reset_options()
            if cine:
                if find_cine(ui.clipSelector.currentNode()) != cine:
                    ui.clipSelector.setCurrentNode(cine.volume)
                slicer.modules.sequences.showSequenceBrowser(cine.browser)
        ui.modelPath.setVisible(ui.modelBox.currentIndex == len(self._context.bundled_models))
        ui.loadSection.setEnabled(is_idle)
        ui.analyseButton.setEnabled(self._context.can_process_clip)
        ui.firstAnalyseButton.setVisible(ui.analyseButton.enabled and self._context.live_draft is None)
        if is_idle and self.is_module_active and cine in self._context.workspace.auto_analysis_cines:
            self._auto_analysis_timer.start(0)

    def _on_scene_opened(self) -> None:
        if self.is_module_active:
            self._scene_opened_timer.start(_SCENE_OPENED_DELAY_MS)

    def _analyze_if_newly_loaded(self) -> None:
        context, cine = self._context, self._context.workspace.displayed_cine
        if cine and cine in context.workspace.auto_analysis_cines and not context.runner.is_busy:
            context.workspace.auto_analysis_cines.discard(cine)
            if context.ui.autoAnalyseBox.checked and not cine.has_result:
                self._analyze_clip()

    def _on_clip_selected(self) -> None:
        context, node = self._context, self._context.ui.clipSelector.currentNode()
        cine = find_cine(node)
        if context.workspace.scene.IsBatchProcessing():
            return
        if cine is None or cine != context.workspace.displayed_cine:
            context.show_message("")
            self._reset_options()
            context.workspace.show_cine(cine)
        if cine and cine.has_result and not context.live_draft:
            context.run_operation(lambda workspace: operations.results.show_result(workspace, node))

    def _reset_options(self) -> None:
        """Reset the orientation and the pane, which must not carry over to the next clip."""
        for box in (self._context.ui.orientationBox, self._context.ui.paneBox):
            box.setCurrentIndex(0)

    def _prompt_for_clip(self, is_directory: bool) -> None:
        """Show a file dialog. Meanwhile Slicer and the child process import the libraries that they will need."""
        context = self._context
        try:
            context.install_dependencies()
        except InputError as error:
            context.show_message(error)
            return
        context.start_child_process()
        qt.QTimer.singleShot(0, lambda: operations.analysis)
        prompt_for_path = context.prompt_for_directory if is_directory else context.prompt_for_file
        if path := prompt_for_path(_("Load a folder of frames") if is_directory else _("Load a clip")):
            self._load_clip(path)

    def _load_clip(self, path: str) -> None:
        context, previous_cine = self._context, self._context.workspace.displayed_cine

        def show_error(error: InputError) -> None:
            was_loaded = context.workspace.displayed_cine not in (previous_cine, None)
            (self._on_analysis_failed if was_loaded else context.show_message)(error)

        if context.ui.autoAnalyseBox.checked and context.has_model:
            context.run_operation(
                lambda workspace: operations.analysis.load_and_analyze(workspace, path, context.model),
                lambda live_draft: context.start_autoplay(),
                show_error,
            )
        else:
            context.run_operation(
                lambda workspace: operations.clips.load_clip(workspace, path, allow_auto_analysis=True)
            )

    def _analyze_clip(self) -> None:
        context, node = self._context, self._context.ui.clipSelector.currentNode()
        context.run_operation(
            lambda workspace: operations.analysis.analyze_clip(workspace, node, context.inference_options),
            lambda live_draft: context.start_autoplay(),
            self._on_analysis_failed,
        )

    def _on_analysis_failed(self, error: InputError) -> None:
        self._context.show_message(error)
        # The Analysis section holds the remedies: the pane, the orientation and the model.
        self._context.ui.analyseSection.collapsed = False
