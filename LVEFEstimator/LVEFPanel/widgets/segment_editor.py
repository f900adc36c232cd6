"""Slicer's Segment Editor inside the panel."""

from typing import TYPE_CHECKING, Any

import slicer

from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFScene.views.slice_views import get_background_volume_id

from ..context import PanelContext

if TYPE_CHECKING:
    from LVEFScene.editing.live_draft import LiveDraft

_EFFECTS = ["Paint", "Erase", "Draw", "Scissors", "Smoothing"]
_SINGLETON_TAG = "LVEFEstimator"


class MaskEditor:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._widget: Any = None
        self._segmentation: Any = None
        context.ui.editorHolder.hide()
        context.ui.editButton.clicked.connect(lambda: self._on_edit_toggled())

    def is_active(self) -> bool:
        return self._segmentation is not None

    def refresh(self) -> None:
        """Follow the displayed clip, or stop editing, so that a hidden segmentation is never painted."""
        live_draft, live_drafts = self._context.live_draft, self._context.workspace.live_drafts_by_role.values()
        if not self._segmentation or (live_draft and live_draft.segmentation is self._segmentation):
            return
        is_same_exam = any(other.segmentation is self._segmentation for other in live_drafts)
        if live_draft and live_draft.segmentation and is_same_exam:
            self._attach_segmentation(live_draft)
        else:
            self.stop_editing()

    def update_view_observers(self) -> None:
        """Call this when the segmentation shows in another view. The editor does not notice that by itself."""
        self._widget.setupViewObservations()

    def stop_editing(self) -> None:
        self._context.ui.editButton.setChecked(False)
        self._context.ui.editorHolder.hide()
        if self._segmentation:
            self._segmentation = None
            self._widget.setActiveEffect(None)
            self._widget.removeViewObservations()
            self._widget.setSegmentationNode(None)
            self._context.workspace.view_manager.enable_brush_in_view(None)

    def close(self) -> None:
        """Delete the widget. One that still observes the scene after a Reload crashes Slicer when the scene closes."""
        self.stop_editing()
        if widget := self._widget:
            self._widget = None
            widget.setMRMLScene(None)
            widget.setParent(None)
            widget.deleteLater()

    def _on_edit_toggled(self) -> None:
        context, live_draft = self._context, self._context.live_draft
        if not (context.ui.editButton.checked and live_draft and live_draft.segmentation):
            self.stop_editing()
            return
        if get_background_volume_id(context.workspace.scene) != live_draft.cine.volume.GetID():
            context.workspace.show_cine(live_draft.cine)
        self._widget = self._widget or self._create_widget()
        self._attach_segmentation(live_draft)
        context.ui.editorHolder.show()
        self._widget.setActiveEffectByName(_EFFECTS[0])

    def _attach_segmentation(self, live_draft: "LiveDraft") -> None:
        live_draft.cine.pause_playback()
        self._segmentation = live_draft.segmentation
        self._widget.setMRMLSegmentEditorNode(self._get_or_create_editor_node())
        self._widget.setSegmentationNode(self._segmentation)
        self._widget.setSourceVolumeNode(live_draft.cine.volume)
        self._widget.setCurrentSegmentID(LV_CAVITY.segment_id)

    def _create_widget(self) -> Any:
        widget = slicer.qMRMLSegmentEditorWidget()
        # The editor's node comes first, since setting anything else before it logs an error.
        widget.setMRMLSegmentEditorNode(self._get_or_create_editor_node())
        widget.setMRMLScene(self._context.workspace.scene)
        # The panel's undo covers strokes too, and works across frames.
        widget.undoEnabled = False
        widget.setEffectNameOrder(_EFFECTS)
        widget.unorderedEffectsVisible = False
        widget.segmentationNodeSelectorVisible = widget.sourceVolumeNodeSelectorVisible = False
        widget.addRemoveSegmentButtonsVisible = widget.switchToSegmentationsButtonVisible = False
        widget.specifyGeometryButtonVisible = widget.show3DButtonVisible = widget.maskingSectionVisible = False
        widget.autoShowSourceVolumeNode = False
        slicer.util.findChild(widget, "SegmentsTableResizableFrame").hide()
        self._context.ui.editorHolder.layout().addWidget(widget)
        return widget

    def _get_or_create_editor_node(self) -> Any:
        """Return the panel's editor node, which is separate so that the Segment Editor module's settings are kept."""
        scene = self._context.workspace.scene
        node = scene.GetSingletonNode(_SINGLETON_TAG, "vtkMRMLSegmentEditorNode")
        if node is None:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag(_SINGLETON_TAG)
            node = scene.AddNode(node)
        node.SetOverwriteMode(node.OverwriteNone)
        return node
