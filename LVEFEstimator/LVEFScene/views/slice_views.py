"""The field of view of a slice view, and which clip's overlays it may show and edit."""

from collections.abc import Mapping

import numpy as np
import slicer
import vtk

from LVEFEstimatorLib.utils.arrays import FloatArray

from ..nodes.cine import PROXY_ROLES, Cine, find_cine, list_record_nodes
from ..nodes.node_utils import Node, Scene, list_nodes_by_class
from .layouts import PLAYBACK_VIEW_TAG

type Box = tuple[float, float, float, float]
"""Left, top, right and bottom, on a clip's grid."""


def compute_grid_to_world(cine: Cine, frame: int) -> FloatArray:
    to_world = vtk.vtkMatrix4x4()
    if (parent := cine.volume.GetParentTransformNode()) and parent.IsTransformToWorldLinear():
        parent.GetMatrixTransformToWorld(to_world)
    return slicer.util.arrayFromVTKMatrix(to_world) @ slicer.util.arrayFromVTKMatrix(cine.get_ijk_to_ras(frame))


def fit_view_to_box(view: Node, to_world: FloatArray, box: Box) -> None:
    """Fill the view with the box. Columns run to the right and rows down, wherever the frames lie in space."""
    (left, top, right, bottom), (x_axis, y_axis) = box, to_world[:3, :2].T
    # This normal gives a typical clip Slicer's axial orientation. An unnamed one logs an error when a scene opens.
    axes = np.array([x_axis, -y_axis, np.cross(x_axis, y_axis)])
    lengths, to_ras = np.linalg.norm(axes, axis=1), np.eye(4)
    to_ras[:3, :3] = axes.T / lengths
    to_ras[:, 3] = to_world @ ((left + right) / 2, (top + bottom) / 2, 0, 1)
    width, height = view.GetDimensions()[:2]
    scale = max((right - left) * lengths[0] / width, (bottom - top) * lengths[1] / height)
    state = view.StartModify()
    slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), to_ras)
    view.SetXYZOrigin(0, 0, 0)
    view.SetFieldOfView(scale * width, scale * height, view.GetFieldOfView()[2])
    view.UpdateMatrices()
    view.EndModify(state)


def get_background_volume_id(scene: Scene) -> str | None:
    """Return the ID of the volume in the playback view."""
    composite = scene.GetSingletonNode(PLAYBACK_VIEW_TAG, "vtkMRMLSliceCompositeNode")
    return composite and composite.GetBackgroundVolumeID()


def restrict_overlays_to_views(scene: Scene, brush_cines: Mapping[str, Cine]) -> None:
    """Show each clip's overlays only in the views of its image, and its mask also where `brush_cines` assigns it."""
    backgrounds = {
        view.GetID(): composite.GetBackgroundVolumeID()
        for composite in list_nodes_by_class(scene, "vtkMRMLSliceCompositeNode")
        if (view := scene.GetSingletonNode(composite.GetLayoutName(), "vtkMRMLSliceNode"))
    }
    hidden_segmentations, displayed_nodes = [], None
    for record in list_record_nodes(scene):
        cine = find_cine(record.GetNodeReference("Images"))
        volume_id = cine and cine.volume and cine.volume.GetID()
        view_ids = tuple(view for view, background in backgrounds.items() if volume_id and background == volume_id)
        masks, *markups = map(record.GetNodeReference, PROXY_ROLES)
        brush_view_ids = (view for view, brush_cine in brush_cines.items() if brush_cine == cine)
        _set_display_views(masks, (*view_ids, *brush_view_ids))
        for proxy in markups:
            _set_display_views(proxy, view_ids)
        if masks and not view_ids:
            hidden_segmentations.append(masks)
        elif masks and cine and volume_id == get_background_volume_id(scene):
            displayed_nodes = masks, cine.volume
    for editor in list_nodes_by_class(scene, "vtkMRMLSegmentEditorNode"):
        # The Segment Editor module keeps its segmentation whatever is displayed, and would edit a hidden one.
        if editor.GetSegmentationNode() in hidden_segmentations:
            segmentation, volume = displayed_nodes or (None, None)
            state = editor.StartModify()
            editor.SetAndObserveSegmentationNode(segmentation)
            editor.SetAndObserveSourceVolumeNode(volume)
            editor.EndModify(state)


def _set_display_views(proxy: Node | None, view_ids: tuple[str, ...]) -> None:
    if display := proxy and proxy.GetDisplayNode():
        # An empty list would mean all views.
        display.SetVisibility2D(bool(view_ids))
        display.SetVisibility3D(False)
        if view_ids and tuple(display.GetViewNodeIDs()) != view_ids:
            display.SetViewNodeIDs(view_ids)
