"""The clips of a scene, and which of them is displayed. The panel and every Logic share one workspace.

This module imports nothing that Slicer lacks, so that the panel opens before the dependencies are installed.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import TYPE_CHECKING

from LVEFEstimatorLib.core.choices import ViewRole, assign_roles

from .nodes.cine import Cine
from .nodes.node_utils import ObserverGroup, Scene, batch_rendering, list_nodes_by_class
from .views.view_manager import ViewManager

if TYPE_CHECKING:
    from LVEFEstimatorLib.editing.draft import Draft
    from LVEFEstimatorLib.editing.history import UndoHistory
    from LVEFEstimatorLib.study.exam import Exam

    from .editing.live_draft import LiveDraft


class Signal(list[Callable[[], None]]):
    def emit(self) -> None:
        for listener in tuple(self):
            listener()


class Workspace:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.view_manager = ViewManager(scene)
        self.displayed_cine: Cine | None = None
        """The clip in the playback view."""
        self.auto_analysis_cines: set[Cine] = set()
        """The clips that the user has loaded and that the panel has yet to analyse automatically."""
        self.reader_name: str | None = None
        """The name that signs revisions. None stands for the login name."""
        self.changed = Signal([self._refresh_views])
        """Emitted when a result changes, a clip is removed, or another clip is displayed."""
        self.edited = Signal()
        """Emitted when the user has painted or dragged."""
        self.closing = Signal()
        self._previous_primary_cine: Cine | None = None
        self._controls_views = True
        self._live_drafts: dict[Cine, LiveDraft] = {}
        self._scene_observers, self._view_observers = ObserverGroup(), ObserverGroup()
        for events, callback in (
            ([scene.StartCloseEvent], self._on_scene_closing),
            ([scene.NodeRemovedEvent], lambda: self._discard_cines(lambda cine: not cine.is_in_scene)),
            ([scene.NodeAddedEvent, scene.EndBatchProcessEvent], self._observe_views),
        ):
            self._scene_observers.add_observer(scene, events, callback)
        self._observe_views()

    @property
    def live_drafts(self) -> list["LiveDraft"]:
        return list(self._live_drafts.values())

    @property
    def primary_cine(self) -> Cine | None:
        """The displayed clip, or its four-chamber clip if it is displayed as part of a pair."""
        previous, displayed = self._previous_primary_cine, self.displayed_cine
        is_pair = previous and previous.is_in_scene and displayed and previous.partner == displayed
        return previous if is_pair else displayed

    @property
    def live_drafts_by_role(self) -> dict[ViewRole, "LiveDraft"]:
        """The results of the displayed exam."""
        cines = primary.cines_by_role if (primary := self.primary_cine) and primary.is_in_scene else {}
        return {role: live_draft for role, cine in cines.items() if (live_draft := self.find_open_draft(cine))}

    def find_open_draft(self, cine: Cine | None) -> "LiveDraft | None":
        """Return None unless the clip has a result that has been read from the scene."""
        live_draft = self._live_drafts.get(cine) if cine else None
        return live_draft if live_draft and live_draft.draft else None

    def get_or_create_live_draft(self, cine: Cine) -> "LiveDraft":
        from .editing.live_draft import LiveDraft

        if cine not in self._live_drafts:
            self._live_drafts[cine] = LiveDraft(cine, self.undo_history, self.edited.emit, self.changed.emit)
        return self._live_drafts[cine]

    def get_exam(self, cine: Cine | None) -> "Exam[Draft] | None":
        """Return the exam as last measured. The two-chamber clip counts once it is open and the pair has a verdict."""
        if not (cine and (primary := self.find_open_draft(cine)) and primary.draft):
            return None
        from LVEFEstimatorLib.study.exam import Exam

        partner = None if (verdict := cine.verdict) is None else self.find_open_draft(cine.partner)
        return Exam(assign_roles(primary.draft, partner.draft if partner else None), verdict or ())

    @cached_property
    def undo_history(self) -> "UndoHistory[Cine]":
        from LVEFEstimatorLib.editing.history import UndoHistory

        return UndoHistory()

    def can_undo(self, redo: bool = False) -> bool:
        cines = [live_draft.cine for live_draft in self.live_drafts_by_role.values()]
        return bool(cines and self.undo_history.peek_change(cines, redo))

    def undo_edit(self, redo: bool = False) -> None:
        """Undo or redo the last change to the displayed exam, and go to the frame where it was made."""
        live_drafts = self.live_drafts_by_role.values()
        for live_draft in live_drafts:
            live_draft.get_synced_draft()
        cines = [live_draft.cine for live_draft in live_drafts]
        if cines and (change := self.undo_history.pop_change(cines, redo)):
            live_draft = self.get_or_create_live_draft(change.owner)
            live_draft.apply_edit(lambda _: change.after if redo else change.before, undoable=False)
            if change.frame is not None:
                self.focus_cine(live_draft.cine)
                live_draft.go_to_frame(change.frame)

    @batch_rendering()
    def show_cine(self, cine: Cine | None) -> None:
        if cine != self.displayed_cine:
            self._pause_playback()
        self._previous_primary_cine, self.displayed_cine = self.primary_cine, cine
        self._controls_views = True
        if cine:
            self.view_manager.show_exam(cine, self.live_drafts_by_role)
        else:
            self.view_manager.release_views()
        self.changed.emit()

    def focus_cine(self, cine: Cine) -> None:
        """Put a clip of the displayed exam into the playback view. It plays if the previous clip did."""
        if cine != self.displayed_cine:
            was_playing = bool(self.displayed_cine and self.displayed_cine.browser.GetPlaybackActive())
            self.show_cine(cine)
            cine.browser.SetPlaybackActive(was_playing)

    def release_views(self) -> None:
        """Hand the views to other modules. The clip is paused, because an edit during playback would be lost."""
        self._pause_playback()
        self._controls_views = False
        self.view_manager.release_views()

    def _pause_playback(self) -> None:
        if self.displayed_cine and self.displayed_cine.is_in_scene:
            self.displayed_cine.pause_playback()

    def _refresh_views(self) -> None:
        if self.scene.IsBatchProcessing():
            return
        cine, live_drafts = self.displayed_cine, self.live_drafts_by_role
        if self._controls_views and cine and cine.is_in_scene and live_drafts != self.view_manager.live_drafts:
            self.view_manager.show_exam(cine, live_drafts)
        else:
            self.view_manager.refresh_views()
        self.view_manager.update_overlay_visibility()

    def _on_scene_closing(self) -> None:
        self.closing.emit()
        self.view_manager.release_views()
        self.auto_analysis_cines.clear()
        self._discard_cines(lambda cine: True)

    def _discard_cines(self, is_removed: Callable[[Cine], bool]) -> None:
        discarded_drafts = [self._live_drafts.pop(cine) for cine in list(filter(is_removed, self._live_drafts))]
        for live_draft in discarded_drafts:
            live_draft.close()
            self.undo_history.remove_owner(live_draft.cine)
        if self.displayed_cine and is_removed(self.displayed_cine):
            self.show_cine(None)
        elif discarded_drafts:
            self.changed.emit()

    def _observe_views(self) -> None:
        if not self.scene.IsBatchProcessing():
            self._view_observers.remove_observers()
            # When it opens, the Segment Editor module selects the scene's first segmentation, which may be hidden.
            editor = self.scene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
            for node in filter(None, [*list_nodes_by_class(self.scene, "vtkMRMLSliceCompositeNode"), editor]):
                self._view_observers.add_observer(node, ["ModifiedEvent"], self.view_manager.update_overlay_visibility)


@cache
def get_workspace(scene: Scene) -> Workspace:
    return Workspace(scene)
