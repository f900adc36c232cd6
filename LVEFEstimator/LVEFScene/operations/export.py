"""Write the scene's results into a results directory, and its reviewed frames into a data set."""

from pathlib import Path

from LVEFEstimatorLib.core.choices import get_primary
from LVEFEstimatorLib.export.extras import Extras
from LVEFEstimatorLib.pipeline.worker import calls
from LVEFEstimatorLib.pipeline.worker.client import run_in_child_process
from LVEFEstimatorLib.pipeline.worker.steps import Steps
from LVEFEstimatorLib.storage.repository import ResultsRepository
from LVEFEstimatorLib.storage.signatures import create_signature
from LVEFEstimatorLib.storage.stored_result import StoredResult
from LVEFEstimatorLib.utils.temporary_directories import create_private_directory

from ..dependencies import FIGURE_REQUIREMENTS_FILE, ensure_dependencies
from ..dicom_database import find_instance_files
from ..nodes.images import choose_result_name
from ..nodes.node_utils import Node
from ..workspace import Workspace
from .clips import write_frame_files
from .results import get_synced_exam, open_exam


def export_result(
    workspace: Workspace, node: Node, output_directory: str | Path, extras: Extras, reader_name: str | None = None
) -> Steps[StoredResult]:
    """Write the clip's exam as a new result under `output_directory`."""
    if extras.picture or extras.figure:
        ensure_dependencies(FIGURE_REQUIREMENTS_FILE)
    cine, repository = (yield from open_exam(workspace, node)).cine, ResultsRepository(output_directory)
    exam, required_cines = get_synced_exam(workspace, cine), {}
    extras |= Extras(preview=repository.has_report)
    for role, draft in exam.views.items():
        uids = draft.acquisition.source.sop_instance_uids
        extras |= Extras(moved_sources=find_instance_files(uids[:1]))
        if extras.requires_frames(is_dicom=bool(uids)):
            required_cines[role] = cine.cines_by_role[role]
    primary = get_primary(exam.views)
    name = "_".join(filter(None, (choose_result_name(cine, primary.acquisition.source), primary.provenance.pane)))
    estimate, signature = cine.visual_estimate, create_signature(reader_name or workspace.reader_name)
    with create_private_directory(repository.path) as directory:
        frames = yield from write_frame_files(required_cines, directory)
        arguments = exam, frames, repository.path, name, extras, estimate, signature
        return (yield from run_in_child_process(calls.export_exam, *arguments))


def export_nnunet_dataset(results_directory: Path, raw_directory: Path) -> Steps[list[str]]:
    """Add the reviewed frames to `raw_directory` as a new data set, and return the messages for the user."""
    from LVEFEstimatorLib.datasets.nnunet_dataset import add_to_nnunet_raw  # An ordinary export does not need it.

    return run_in_child_process(add_to_nnunet_raw, results_directory, raw_directory)
