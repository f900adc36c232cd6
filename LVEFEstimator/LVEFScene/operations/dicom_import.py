"""Load what the user selects in Slicer's DICOM module."""

from pathlib import Path

from LVEFEstimatorLib.pipeline.worker.steps import Steps
from LVEFEstimatorLib.utils.errors import InputError
from LVEFEstimatorLib.utils.files import to_absolute_path

from ..nodes.cine import Cine
from ..nodes.images import get_cine_source_path
from ..workspace import Workspace
from .analysis import import_masks
from .clips import load_clip
from .results import show_result


def load_cine(workspace: Workspace, path: Path) -> Steps[Cine]:
    """A clip that is in the scene already, as after loading its DICOM-SEG, is only displayed."""
    if cine := _find_cine_by_path(workspace, path):
        return (yield from show_result(workspace, cine.images))
    return (yield from load_clip(workspace, path, allow_auto_analysis=True))


def load_segmentation(workspace: Workspace, path: Path, clip_files: tuple[Path, ...]) -> Steps[Cine]:
    """Load a DICOM-SEG with its clip, as a result that can be corrected."""
    if not clip_files:
        raise InputError("The clip that this segmentation belongs to is not in the DICOM database. Import it too.")
    source = clip_files[0] if len(clip_files) == 1 else clip_files[0].parent
    cine = _find_cine_by_path(workspace, source)
    if cine is None or cine.has_result:
        cine = yield from load_clip(workspace, source)
    workspace.auto_analysis_cines.discard(cine)
    yield from import_masks(workspace, cine.images, path, drop_corrections=False)
    return cine


def _find_cine_by_path(workspace: Workspace, path: Path) -> Cine | None:
    cines = (live_draft.cine for live_draft in reversed(workspace.live_drafts))
    return next((cine for cine in cines if get_cine_source_path(cine) == str(to_absolute_path(path))), None)
