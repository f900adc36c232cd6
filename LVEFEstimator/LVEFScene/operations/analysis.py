"""Analyse clips in a child process, and put the results into the scene."""

from collections.abc import Callable, Sequence
from pathlib import Path

from LVEFEstimatorLib.core.findings import Finding
from LVEFEstimatorLib.core.packed_mask import PackedMask
from LVEFEstimatorLib.core.visual_estimate import VisualEstimate
from LVEFEstimatorLib.editing.draft import Draft
from LVEFEstimatorLib.io.file_types import get_clip_stem
from LVEFEstimatorLib.io.frames import check_clip_size
from LVEFEstimatorLib.io.slicer_clip import ClipMetadata
from LVEFEstimatorLib.pipeline.worker import calls
from LVEFEstimatorLib.pipeline.worker.client import PendingCall, create_child_call, run_in_child_process
from LVEFEstimatorLib.pipeline.worker.frame_file import write_frame_file
from LVEFEstimatorLib.pipeline.worker.protocol import InferenceOptions
from LVEFEstimatorLib.pipeline.worker.steps import ProgressStep, Steps
from LVEFEstimatorLib.study.pairing import validate_verdict
from LVEFEstimatorLib.utils.errors import InputError
from LVEFEstimatorLib.utils.files import to_absolute_path
from LVEFEstimatorLib.utils.progress import ProgressCallback
from LVEFEstimatorLib.utils.temporary_directories import create_private_directory

from ..editing.live_draft import LiveDraft, measure_draft_in_steps
from ..nodes import images
from ..nodes.cine import Cine
from ..nodes.node_utils import Node
from ..nodes.overlays import OverlaySequences
from ..workspace import Workspace
from .clips import add_cine
from .results import check_pair, open_result


def load_and_analyze(workspace: Workspace, path: str | Path, model: str) -> Steps[LiveDraft]:
    """Load a clip while the child process segments it. The clip stays in the scene if its analysis fails."""
    path = to_absolute_path(path)
    with create_private_directory() as directory:
        frames, metadata = yield from run_in_child_process(calls.load_file, path, directory / "grey")
        # The round trip gives the metadata as the scene stores it, without what identifies the patient.
        source = frames, ClipMetadata.from_text(metadata.to_text())
        with create_child_call(calls.segment_clip, source, InferenceOptions(model), dict[int, PackedMask]()) as call:
            yield from call.send_request()
            cine = yield from add_cine(workspace, get_clip_stem(path), frames, metadata)
            workspace.show_cine(cine)
            yield from _receive_segmentation(live_draft := workspace.get_or_create_live_draft(cine), call)
        workspace.show_cine(cine)
        # This step lets Qt paint the result before the frame file is removed.
        yield ProgressStep("Drawing", 1, 1)
    return live_draft


def analyze_clip(workspace: Workspace, node: Node, options: InferenceOptions) -> Steps[LiveDraft]:
    """Segment and measure the clip. Its corrections and settings are kept."""
    live_draft = yield from open_result(workspace, node)
    yield from _segment_cine(live_draft, options)
    workspace.show_cine(live_draft.cine)
    return live_draft


def pair_clips(workspace: Workspace, node: Node, two_chamber: Node | None, model: str) -> Steps[LiveDraft]:
    """Pair a four-chamber clip with `two_chamber`, which is analysed if it has no result. None removes the pairing."""
    primary, verdict = (yield from open_result(workspace, node)), tuple[Finding, ...]()
    partner = None if two_chamber is None else (yield from open_result(workspace, two_chamber))
    if partner is primary:
        raise InputError("The two-chamber clip must be another clip than the four-chamber one.")
    if partner:
        if partner.draft is None:
            yield from _segment_cine(partner, InferenceOptions(model))
        validate_verdict(verdict := check_pair(primary, partner))
    primary.cine.check_in_scene()
    primary.cine.set_partner(partner.cine if partner else None, verdict)
    workspace.show_cine(primary.cine)
    return primary


def analyze_study(paths: Sequence[Path], output_directory: Path, model: str) -> Steps[list[Path]]:
    """Analyse a study's files into a results directory, and return the directory of each clip's result."""
    paths, output_directory = list(map(to_absolute_path, paths)), to_absolute_path(output_directory)
    with create_private_directory(output_directory):
        return (yield from run_in_child_process(calls.analyze_study, paths, output_directory, model))


def download_vgg16() -> Steps[None]:
    return run_in_child_process(calls.download_vgg16)


def compute_visual_estimate(workspace: Workspace, node: Node, options: InferenceOptions) -> Steps[VisualEstimate]:
    """Compute and store the visual estimate, for which the clip needs no masks."""
    live_draft = yield from open_result(workspace, node)
    cine, options = live_draft.cine, _with_default_pane(options, live_draft.draft)
    estimate = yield from _run_on_frames(cine, calls.compute_visual_estimate, options)
    cine.set_visual_estimate(estimate)
    workspace.show_cine(cine)
    return estimate


def import_masks(workspace: Workspace, node: Node, path: str | Path, drop_corrections: bool) -> Steps[LiveDraft]:
    live_draft = yield from open_result(workspace, node)
    draft = yield from _run_on_frames(live_draft.cine, calls.import_masks, to_absolute_path(path))

    def replace_previous(previous: Draft) -> Draft:
        if previous.has_corrections and not drop_corrections:
            raise InputError("The masks were not imported, because they would replace this clip's corrections.")
        return draft

    yield from live_draft.replace_draft(draft, replace_previous)
    workspace.show_cine(live_draft.cine)
    return live_draft


def _with_default_pane(options: InferenceOptions, draft: Draft | None) -> InferenceOptions:
    return options._replace(pane=options.pane or draft.provenance.pane) if draft else options


def _segment_cine(live_draft: LiveDraft, options: InferenceOptions) -> Steps[None]:
    options, corrected_masks = _with_default_pane(options, live_draft.draft), dict[int, PackedMask]()
    if previous := live_draft.draft:
        if (pane := previous.provenance.pane) not in (None, options.pane):
            raise InputError(f"This clip has the outlines of its {pane} pane. Load it again to measure another.")
        corrected_masks = {frame: previous.cavity.packed_masks[frame] for frame in previous.overrides.corrected_frames}
    with create_private_directory() as directory:
        source = yield from _write_child_input(live_draft.cine, directory)
        with create_child_call(calls.segment_clip, source, options, corrected_masks) as call:
            yield from call.send_request()
            yield from _receive_segmentation(live_draft, call)


def _receive_segmentation(live_draft: LiveDraft, call: PendingCall[Draft]) -> Steps[None]:
    """Create the overlay nodes while the child process works on `call`, and then fill them with its result."""
    empty_overlays = yield from OverlaySequences.create_empty(live_draft.cine)
    draft = yield from call.wait_for_result()
    _check_shape_unchanged(live_draft.cine, draft.shape)
    if not any(draft.measurement.frames):
        raise InputError(" ".join(draft.measurement.reasons))
    if live_draft.draft:
        yield from measure_draft_in_steps(draft.with_corrections_of(live_draft.draft))
    yield from live_draft.replace_draft(draft, draft.with_corrections_of, empty_overlays)


def _run_on_frames[Argument, Value](
    cine: Cine, call: Callable[[calls.SceneClip, Argument, ProgressCallback], Value], argument: Argument
) -> Steps[Value]:
    shape = cine.shape
    with create_private_directory() as directory:
        value = yield from run_in_child_process(call, (yield from _write_child_input(cine, directory)), argument)
    _check_shape_unchanged(cine, shape)
    return value


def _write_child_input(cine: Cine, directory: Path) -> Steps[calls.SceneClip]:
    check_clip_size(*cine.shape)
    origin = images.get_cine_origin(cine)
    return (yield from write_frame_file(directory / "frames", cine.iter_frame_pixels(), cine.frame_count)), origin


def _check_shape_unchanged(cine: Cine, shape: tuple[int, int, int]) -> None:
    cine.check_in_scene()
    if shape != cine.shape:
        raise InputError("Frames were added to the clip or deleted from it in the meantime. Try again.")
