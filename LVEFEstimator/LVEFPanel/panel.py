"""The panel: its sections, synchronized with the workspace."""

import slicer

from LVEFEstimatorLib.pipeline.worker.client import stop_idle_children
from LVEFScene.dependencies import RESOURCES_DIRECTORY
from LVEFScene.workspace import Workspace

from .context import PanelContext
from .interaction.edit_scheduler import EditScheduler
from .interaction.mouse import MouseHandlerRegistry
from .interaction.shortcuts import KeyboardShortcuts
from .widgets.beat_section import BeatSection
from .widgets.biplane_section import BiplaneSection
from .widgets.clip_section import ClipSection
from .widgets.cohort_section import CohortSection
from .widgets.correction_section import CorrectionSection
from .widgets.export_section import ExportSection
from .widgets.frame_section import FrameSection
from .widgets.result_section import ResultSection
from .widgets.segment_editor import MaskEditor
from .widgets.visual_section import VisualEstimateSection


class ModulePanel:
    def __init__(self, workspace: Workspace) -> None:
        self.widget = slicer.util.loadUI(str(RESOURCES_DIRECTORY / "UI" / "LVEFEstimator.ui"))
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.context = context = PanelContext(self.ui, workspace)
        self._clip_section, self._frame_section = ClipSection(context), FrameSection(context)
        self._editor, result_section = MaskEditor(context), ResultSection(context)
        self._edit_scheduler = EditScheduler(context, result_section.show_ef)
        self._shortcuts = KeyboardShortcuts(context)
        self._mouse_handlers = MouseHandlerRegistry(context, self._editor, self._edit_scheduler)
        self._cohort_section = CohortSection(context)
        self._sections = (
            *(self._clip_section, self._frame_section, self._editor, self._mouse_handlers, self._cohort_section),
            *(result_section, BeatSection(context), CorrectionSection(context), BiplaneSection(context)),
            *(VisualEstimateSection(context), ExportSection(context)),
        )
        self._listeners = [
            (workspace.changed, self._refresh_sections),
            (workspace.changed, self._edit_scheduler.refresh),
            (workspace.edited, self._edit_scheduler.on_edited),
            (workspace.edited, self._cohort_section.on_edited),
            (workspace.closing, self._stop_operations),
        ]
        for signal, listener in self._listeners:
            signal.append(listener)
        self._refresh_sections()

    @property
    def is_idle(self) -> bool:
        components = self._edit_scheduler, self._cohort_section, self._clip_section
        return all(component.is_idle for component in components) and not self.context.runner.is_busy

    def enter(self) -> None:
        self._clip_section.is_module_active = True
        self.context.start_child_process()
        self._clip_section.select_displayed_clip()
        self._refresh_sections()

    def exit(self) -> None:
        self._clip_section.is_module_active = False
        self._shortcuts.set_enabled(False)
        self._editor.stop_editing()
        self.context.workspace.release_views()
        stop_idle_children()

    def close(self) -> None:
        self._edit_scheduler.close()
        self._stop_operations()
        components = self._editor, self._frame_section, self._shortcuts, self._mouse_handlers, self._cohort_section
        for component in (self._clip_section, *components):
            component.close()
        for signal, listener in self._listeners:
            signal.remove(listener)

    def _stop_operations(self) -> None:
        self.context.runner.cancel_operation()
        self._cohort_section.flush_changes()
        self._editor.stop_editing()

    def _refresh_sections(self) -> None:
        for section in self._sections:
            section.refresh()
        has_clip = self.context.workspace.displayed_cine is not None
        self._shortcuts.set_enabled(self._clip_section.is_module_active and has_clip)
