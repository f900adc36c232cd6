"""The three sequences that are synchronized with a clip: masks, landmarks and midlines."""

from collections.abc import Collection
from dataclasses import dataclass

import slicer

from LVEFEstimatorLib.core.structures import Structure
from LVEFEstimatorLib.editing.draft import Draft
from LVEFEstimatorLib.pipeline.worker.steps import ProgressStep, Steps

from . import markups, masks
from .cine import OVERLAY_ROLES, PROXY_ROLES, Cine
from .node_utils import Node, remove_nodes

# If the name of such a sequence holds square brackets, Slicer reads it as a pattern of files, and saves the sequence
# empty without a warning. And Slicer's DICOM module puts square brackets into every clip's name.
_BRACKET_TRANSLATION = str.maketrans("[]", "()")


@dataclass(frozen=True)
class OverlaySequences:
    cine: Cine
    masks: Node
    landmarks: Node
    midlines: Node

    @classmethod
    def find_in_scene(cls, cine: Cine) -> "OverlaySequences | None":
        """Return None unless all three sequences exist, each with a node for every frame."""
        sequences = [find_complete_sequence(cine, role) for role in OVERLAY_ROLES]
        return cls(cine, *sequences) if all(sequences) else None

    @classmethod
    def create_empty(cls, cine: Cine) -> Steps["OverlaySequences"]:
        """Create the sequences outside the scene, so that a cancelled run leaves nothing behind."""
        overlays = cls(cine, *(slicer.vtkMRMLSequenceNode() for _ in OVERLAY_ROLES))
        nodes = slicer.vtkMRMLSegmentationNode(), slicer.vtkMRMLMarkupsFiducialNode(), slicer.vtkMRMLMarkupsLineNode()
        for sequence in overlays.sequences:
            sequence.SetIndexName(cine.images.GetIndexName())
            sequence.SetIndexUnit(cine.images.GetIndexUnit())
            sequence.SetIndexType(cine.images.GetIndexType())
        for frame in range(cine.frame_count):
            cine.check_in_scene()
            for sequence, empty_node in zip(overlays.sequences, nodes, strict=True):
                sequence.SetDataNodeAtValue(empty_node, cine.images.GetNthIndexValue(frame))
            yield ProgressStep("Preparing", frame + 1, cine.frame_count)
        return overlays

    def write_all_frames(self, draft: Draft) -> Steps[None]:
        for frame in range(self.cine.frame_count):
            self.cine.check_in_scene()
            for structure in draft.segmentation:
                self.write_mask(frame, draft, structure)
            self.write_markups(frame, draft)
            yield ProgressStep("Drawing", frame + 1, self.cine.frame_count)

    @property
    def sequences(self) -> tuple[Node, Node, Node]:
        return self.masks, self.landmarks, self.midlines

    def get_proxy_node(self, sequence: Node) -> Node:
        return self.cine.browser.GetProxyNode(sequence)

    def write_mask(self, frame: int, draft: Draft, structure: Structure) -> None:
        node, ijk_to_ras = self.masks.GetNthDataNode(frame), self.cine.get_ijk_to_ras(frame)
        sequence = draft.segmentation[structure]
        masks.write_segment(node, structure, sequence.packed_masks[frame], sequence.frame_shape, ijk_to_ras)

    def write_markups(self, frame: int, draft: Draft) -> None:
        geometry, ijk_to_ras = draft.measurement.frames[frame], self.cine.get_ijk_to_ras(frame)
        markups.write_landmarks(self.landmarks.GetNthDataNode(frame), geometry, ijk_to_ras)
        markups.write_midline(self.midlines.GetNthDataNode(frame), geometry, ijk_to_ras)

    def notify_modified(self) -> None:
        """Display what was written, and mark it as modified, so that Slicer saves it with the scene."""
        for sequence in self.sequences:
            sequence.StorableModified()
        self.cine.browser.Modified()

    def add_to_scene(self, old_structures: Collection[Structure], structures: Collection[Structure]) -> None:
        """Replace the clip's previous overlays, which show `old_structures`, and keep the user's segments in them."""
        cine, record = self.cine, self.cine.get_or_create_record_node()
        old_sequences = list(map(record.GetNodeReference, OVERLAY_ROLES))
        obsolete_nodes = [*old_sequences, *map(record.GetNodeReference, PROXY_ROLES)]
        if old_masks := find_complete_sequence(cine, OVERLAY_ROLES[0]):
            for frame in range(cine.frame_count):
                masks.update_structures(old_node := old_masks.GetNthDataNode(frame), old_structures, structures)
                masks.copy_user_segments(old_node, self.masks.GetNthDataNode(frame), structures)
        elif old_sequences[0] and _has_data_nodes(old_sequences[0]):
            # They no longer fit the clip, so their corrections could not be taken over. They are still the user's work.
            obsolete_nodes.remove(old_sequences[0])
            old_sequences[0].SetName(f"{cine.name} earlier masks".translate(_BRACKET_TRANSLATION))
        for sequence in filter(None, old_sequences):
            if cine.browser.IsSynchronizedSequenceNode(sequence):
                cine.browser.RemoveSynchronizedSequenceNode(sequence.GetID())
        remove_nodes(obsolete_nodes)

        for role, sequence in zip(OVERLAY_ROLES, self.sequences, strict=True):
            sequence.SetName(f"{cine.name} {role.lower()}".translate(_BRACKET_TRANSLATION))
            record.SetNodeReferenceID(role, cine.scene.AddNode(sequence).GetID())
            cine.browser.AddSynchronizedSequenceNode(sequence)
            # Without this, an edit vanishes with the next change of frame.
            cine.browser.SetSaveChanges(sequence, sequence is not self.midlines)
        cine.browser.Modified()
        self.apply_display_style()

    def apply_display_style(self) -> None:
        for sequence in (self.landmarks, self.midlines):
            # On saving, markups ask their scene's selection for the units, and warn on each frame if it has none.
            if not (inner_scene := sequence.GetSequenceScene()).GetFirstNodeByClass("vtkMRMLSelectionNode"):
                inner_scene.AddNode(slicer.vtkMRMLSelectionNode())
        for role, sequence in zip(PROXY_ROLES, self.sequences, strict=True):
            proxy = self.get_proxy_node(sequence)
            proxy.CreateDefaultDisplayNodes()
            # The browser drops its reference to the proxy of a deleted sequence, and leaves the proxy visible.
            self.cine.get_or_create_record_node().SetNodeReferenceID(role, proxy.GetID())
            (masks.style_masks if sequence is self.masks else markups.style_markups)(proxy)
            proxy.SetAndObserveTransformNodeID(self.cine.volume.GetTransformNodeID())


def find_complete_sequence(cine: Cine, role: str) -> Node | None:
    """Return None if the user has deleted the sequence, or if it no longer matches the clip."""
    record = cine.record_node
    node = record and record.GetNodeReference(role)
    if not (node and cine.browser.IsSynchronizedSequenceNode(node)):
        return None
    return node if node.GetNumberOfDataNodes() == cine.frame_count and _has_data_nodes(node) else None


def _has_data_nodes(sequence: Node) -> bool:
    # A sequence whose file could not be read still reports its frame count.
    return sequence.GetNumberOfDataNodes() > 0 and sequence.GetNthDataNode(0) is not None
