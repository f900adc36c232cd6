"""The content of the views: the selected beat's ED and ES for each clip of an exam, the playback view and the chart."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from LVEFEstimatorLib.core.choices import ViewRole

from ..nodes.cine import Cine
from ..nodes.node_utils import ObserverGroup, Scene
from . import slice_views
from .layouts import PLAYBACK_VIEW_TAG, PLOT_VIEW_TAG, StillViewKey, ViewLayout, list_still_view_keys

if TYPE_CHECKING:
    from ..editing.live_draft import LiveDraft
    from .frame_view import FrameView

_ROLE_LABELS: dict[ViewRole, str] = {"a4c": "4CH ", "a2c": "2CH "}


class ViewManager:
    def __init__(self, scene: Scene) -> None:
        self.layout = ViewLayout(scene)
        self.views_by_tag: dict[str, FrameView] = {}
        self.live_drafts: Mapping[ViewRole, LiveDraft] = {}
        self.shows_discs = False
        self.brush_view: FrameView | None = None
        self.displayable_manager: Any = None
        """Draws segmentations in the playback view. The panel sets it, because only Qt's view has access to it."""
        self._scene = scene
        self._cine: Cine | None = None
        self._still_keys: list[StillViewKey] = []
        self._observers = ObserverGroup()

    def show_exam(self, cine: Cine, live_drafts: Mapping[ViewRole, "LiveDraft"]) -> None:
        """Show `cine` in the playback view, and the results of its exam, `live_drafts`, in the still views."""
        self._cine, self.live_drafts = cine, live_drafts
        self._still_keys = self._list_required_still_keys()
        live_draft = next((candidate for candidate in live_drafts.values() if candidate.cine == cine), None)
        self.layout.apply_layout(self._still_keys, with_chart=live_draft is not None)
        if plot_view := self._scene.GetSingletonNode(PLOT_VIEW_TAG, "vtkMRMLPlotViewNode"):
            plot_view.SetPlotChartNodeID(live_draft and cine.get_or_create_record_node().GetNodeReferenceID("Chart"))
        if composite := self._scene.GetSingletonNode(PLAYBACK_VIEW_TAG, "vtkMRMLSliceCompositeNode"):
            composite.SetBackgroundVolumeID(cine.volume.GetID())
        drafts_by_tag = {key.tag: live_drafts[key.role] for key in self._still_keys}
        if live_draft:
            drafts_by_tag[PLAYBACK_VIEW_TAG] = live_draft
        elif slice_node := self._scene.GetSingletonNode(PLAYBACK_VIEW_TAG, "vtkMRMLSliceNode"):
            _, row_count, column_count = cine.shape
            grid_to_world = slice_views.compute_grid_to_world(cine, cine.current_frame)
            slice_views.fit_view_to_box(slice_node, grid_to_world, (0, 0, column_count, row_count))
        self._reconcile_views(drafts_by_tag)
        self._observers.remove_observers()
        self._observers.add_observer(cine.browser, ["ModifiedEvent"], self._update_playback_view)
        self._show_frames()
        self.update_overlay_visibility()

    def refresh_views(self) -> None:
        """Update the views after a result or the selected beat has changed."""
        cines = [live_draft.cine for live_draft in self.live_drafts.values()]
        if not (self._cine and all(cine.is_in_scene for cine in (self._cine, *cines))):
            return
        is_complete = all(view.is_in_scene for view in self.views_by_tag.values())
        if not is_complete or (self.layout.is_active and self._still_keys != self._list_required_still_keys()):
            self.show_exam(self._cine, self.live_drafts)
        else:
            self._show_frames()

    def release_views(self) -> None:
        """Restore Slicer's layout, and stop drawing in its views."""
        self._cine, self.live_drafts, self._still_keys = None, {}, []
        self._observers.remove_observers()
        self._reconcile_views({})
        self.layout.restore_original_layout()
        self.update_overlay_visibility()

    def enable_brush_in_view(self, view: "FrameView | None") -> None:
        """Show the segmentation in `view`, because the Segment Editor works only in views that show it."""
        self.brush_view = view
        self.update_overlay_visibility()

    def update_overlay_visibility(self) -> None:
        if not self._scene.IsBatchProcessing():
            brush_cines = {view.node.GetID(): view.live_draft.cine} if (view := self.brush_view) else {}
            slice_views.restrict_overlays_to_views(self._scene, brush_cines)
            self._update_playback_view()

    def _list_required_still_keys(self) -> list[StillViewKey]:
        return list_still_view_keys([role for role, live_draft in self.live_drafts.items() if live_draft.selected_beat])

    def _reconcile_views(self, drafts_by_tag: Mapping[str, "LiveDraft"]) -> None:
        for tag, view in list(self.views_by_tag.items()):
            if drafts_by_tag.get(tag) is not view.live_draft or not view.is_in_scene:
                self.brush_view = None if view is self.brush_view else self.brush_view
                self.views_by_tag.pop(tag).remove_from_scene()
        for tag, live_draft in drafts_by_tag.items():
            from .frame_view import FrameView

            if tag not in self.views_by_tag and (node := self._scene.GetSingletonNode(tag, "vtkMRMLSliceNode")):
                self.views_by_tag[tag] = FrameView(node, live_draft)

    def _show_frames(self) -> None:
        for key in self._still_keys:
            if (view := self.views_by_tag.get(key.tag)) and (beat := view.live_draft.selected_beat):
                frame, volume_ml = (beat.ed_frame, beat.edv_ml) if key.phase == "ED" else (beat.es_frame, beat.esv_ml)
                view.show_frame(frame, self.shows_discs)
                prefix = _ROLE_LABELS[key.role] if len(self.live_drafts) > 1 else ""
                suffix = f", {volume_ml:.0f} ml" if volume_ml else ""
                view.node.SetLayoutLabel(f" {prefix}{key.phase} {frame}{suffix} ")
        self._update_playback_view()

    def _update_playback_view(self) -> None:
        view, cine = self.views_by_tag.get(PLAYBACK_VIEW_TAG), self._cine
        if not (view and view.is_in_scene and cine and cine.is_in_scene) or self._scene.IsBatchProcessing():
            return
        is_visible = slice_views.get_background_volume_id(self._scene) == cine.volume.GetID()
        has_outline = is_visible and (draft := view.live_draft.draft) and draft.shape[0] == cine.frame_count
        is_playing = cine.browser.GetPlaybackActive()
        if has_outline and is_playing and self.displayable_manager:
            view.show_frame(None, self.shows_discs)
            view.playback_outline.show_frame(cine.current_frame, self.displayable_manager)
        else:
            view.playback_outline.restore_segment_renderer()
            view.show_frame(cine.current_frame if has_outline and not is_playing else None, self.shows_discs)
        if self.brush_view and (self.brush_view.live_draft, self.brush_view.frame) != (view.live_draft, view.frame):
            self.enable_brush_in_view(None)
