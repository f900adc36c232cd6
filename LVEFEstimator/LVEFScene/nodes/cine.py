"""A clip in the scene: a sequence of single-slice volumes, and its browser."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import slicer
import vtk

from LVEFEstimatorLib.core.choices import ViewRole, assign_roles
from LVEFEstimatorLib.core.findings import Finding
from LVEFEstimatorLib.core.visual_estimate import VisualEstimate
from LVEFEstimatorLib.storage.migrations.documents.scene import upgrade_verdict
from LVEFEstimatorLib.utils.arrays import Array
from LVEFEstimatorLib.utils.errors import InputError

from .node_utils import Node, Scene, list_nodes_by_class

_RECORD_CLASS = "vtkMRMLScriptedModuleNode"
# The record's parameter for the result, and its references to our sequences and to their proxies.
DRAFT_PARAMETER = "Draft"
OVERLAY_ROLES = ("Masks", "Landmarks", "Midlines")
PROXY_ROLES = ("Masks-proxy", "Landmarks-proxy", "Midlines-proxy")
_VISUAL_ESTIMATE_PARAMETER, _VERDICT_PARAMETER = "VisualEstimate", "Verdict"
_MODULE_NAME = "LVEFEstimator"


@dataclass(frozen=True)
class Cine:
    browser: Node
    images: Node

    @property
    def is_in_scene(self) -> bool:
        """False once the user has deleted it, or closed the scene."""
        has_scene = self.browser.GetScene() and self.images.GetScene()
        return bool(has_scene and self.browser.IsSynchronizedSequenceNode(self.images, True))

    def check_in_scene(self) -> None:
        if not self.is_in_scene:
            raise InputError("The clip was removed from the scene.")

    @property
    def scene(self) -> Scene:
        return self.browser.GetScene()

    @property
    def name(self) -> str:
        return self.images.GetName()

    @property
    def volume(self) -> Node:
        """The volume that shows the current frame."""
        return self.browser.GetProxyNode(self.images)

    @property
    def frame_count(self) -> int:
        return self.images.GetNumberOfDataNodes()

    @property
    def shape(self) -> tuple[int, int, int]:
        row_count, column_count = self.get_frame_pixels(0).shape[:2]
        return self.frame_count, row_count, column_count

    @property
    def current_frame(self) -> int:
        value = self.browser.GetMasterSequenceNode().GetNthIndexValue(max(0, self.browser.GetSelectedItemNumber()))
        return max(0, self.images.GetItemNumberFromIndexValue(value, False))

    def go_to_frame(self, frame: int) -> None:
        self.pause_playback()
        master, index_value = self.browser.GetMasterSequenceNode(), self.images.GetNthIndexValue(frame)
        self.browser.SetSelectedItemNumber(master.GetItemNumberFromIndexValue(index_value, False))

    def pause_playback(self) -> None:
        self.browser.SetPlaybackActive(False)

    def get_frame_pixels(self, frame: int) -> Array:
        node = self._get_frame_node(frame)
        if not node.GetImageData() or node.GetImageData().GetDimensions()[2] != 1:
            raise InputError("This is a sequence of 3D volumes, such as a 3D echo. Use a 2D apical recording.")
        return slicer.util.arrayFromVolume(node)[0]

    def iter_frame_pixels(self) -> Iterator[Array]:
        for frame in range(self.frame_count):
            self.check_in_scene()
            yield self.get_frame_pixels(frame)

    def get_ijk_to_ras(self, frame: int) -> Any:
        matrix = vtk.vtkMatrix4x4()
        self._get_frame_node(frame).GetIJKToRASMatrix(matrix)
        return matrix

    @property
    def record_node(self) -> Node | None:
        """The hidden node that links our nodes to this clip, and stores what MRML has no attribute for."""
        records = list_record_nodes(self.scene)
        return next((record for record in records if record.GetNodeReference("Images") is self.images), None)

    @property
    def has_result(self) -> bool:
        return bool(self.record_node and self.record_node.HasParameter(DRAFT_PARAMETER))

    @property
    def partner(self) -> "Cine | None":
        """The two-chamber clip with which this clip is measured as a biplane pair."""
        return find_cine(self.record_node.GetNodeReference("Partner")) if self.record_node else None

    @property
    def cines_by_role(self) -> dict[ViewRole, "Cine"]:
        """The clips of its exam."""
        return assign_roles(self, self.partner)

    @property
    def verdict(self) -> tuple[Finding, ...] | None:
        """The findings against measuring it with its partner. None without a partner, or before the pair is checked."""
        records = upgrade_verdict(self.read_parameter(_VERDICT_PARAMETER)) if self.partner else None
        return None if records is None else tuple(map(Finding.from_record, records))

    def set_partner(self, partner: "Cine | None", verdict: tuple[Finding, ...]) -> None:
        self.get_or_create_record_node().SetNodeReferenceID("Partner", partner.images.GetID() if partner else None)
        self.write_parameter(_VERDICT_PARAMETER, [finding.to_record() for finding in verdict])

    @property
    def visual_estimate(self) -> VisualEstimate | None:
        """None if there is none, or if frames have been added or deleted since it was made."""
        stored = self.read_parameter(_VISUAL_ESTIMATE_PARAMETER)
        is_valid = stored and stored["estimate"] and stored["frames"] == self.frame_count
        return VisualEstimate(**stored["estimate"]) if is_valid else None

    def set_visual_estimate(self, estimate: VisualEstimate | None) -> None:
        stored = {"frames": self.frame_count, "estimate": estimate and asdict(estimate)}
        self.write_parameter(_VISUAL_ESTIMATE_PARAMETER, stored)

    def read_parameter(self, name: str) -> Any:
        """Return the JSON document that the record node stores under `name`, or None."""
        text = (record := self.record_node) and record.GetParameter(name)
        return json.loads(text) if text else None

    def write_parameter(self, name: str, document: object) -> None:
        self.get_or_create_record_node().SetParameter(name, json.dumps(document))

    def get_or_create_record_node(self) -> Node:
        record = self.record_node
        if record is None:
            record = self.scene.AddNewNodeByClass(_RECORD_CLASS, _MODULE_NAME)
            record.SetAttribute("ModuleName", _MODULE_NAME)
            record.SetNodeReferenceID("Images", self.images.GetID())
        return record

    def _get_frame_node(self, frame: int) -> Node:
        if not 0 <= frame < self.frame_count:
            raise InputError(f"The sequence has no frame {frame}.")
        return self.images.GetNthDataNode(frame)


def list_record_nodes(scene: Scene) -> list[Node]:
    nodes = list_nodes_by_class(scene, _RECORD_CLASS)
    return [node for node in nodes if node.GetAttribute("ModuleName") == _MODULE_NAME]


def list_cines(scene: Scene) -> list[Cine]:
    """Return the clips that have a record node."""
    return [cine for record in list_record_nodes(scene) if (cine := find_cine(record.GetNodeReference("Images")))]


def find_primary_cine(cine: Cine) -> Cine:
    """Return the four-chamber clip whose partner is `cine`, or `cine` itself if it has a partner or is in no pair."""
    return cine if cine.partner else next((other for other in list_cines(cine.scene) if other.partner == cine), cine)


def find_cine(node: Node | None) -> Cine | None:
    """Return the clip of a volume, a sequence or a browser, or None for a volume that is not yet a sequence."""
    if node is None or not node.GetScene():
        return None
    scene = node.GetScene()
    stack_records = (record for record in list_record_nodes(scene) if record.GetNodeReference("Stack") is node)
    node = next(filter(None, (record.GetNodeReference("Images") for record in stack_records)), node)
    for browser in list_nodes_by_class(scene, "vtkMRMLSequenceBrowserNode"):
        if browser is node:
            images = browser.GetMasterSequenceNode()
        elif node.IsA("vtkMRMLSequenceNode"):
            images = node if browser.IsSynchronizedSequenceNode(node, True) else None
        else:
            images = browser.GetSequenceNode(node)
        if images and images.GetNumberOfDataNodes() and images.GetNthDataNode(0).IsA("vtkMRMLScalarVolumeNode"):
            return Cine(browser, images)
    return None
