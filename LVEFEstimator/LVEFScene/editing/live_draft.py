"""A clip's draft in the scene, synchronized with what the user paints and drags.

The clip's record node holds the draft as it was last measured. Whatever differs from that in the scene is an edit. So
an edit counts wherever and whenever it was made, and nodes that the user deletes can be recreated.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import pairwise

from LVEFEstimatorLib.core.beat import MeasuredBeat
from LVEFEstimatorLib.core.clip import PatientChecksums
from LVEFEstimatorLib.core.findings import format_frame_ranges
from LVEFEstimatorLib.core.structures import LV_CAVITY, Structure
from LVEFEstimatorLib.editing.draft import Draft
from LVEFEstimatorLib.editing.history import UndoHistory
from LVEFEstimatorLib.io.slicer_clip import convert_frames_to_grey
from LVEFEstimatorLib.pipeline.worker.steps import ProgressStep, Steps
from LVEFEstimatorLib.utils.arrays import GreyArray, Point
from LVEFEstimatorLib.utils.errors import InputError
from LVEFEstimatorLib.utils.progress import ignore_progress

from ..nodes import masks
from ..nodes.cine import DRAFT_PARAMETER, Cine
from ..nodes.node_utils import Node, batch_rendering
from ..nodes.overlays import OverlaySequences
from ..views.chart import VolumeChart
from .edit_detection import EditDetector, SceneMaskState
from .node_observer import CineObserver

type Edit = Callable[[Draft], Draft]


class LiveDraft:
    def __init__(
        self, cine: Cine, history: UndoHistory[Cine], on_edited: Callable[[], None], on_changed: Callable[[], None]
    ) -> None:
        """Call `on_edited` when the scene has an edit for `sync_from_scene` to merge, and `on_changed` after that."""
        self.cine = cine
        self.draft: Draft | None = None
        self.patient: PatientChecksums | None = None
        """Set if this module read the clip's file. It serves to check a pair, and is never stored in the scene."""
        self._history, self._on_edited, self._on_changed = history, on_edited, on_changed
        self._selected_frame: int | None = None
        self._has_edit_event = False
        self.chart = VolumeChart(cine)
        self._detector = EditDetector(cine)
        self._observer = CineObserver(self.chart, self._detector, self._on_scene_edited, on_changed)

    def close(self) -> None:
        self._observer.stop_observing()

    @property
    def has_new_edits(self) -> bool:
        """Whether the scene has reported a change since the draft was last measured."""
        return bool(self.draft and (self._has_edit_event or len(self.draft.cavity) != self.cine.frame_count))

    @property
    def segmentation(self) -> Node | None:
        """The proxy node that displays the current frame's masks."""
        overlays = OverlaySequences.find_in_scene(self.cine)
        return overlays and overlays.get_proxy_node(overlays.masks)

    @property
    def notice(self) -> str | None:
        overlays = OverlaySequences.find_in_scene(self.cine)
        if overlays is None:
            return "Some of this clip's nodes were deleted. Recompute draws them again, with your corrections."
        nodes, structures = map(overlays.masks.GetNthDataNode, range(self.cine.frame_count)), self._structures
        if frames := [frame for frame, node in enumerate(nodes) if masks.list_user_segment_ids(node, structures)]:
            return f"Only the cavity's segment is measured, not the others on {format_frame_ranges(frames)}."
        return None

    @property
    def selected_beat(self) -> MeasuredBeat | None:
        """The displayed beat: the nearest to the frame that the user last selected, or else the first in the mean."""
        if not (self.draft and (beats := self.draft.measurement.beats)):
            return None
        if (frame := self._selected_frame) is None:
            return next(iter(self.draft.measurement.used_beats), beats[0])
        return min(beats, key=lambda beat: max(beat.span[0] - frame, frame - beat.span[1]))

    def go_to_frame(self, frame: int) -> None:
        """Display `frame`, and select the beat that is nearest to it."""
        self.cine.go_to_frame(frame)
        self.select_beat(frame)

    def select_beat(self, frame: int) -> None:
        before, self._selected_frame = self.selected_beat, frame
        if self.draft and self.selected_beat != before:
            self.chart.draw_curves(self.draft, self.selected_beat)
            self._on_changed()

    def get_grey_frame(self, frame: int) -> GreyArray:
        return convert_frames_to_grey([self.cine.get_frame_pixels(frame)], 1, ignore_progress)[0]

    def sync_from_scene(self, force_rescan: bool = False) -> Steps[None]:
        """Merge the scene's edits. If `force_rescan`, read every mask, and recreate deleted nodes."""
        self.cine.check_in_scene()
        is_first_sync = self.draft is None
        draft = self.draft or self._load_stored_draft()
        if draft is None or draft.shape != self.cine.shape:
            # Frames were added or deleted, so the result no longer belongs to this clip.
            self.draft = None
            self._history.remove_owner(self.cine)
            self._on_changed()
            return
        if is_first_sync:
            yield from measure_draft_in_steps(draft)
        overlays = OverlaySequences.find_in_scene(self.cine)
        if overlays and (is_first_sync or force_rescan):
            yield from self._detector.compare_all_masks(overlays, draft)
        self.draft = self.draft or draft
        if overlays is None and force_rescan:
            yield from self.replace_draft(self.draft, lambda draft: draft)
        else:
            if overlays and is_first_sync:
                overlays.apply_display_style()
            self.apply_edit(lambda draft: draft, redraw=is_first_sync or force_rescan)

    def get_synced_draft(self) -> Draft:
        """Merge the scene's latest edits, and return the draft."""
        return self.apply_edit(lambda draft: draft)

    @batch_rendering()
    def apply_edit(self, edit: Edit, redraw: bool = False, undoable: bool = True) -> Draft:
        """Merge the scene's edits, apply `edit`, and display the result."""
        self.cine.check_in_scene()
        if self.draft is None:
            raise InputError("This clip has no outlines yet. Analyse it, or import masks.")
        overlays, before = OverlaySequences.find_in_scene(self.cine), self.draft
        synced, scene_state = self._detector.merge_scene_edits(before, overlays, self.get_grey_frame)
        draft = edit(synced)
        self._record_undo_history(before, synced, *[draft] * undoable)
        if overlays:
            with self._preserve_playback():
                self._detector.redraw_overlays(overlays, before, draft, scene_state)
        if redraw or draft is not before:
            self._store_draft(draft)
        self._mark_synchronized()
        return draft

    def drag_handle(self, frame: int, handle: int, target: Point) -> Draft | None:
        """Move a handle of the cavity's outline to `target` (column, row).

        Propagation takes longest. If the new EF can be predicted without it, only this frame's mask is written into
        the scene, and a preview draft with the new EF is returned. The mask is then an edit like a brush stroke: the
        next synchronization, undo or export merges it, and a saved scene holds it. Otherwise the complete edit is
        applied now, and None is returned.
        """
        self.cine.check_in_scene()
        overlays = OverlaySequences.find_in_scene(self.cine)
        if self.draft and overlays:
            is_stale = self.has_new_edits or self._detector.has_mask_stamp_changed(overlays.masks, frame, self.draft)
            if preview := (self.get_synced_draft() if is_stale else self.draft).preview_drag(frame, handle, target):
                with self._preserve_playback():
                    overlays.write_mask(frame, preview, LV_CAVITY)
                    # If this is the current frame, its proxy shares the mask that was written.
                    overlays.masks.StorableModified()
                self._on_scene_edited()
                return preview
        self.apply_edit(lambda draft: draft.dragged(frame, handle, target, self.get_grey_frame))
        return None

    def replace_draft(self, draft: Draft, merge: Edit, overlays: OverlaySequences | None = None) -> Steps[None]:
        """Display a new draft. `overlays` are empty ones that the caller has already created, if any.

        If the clip has a draft, `merge` receives that, with the user's latest edits, and returns the draft to display.
        """
        self.cine.check_in_scene()
        overlays = overlays or (yield from OverlaySequences.create_empty(self.cine))
        yield from overlays.write_all_frames(draft)
        self.cine.check_in_scene()
        if self.draft:
            old_overlays = OverlaySequences.find_in_scene(self.cine)
            synced, _ = self._detector.merge_scene_edits(self.draft, old_overlays, self.get_grey_frame)
            merged = merge(synced)
            self._record_undo_history(self.draft, synced, merged)
            self._detector.redraw_overlays(overlays, draft, merged, SceneMaskState(draft.segmentation, set()))
            draft = merged
        self.close()
        with batch_rendering():
            overlays.add_to_scene(self._structures, draft.segmentation)
            self._detector.mark_synchronized(overlays, draft)
            self._store_draft(draft)
            self._mark_synchronized()

    @property
    def _structures(self) -> Collection[Structure]:
        return self.draft.segmentation if self.draft else [LV_CAVITY]

    @contextmanager
    def _preserve_playback(self) -> Iterator[None]:
        """Resume playback afterwards, since writing a mask pauses it as a brush stroke does."""
        was_playing = self.cine.browser.GetPlaybackActive()
        yield
        self.cine.browser.SetPlaybackActive(was_playing)

    def _on_scene_edited(self) -> None:
        self._has_edit_event = True
        self._on_edited()

    def _mark_synchronized(self) -> None:
        self._detector.proxy, self._has_edit_event = self.segmentation or self._detector.proxy, False
        self._on_changed()

    def _record_undo_history(self, *drafts: Draft) -> None:
        for before, after in pairwise(drafts):
            self._history.record_change(self.cine, before, after)

    def _load_stored_draft(self) -> Draft | None:
        record = self.cine.read_parameter(DRAFT_PARAMETER)
        return Draft.from_record(record) if record else None

    def _store_draft(self, draft: Draft) -> None:
        self.draft = draft
        self.cine.write_parameter(DRAFT_PARAMETER, draft.to_record())
        self.chart.draw_curves(draft, self.selected_beat)
        self._observer.start_observing(len(draft.cavity))


def measure_draft_in_steps(draft: Draft) -> Steps[None]:
    for measured_count, _ in enumerate(draft.iterate_frame_geometries(), start=1):
        yield ProgressStep("Measuring", measured_count, len(draft.cavity))
