"""Load clips into the scene, and pass their frames to a child process."""

from collections.abc import Mapping
from pathlib import Path

import slicer

from LVEFEstimatorLib.core.choices import ViewRole
from LVEFEstimatorLib.io.file_types import get_clip_stem
from LVEFEstimatorLib.io.frames import check_clip_size
from LVEFEstimatorLib.io.slicer_clip import ClipMetadata
from LVEFEstimatorLib.pipeline.worker import calls
from LVEFEstimatorLib.pipeline.worker.client import run_in_child_process
from LVEFEstimatorLib.pipeline.worker.frame_file import FrameFile, write_frame_file
from LVEFEstimatorLib.pipeline.worker.steps import Steps
from LVEFEstimatorLib.utils.errors import InputError
from LVEFEstimatorLib.utils.files import to_absolute_path
from LVEFEstimatorLib.utils.temporary_directories import create_private_directory

from ..nodes import images
from ..nodes.cine import Cine, find_cine
from ..nodes.node_utils import Node
from ..workspace import Workspace


def load_clip(workspace: Workspace, path: str | Path, allow_auto_analysis: bool = False) -> Steps[Cine]:
    """With `allow_auto_analysis`, the panel analyses the clip afterwards if the user has chosen analysis on loading."""
    path = to_absolute_path(path)
    with create_private_directory() as directory:
        frames, metadata = yield from run_in_child_process(calls.load_file, path, directory / "grey")
        cine = yield from add_cine(workspace, get_clip_stem(path), frames, metadata)
    if allow_auto_analysis:
        workspace.auto_analysis_cines.add(cine)
    workspace.show_cine(cine)
    return cine


def add_cine(workspace: Workspace, name: str, frames: FrameFile, metadata: ClipMetadata) -> Steps[Cine]:
    cine = yield from images.add_cine(workspace.scene, name, frames, metadata)
    workspace.get_or_create_live_draft(cine).patient = metadata.acquisition.source.patient
    return cine


def get_or_create_cine(workspace: Workspace, node: Node) -> Steps[Cine]:
    """Return the node's clip. A sequence without a browser gets one, and a volume's slices become frames."""
    if cine := find_cine(node):
        return cine
    if node is None or not node.GetScene():
        raise InputError("There is no clip. Load one, or choose one that is in the scene.")
    if node.IsA("vtkMRMLSequenceNode") and node.GetDataNodeClassName().endswith("VolumeNode"):
        return images.add_browser(node)
    if not node.IsA("vtkMRMLScalarVolumeNode") or not node.GetImageData():
        raise InputError("This node holds no image. Choose a volume, or a sequence of volumes.")
    hints, name = images.get_stack_origin(node), node.GetName() + images.STACK_NAME_SUFFIX
    check_clip_size(*hints.shape)
    with create_private_directory() as directory:
        voxels = yield from write_frame_file(directory / "voxels", slicer.util.arrayFromVolume(node), hints.shape[0])
        frames, metadata = yield from run_in_child_process(calls.load_volume, voxels, hints, directory / "grey")
        cine = yield from add_cine(workspace, name, frames, metadata)
    if node.GetScene():
        cine.get_or_create_record_node().SetNodeReferenceID("Stack", node.GetID())
    return cine


def write_frame_files(cines: Mapping[ViewRole, Cine], directory: Path) -> Steps[dict[ViewRole, FrameFile]]:
    files = {}
    for role, cine in cines.items():
        files[role] = yield from write_frame_file(directory / role, cine.iter_frame_pixels(), cine.frame_count)
    return files
