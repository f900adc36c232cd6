"""Put a clip's frames into the scene, and find out what the scene knows of a clip that Slicer loaded."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import slicer
import vtk

from LVEFEstimatorLib.core.clip import SECONDS_PER_UNIT, ClipSource, SpatialPlacement
from LVEFEstimatorLib.io.file_types import get_clip_stem, try_detect_file_format
from LVEFEstimatorLib.io.slicer_clip import ClipMetadata, SlicerHints
from LVEFEstimatorLib.pipeline.worker.frame_file import FrameFile
from LVEFEstimatorLib.pipeline.worker.steps import ProgressStep, Steps
from LVEFEstimatorLib.utils.arrays import Array

from ..dicom_database import find_instance_files
from .cine import Cine
from .node_utils import Node, Scene, remove_nodes

_METADATA_PARAMETER = "Clip"
STACK_NAME_SUFFIX = " frames"
"""Appended to a volume's name to name the clip that is made from it."""
_RAS_TO_LPS = np.array([-1, -1, 1])
_DEFAULT_PLAYBACK_FPS = 25


def add_cine(scene: Scene, name: str, frames: FrameFile, metadata: ClipMetadata) -> Steps[Cine]:
    """Add 8-bit grey frames as a clip. Nothing is added before the last step, so cancelling leaves no node."""
    acquisition = metadata.acquisition
    images, template = slicer.vtkMRMLSequenceNode(), slicer.vtkMRMLScalarVolumeNode()
    index_name, unit, index_values = acquisition.build_sequence_index(frames.frame_count)
    images.SetIndexName(index_name)
    images.SetIndexUnit(unit)
    # The orientation of Slicer's ultrasound import: upright in the axial view.
    template.SetIJKToRASDirections(-1, 0, 0, 0, -1, 0, 0, 0, 1)
    template.SetSpacing(*acquisition.pixel_shape, 1)
    volumes = (images.SetDataNodeAtValue(template, value) for value in index_values)
    buffers = (_allocate_pixels(volume, shape) for volume, (shape, _) in zip(volumes, frames.layouts, strict=True))
    for completed_count, _ in enumerate(frames.read_into(buffers), start=1):
        yield ProgressStep("Loading", completed_count, frames.frame_count)

    images.SetName(scene.GenerateUniqueName(name))
    cine = add_browser(scene.AddNode(images))
    cine.browser.SetPlaybackRateFps(acquisition.frame_rate_hz or _DEFAULT_PLAYBACK_FPS)
    display = cine.volume.GetDisplayNode()
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 255)
    cine.get_or_create_record_node().SetParameter(_METADATA_PARAMETER, metadata.to_text())
    return cine


def _allocate_pixels(volume: Node, shape: tuple[int, ...]) -> Array:
    """Give the volume an 8-bit image of `shape`, and return its pixel buffer."""
    image = vtk.vtkImageData()
    image.SetDimensions(shape[1], shape[0], 1)
    image.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
    volume.SetAndObserveImageData(image)
    return np.frombuffer(image.GetPointData().GetScalars(), np.uint8)


def add_browser(images: Node) -> Cine:
    browser = images.GetScene().AddNewNodeByClass("vtkMRMLSequenceBrowserNode", f"{images.GetName()} browser")
    browser.SetAndObserveMasterSequenceNodeID(images.GetID())
    # Our tables and files count frames from 0; the browser's default, from 1, would contradict them.
    browser.SetIndexDisplayMode(browser.IndexDisplayAsIndexValue)
    return Cine(browser, images)


def remove_cine(cine: Cine) -> None:
    """Remove the clip, and all the nodes that we made for it."""
    if not cine.is_in_scene:
        return
    record, roles = cine.get_or_create_record_node(), list[str]()
    record.GetNodeReferenceRoles(roles)
    owned_nodes = (record.GetNodeReference(role) for role in roles if role not in ("Partner", "Stack"))
    remove_nodes([cine.browser, cine.volume, *owned_nodes, record])


def get_cine_origin(cine: Cine) -> ClipMetadata | SlicerHints:
    text = cine.record_node and cine.record_node.GetParameter(_METADATA_PARAMETER)
    if text and (metadata := ClipMetadata.from_text(text)).matches_frame_count(cine.frame_count):
        return metadata
    images, frames = cine.images, range(cine.frame_count)
    uids = _list_instance_uids(map(images.GetNthDataNode, frames))
    times_s, seconds_per_unit = None, SECONDS_PER_UNIT.get(images.GetIndexUnit())
    if seconds_per_unit and images.GetIndexType() == images.NumericIndex:
        times_s = seconds_per_unit * np.array([float(images.GetNthIndexValue(frame)) for frame in frames])
    is_from_dicom_module = cine.volume and _list_instance_uids([cine.volume])
    files = () if is_from_dicom_module and not uids else _find_source_files(images, uids)
    return SlicerHints(cine.shape, images.GetNthDataNode(0).GetSpacing()[:2], files, False, times_s, uids)


def get_cine_source_path(cine: Cine) -> str | None:
    """Return the clip's source file, or None if Slicer loaded the clip and not this module."""
    origin = get_cine_origin(cine)
    return origin.acquisition.source.path if isinstance(origin, ClipMetadata) else None


def get_stack_origin(volume: Node) -> SlicerHints:
    shape, matrix = volume.GetImageData().GetDimensions()[::-1], vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    to_lps = slicer.util.arrayFromVTKMatrix(matrix)[:3].T * _RAS_TO_LPS
    uids = _list_instance_uids([volume])
    files = _find_source_files(volume, uids)
    placement = SpatialPlacement.from_arrays(to_lps[:3], to_lps[3])
    is_unmodified = not volume.GetModifiedSinceRead()
    return SlicerHints(shape, volume.GetSpacing()[:2], files, is_unmodified, None, uids, placement)


def choose_result_name(cine: Cine, source: ClipSource) -> str:
    """Slicer's DICOM module names a clip after its series description, which can hold a diagnosis or a name."""
    record = cine.get_or_create_record_node()
    is_from_stack = record.GetNodeReference("Stack") or STACK_NAME_SUFFIX in cine.name
    if record.GetParameter(_METADATA_PARAMETER) and not is_from_stack:
        return cine.name
    return get_clip_stem(Path(source.path)) if source.path else "clip"


def _find_source_files(node: Node, uids: tuple[str, ...]) -> tuple[Path, ...]:
    """Return the clip's files, except a saved scene's copy of a DICOM series, whose name may hold a diagnosis."""
    if instance_files := find_instance_files(uids):
        return instance_files
    storage_files = _list_storage_files(node)
    is_original = not uids or all(try_detect_file_format(path) == "DICOM" for path in storage_files)
    return storage_files if is_original else ()


def _list_instance_uids(volumes: Iterable[Node]) -> tuple[str, ...]:
    uids = (uid for volume in volumes for uid in (volume.GetAttribute("DICOM.instanceUIDs") or "").split())
    return tuple(dict.fromkeys(uids))


def _list_storage_files(node: Node) -> tuple[Path, ...]:
    storage = node.GetStorageNode()
    if not storage or not storage.GetFileName():
        return ()
    file_names = [storage.GetFullNameFromNthFileName(index) for index in range(storage.GetNumberOfFileNames())]
    return tuple(map(Path, dict.fromkeys(file_names or [storage.GetFullNameFromFileName()])))
