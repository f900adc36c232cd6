"""One frame's masks as a segmentation node. A structure's segment is identified by its ID, whatever its name."""

from collections.abc import Collection
from typing import Any

import numpy as np
import slicer
import vtk

from LVEFEstimatorLib.core.packed_mask import PackedMask
from LVEFEstimatorLib.core.structures import Structure
from LVEFEstimatorLib.utils.arrays import Array, MaskArray

from .node_utils import Node

_LABELMAP_REPRESENTATION = "Binary labelmap"


def write_segment(
    node: Node, structure: Structure, mask: PackedMask, frame_shape: tuple[int, int], ijk_to_ras: Any
) -> None:
    """Write `mask` into the structure's segment, creating it if needed. Other segments stay as they are."""
    segmentation = node.GetSegmentation()
    segmentation.SetSourceRepresentationName(_LABELMAP_REPRESENTATION)
    # Without a reference geometry, Slicer discards what is painted.
    grid = _create_oriented_image(ijk_to_ras, 0, 0, *frame_shape[::-1])
    geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(grid)
    segmentation.SetConversionParameter("Reference image geometry", geometry)
    labelmap = _create_oriented_image(ijk_to_ras, mask.left, mask.top, mask.width, mask.height)
    labelmap.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
    if mask.bits:
        _get_voxel_array(labelmap)[0] = mask.pixels

    if (segment := get_segment(node, structure)) is None:
        segment = slicer.vtkSegment()
        segment.SetName(structure.name)
        segment.SetColor(*structure.colour_rgb)
        segment.SetTag("TerminologyEntry", structure.slicer_terminology)
        segment.AddRepresentation(_LABELMAP_REPRESENTATION, labelmap)
        segmentation.AddSegment(segment, structure.segment_id)
    else:
        segmentation.SeparateSegmentLabelmap(structure.segment_id)
        segment.SetLabelValue(1)
        segment.GetRepresentation(_LABELMAP_REPRESENTATION).DeepCopy(labelmap)
        segment.Modified()


def read_segment(node: Node, structure: Structure, frame_shape: tuple[int, int], ijk_to_ras: Any) -> MaskArray:
    """Return the structure's mask on the clip's pixel grid. It is empty if the segment was deleted."""
    mask, segment = np.zeros(frame_shape, bool), get_segment(node, structure)
    if segment and not segment.GetRepresentation(_LABELMAP_REPRESENTATION):
        node.GetSegmentation().CreateRepresentation(_LABELMAP_REPRESENTATION)
    labelmap = segment and segment.GetRepresentation(_LABELMAP_REPRESENTATION)
    if not labelmap or labelmap.IsEmpty() or not labelmap.GetPointData().GetScalars():
        return mask

    # Painting crops the labelmap, and the user may have given it a finer grid.
    grid, resampler = _create_oriented_image(ijk_to_ras, 0, 0, *frame_shape[::-1]), slicer.vtkOrientedImageDataResample
    if not resampler.DoGeometriesMatch(labelmap, grid):
        source, labelmap = labelmap, slicer.vtkOrientedImageData()
        resampler.ResampleOrientedImageToReferenceOrientedImage(source, grid, labelmap)
    left, right, top, bottom, first_slice, last_slice = labelmap.GetExtent()
    rows = range(max(0, top), min(bottom + 1, frame_shape[0]))
    columns = range(max(0, left), min(right + 1, frame_shape[1]))
    if rows and columns and first_slice <= 0 <= last_slice:
        labels = _get_voxel_array(labelmap)[-first_slice, rows.start - top :, columns.start - left :]
        visible_labels = labels[: len(rows), : len(columns)]
        mask[rows.start : rows.stop, columns.start : columns.stop] = visible_labels == segment.GetLabelValue()
    return mask


def get_segment(node: Node, structure: Structure) -> Any:
    return node.GetSegmentation().GetSegment(structure.segment_id)


def get_mask_stamp(node: Node, structure: Structure) -> tuple[int, ...]:
    """Return a value that changes whenever the structure's mask may have changed."""
    segment = get_segment(node, structure)
    labelmap = segment and segment.GetRepresentation(_LABELMAP_REPRESENTATION)
    return tuple(vtk_object.GetMTime() for vtk_object in (segment, labelmap) if vtk_object)


def list_user_segment_ids(node: Node, structures: Collection[Structure]) -> list[str]:
    """Return the IDs of the segments that belong to none of the draft's `structures`."""
    structure_ids = {structure.segment_id for structure in structures}
    return [segment_id for segment_id in node.GetSegmentation().GetSegmentIDs() if segment_id not in structure_ids]


def update_structures(node: Node, old: Collection[Structure], new: Collection[Structure]) -> None:
    """Remove the segments of the structures that a draft has lost, and free the IDs of those that it has gained."""
    segmentation = node.GetSegmentation()
    for structure in set(old).symmetric_difference(new):
        if segment := get_segment(node, structure):
            if structure in new:
                segmentation.SeparateSegmentLabelmap(structure.segment_id)
                user_segment = slicer.vtkSegment()
                user_segment.DeepCopy(segment)
                segmentation.AddSegment(user_segment, segmentation.GenerateUniqueSegmentID(structure.segment_id))
            segmentation.RemoveSegment(structure.segment_id)


def copy_user_segments(source: Node, target: Node, structures: Collection[Structure]) -> None:
    for segment_id in list_user_segment_ids(source, structures):
        source.GetSegmentation().SeparateSegmentLabelmap(segment_id)
        target.GetSegmentation().CopySegmentFromSegmentation(source.GetSegmentation(), segment_id)


def style_masks(proxy: Node) -> None:
    display = proxy.GetDisplayNode()
    display.SetOpacity2DFill(0.08)
    display.SetSliceIntersectionThickness(1)


def _create_oriented_image(ijk_to_ras: Any, left: int, top: int, width: int, height: int) -> Any:
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(ijk_to_ras)
    image.SetExtent(left, left + width - 1, top, top + height - 1, 0, 0 if width else -1)
    return image


def _get_voxel_array(image: Any) -> Array:
    return np.asarray(memoryview(image.GetPointData().GetScalars())).reshape(image.GetDimensions()[::-1])
