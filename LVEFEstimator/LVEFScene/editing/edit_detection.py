"""Detect what the user has painted or moved in the scene, and write back the frames in which a draft differs."""

from collections.abc import Collection
from typing import NamedTuple

from LVEFEstimatorLib.core.mask_sequence import Segmentation
from LVEFEstimatorLib.core.packed_mask import PackedMask
from LVEFEstimatorLib.core.structures import Structure
from LVEFEstimatorLib.editing.draft import Draft
from LVEFEstimatorLib.editing.propagation import FrameGetter
from LVEFEstimatorLib.pipeline.worker.steps import ProgressStep, Steps

from ..nodes import markups, masks
from ..nodes.cine import OVERLAY_ROLES, Cine
from ..nodes.node_utils import Node
from ..nodes.overlays import OverlaySequences, find_complete_sequence


class SceneMaskState(NamedTuple):
    segmentation: Segmentation
    """The masks that the scene holds."""
    stale_frames: set[int]
    """The frames whose nodes must be written again, even if the draft has not changed there."""


class EditDetector:
    """Reading every frame is slow, so this keeps a modification stamp of each node that matches the draft."""

    def __init__(self, cine: Cine) -> None:
        self.cine = cine
        self._mask_stamps: dict[int, list[tuple[int, ...]]] = {}
        self._point_stamps: dict[int, object] = {}
        self.proxy: Node | None = None
        """The node that displayed the current frame's masks when the draft was last measured."""

    def mark_synchronized(self, overlays: OverlaySequences, draft: Draft) -> None:
        """Record that `overlays` have just been written from `draft`."""
        for frame in range(self.cine.frame_count):
            self._mask_stamps[frame] = _get_mask_stamps(overlays.masks, frame, draft.editable_masks)
            self._point_stamps[frame] = markups.get_points_stamp(overlays.landmarks.GetNthDataNode(frame))

    def compare_all_masks(self, overlays: OverlaySequences, draft: Draft) -> Steps[None]:
        """Discard the stamps, and compare every mask with the draft's, pixel by pixel."""
        self._point_stamps.clear()
        for frame in range(self.cine.frame_count):
            self._mask_stamps.pop(frame, None)
            if all(
                self._read_mask(overlays.masks, frame, draft, structure) == sequence.packed_masks[frame]
                for structure, sequence in draft.segmentation.items()
            ):
                self._mask_stamps[frame] = _get_mask_stamps(overlays.masks, frame, draft.editable_masks)
            yield ProgressStep("Reading the masks", frame + 1, self.cine.frame_count)
            self.cine.check_in_scene()

    def has_mask_stamp_changed(self, sequence: Node, frame: int, draft: Draft) -> bool:
        return _get_mask_stamps(sequence, frame, draft.editable_masks) != self._mask_stamps.get(frame)

    def are_landmarks_unchanged(self, proxy: Node) -> bool:
        """Return whether the current frame's landmarks are where they were written."""
        return markups.read_landmarks(proxy, self.cine.get_ijk_to_ras(self.cine.current_frame))[0]

    def merge_scene_edits(
        self, draft: Draft, overlays: OverlaySequences | None, get_frame: FrameGetter
    ) -> tuple[Draft, SceneMaskState]:
        """Return the draft with the scene's edits applied, and the state of the scene."""
        frames = range(self.cine.frame_count)
        # Painting counts even if the user has deleted the landmarks, so this does not need all the overlays.
        sequence = find_complete_sequence(self.cine, OVERLAY_ROLES[0])
        stale_frames = {frame for frame in frames if sequence and self.has_mask_stamp_changed(sequence, frame, draft)}
        # Slicer empties the current frame when its proxy node is deleted, although the user has erased nothing.
        is_proxy_deleted = self.proxy and not self.proxy.GetScene()
        segmentation = dict(draft.segmentation)
        for structure, stored in draft.segmentation.items():
            painted = {frame: self._read_mask(sequence, frame, draft, structure) for frame in stale_frames}
            segmentation[structure] = stored.with_masks(painted)
            edited_masks = {
                frame: mask.to_mask(stored.frame_shape)
                for frame, mask in painted.items()
                if mask != stored.packed_masks[frame] and (mask.bits or not is_proxy_deleted)
            }
            draft = draft.with_carried_masks(edited_masks, get_frame, structure)
        scene_state = SceneMaskState(segmentation, stale_frames)
        if overlays is None:
            return draft, scene_state
        for frame in frames:
            node = overlays.landmarks.GetNthDataNode(frame)
            if (stamp := markups.get_points_stamp(node)) == self._point_stamps.get(frame):
                continue
            is_unchanged, landmarks = markups.read_landmarks(node, self.cine.get_ijk_to_ras(frame))
            if is_unchanged:
                self._point_stamps[frame] = stamp
            else:
                draft = draft.with_landmarks(frame, landmarks) if landmarks else draft
                stale_frames.add(frame)
        # Slicer does not save the deletion of a point into the sequence, so only the proxy shows it.
        if (proxy := overlays.get_proxy_node(overlays.landmarks)) and not self.are_landmarks_unchanged(proxy):
            stale_frames.add(self.cine.current_frame)
        return draft, scene_state

    def redraw_overlays(
        self, overlays: OverlaySequences, before: Draft, draft: Draft, scene_state: SceneMaskState
    ) -> None:
        """Make the overlays show `draft`. Their landmarks and midlines are currently those of `before`."""
        old, new, is_modified = scene_state.segmentation, draft.segmentation, False
        has_same_structures = old.keys() == new.keys()
        for frame in range(self.cine.frame_count):
            changed = [
                structure
                for structure, sequence in new.items()
                if structure not in old or sequence.packed_masks[frame] != old[structure].packed_masks[frame]
            ]
            is_stale = frame in scene_state.stale_frames or not has_same_structures
            if changed or is_stale or before.measurement.frames[frame] is not draft.measurement.frames[frame]:
                node, is_modified = overlays.masks.GetNthDataNode(frame), True
                masks.update_structures(node, old, new)
                for structure in new:
                    # A deleted segment is restored empty, for the user to paint in.
                    if structure in changed or (is_stale and not masks.get_segment(node, structure)):
                        overlays.write_mask(frame, draft, structure)
                overlays.write_markups(frame, draft)
                self._mask_stamps[frame] = _get_mask_stamps(overlays.masks, frame, new)
                self._point_stamps.pop(frame, None)
        if is_modified:
            overlays.notify_modified()

    def _read_mask(self, sequence: Node, frame: int, draft: Draft, structure: Structure) -> PackedMask:
        node, ijk_to_ras = sequence.GetNthDataNode(frame), self.cine.get_ijk_to_ras(frame)
        return PackedMask.from_mask(masks.read_segment(node, structure, draft.cavity.frame_shape, ijk_to_ras))


def _get_mask_stamps(sequence: Node, frame: int, structures: Collection[Structure]) -> list[tuple[int, ...]]:
    node = sequence.GetNthDataNode(frame)
    return [masks.get_mask_stamp(node, structure) for structure in structures]
