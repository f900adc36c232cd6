"""The layout of the views.

A saved scene stores only its layout's ID, and Slicer shows no views for an unknown ID. Our layouts therefore override
Slicer's "Red slice only" while they are active. Without this extension, a saved scene opens with the playback view.
"""

from collections.abc import Sequence
from typing import NamedTuple

import slicer

from LVEFEstimatorLib.core.choices import ViewRole
from LVEFEstimatorLib.storage.migrations.documents.scene import LEGACY_LAYOUT_ID

from ..nodes.node_utils import Node, ObserverGroup, Scene

PLAYBACK_VIEW_TAG, PLOT_VIEW_TAG = "Red", "LVEFEstimator"
_OVERRIDDEN_LAYOUT_ID = slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView
_PHASE_COLOURS = {"ED": "#E0605A", "ES": "#6F93E8"}


class StillViewKey(NamedTuple):
    """Identifies the view that shows one cardiac phase of one clip as a still image."""

    role: ViewRole
    phase: str

    @property
    def tag(self) -> str:
        return f"LVEF_{'a2c' if self.role == 'a2c' else 'primary'}_{self.phase}"


def list_still_view_keys(roles: Sequence[ViewRole]) -> list[StillViewKey]:
    return [StillViewKey(role, phase) for role in roles for phase in _PHASE_COLOURS]


class ViewLayout:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._original_description: str | None = None
        self._observers = ObserverGroup()

    @property
    def is_active(self) -> bool:
        return self._original_description is not None

    def register_legacy_layout(self) -> None:
        """Register the layout of older scenes. Call this before a scene is opened."""
        if (node := self._layout_node) and not node.IsLayoutDescription(LEGACY_LAYOUT_ID):
            node.AddLayoutDescription(LEGACY_LAYOUT_ID, _build_layout_xml([], with_chart=True))

    def apply_layout(self, still_keys: Sequence[StillViewKey], with_chart: bool) -> None:
        if (node := self._layout_node) is None:
            return
        description = self._original_description or node.GetLayoutDescription(_OVERRIDDEN_LAYOUT_ID)
        self._observers.remove_observers()
        node.SetLayoutDescription(_OVERRIDDEN_LAYOUT_ID, _build_layout_xml(still_keys, with_chart))
        node.SetViewArrangement(_OVERRIDDEN_LAYOUT_ID)
        self._original_description = description
        self._observers.add_observer(node, ["ModifiedEvent"], self._on_layout_modified)

    def restore_original_layout(self) -> None:
        description, self._original_description = self._original_description, None
        self._observers.remove_observers()
        if description and (node := self._layout_node):
            node.SetLayoutDescription(_OVERRIDDEN_LAYOUT_ID, description)

    @property
    def _layout_node(self) -> Node | None:
        return self._scene.GetFirstNodeByClass("vtkMRMLLayoutNode")

    def _on_layout_modified(self) -> None:
        if (node := self._layout_node) and node.GetViewArrangement() != _OVERRIDDEN_LAYOUT_ID:
            self.restore_original_layout()


def _build_layout_xml(still_keys: Sequence[StillViewKey], with_chart: bool) -> str:
    playback = _build_view_xml("Slice", PLAYBACK_VIEW_TAG, "R", "#F34A33")
    if not with_chart:
        return _build_splitter_xml("vertical", {playback: 1000})
    chart = _build_view_xml("PlotView", PLOT_VIEW_TAG, "EF", "#E1E1E1")
    stills = [_build_view_xml("Slice", key.tag, key.phase, _PHASE_COLOURS[key.phase]) for key in still_keys]
    if len(stills) > len(_PHASE_COLOURS):
        top_row = _build_splitter_xml("horizontal", dict.fromkeys(stills, 250))
        bottom_row = _build_splitter_xml("horizontal", {playback: 250, chart: 750})
        return _build_splitter_xml("vertical", {top_row: 600, bottom_row: 400})
    top_row = _build_splitter_xml("horizontal", dict.fromkeys([*stills, playback], 333))
    return _build_splitter_xml("vertical", {top_row: 700, chart: 300})


def _build_splitter_xml(direction: str, sizes: dict[str, int]) -> str:
    items = "".join(f'<item splitSize="{size}">{content}</item>' for content, size in sizes.items())
    return f'<layout type="{direction}" split="true">{items}</layout>'


def _build_view_xml(view_type: str, tag: str, label: str, colour: str) -> str:
    properties = {"viewlabel": label, "viewcolor": colour} | ({"orientation": "Axial"} if view_type == "Slice" else {})
    content = "".join(f'<property name="{key}" action="default">{text}</property>' for key, text in properties.items())
    return f'<view class="vtkMRML{view_type}Node" singletontag="{tag}">{content}</view>'
