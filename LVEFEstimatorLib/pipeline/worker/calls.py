"""The calls that Slicer runs in a child process. Each is a thin call of what the command line uses."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...core.choices import PairRole, ViewRole
from ...core.clip import Clip
from ...core.packed_mask import PackedMask
from ...core.visual_estimate import VisualEstimate
from ...editing.draft import Draft
from ...export.extras import Extras
from ...inference.model_card import read_model_card
from ...io.reader import read_clip
from ...io.sample import get_sample_path
from ...io.slicer_clip import ClipMetadata, SlicerHints, read_slicer_clip
from ...storage.blind_review import apply_blind_view, select_blind_revision
from ...storage.mask_import import analyze_masks
from ...storage.repository import ResultsRepository
from ...storage.result_loader import read_externally_edited_masks, reopen_result
from ...storage.review import save_review_revision
from ...storage.signatures import RevisionSignature
from ...storage.staging import stage_result
from ...storage.stored_result import StoredResult
from ...study.exam import Exam
from ...utils.arrays import GreyArray
from ...utils.errors import InputError
from ...utils.model_hub import VGG16_REPOSITORY, download_weights
from ...utils.progress import ProgressCallback
from ...utils.threads import map_in_threads
from ..analyze import analyze
from ..cohort import run_cohort
from ..executors import run_tasks_in_process
from ..inputs import CohortInputs
from ..publication import publish_results, validate_output_directory
from ..request import AnalysisRequest, ModelReference, RecordingInput
from ..review_queue import ReviewCase, build_review_queue
from ..thumbnails import render_thumbnail
from .frame_file import FrameFile, write_frame_file
from .protocol import InferenceOptions
from .steps import run_to_completion

# Slicer imports this file and must not load ONNX Runtime, so the modules that do are imported in the calls.
if TYPE_CHECKING:
    from ...inference.model import Model

type FrameFiles = Mapping[ViewRole, FrameFile]
type LoadedClip = tuple[FrameFile, ClipMetadata]
type SceneClip = tuple[FrameFile, ClipMetadata | SlicerHints]
"""A clip's frames in the scene, and its metadata or, if Slicer loaded it, what the scene knows of it."""

_cached_model: "Model | None" = None


class OpenedResult(NamedTuple):
    result: StoredResult
    exam: Exam[Draft]
    clips: Mapping[ViewRole, LoadedClip]
    paths: tuple[Path, ...]
    """The current locations of the clips' files."""


def warm_up_model(model: str) -> None:
    """Analyse the sample, so that the user's first clip does not wait for the model and the libraries to load."""
    # An error in the model is reported when the user requests an analysis.
    with suppress(InputError):
        analyze(get_sample_path(), _get_cached_model(model))


def load_file(path: Path, frame_path: Path, progress: ProgressCallback) -> LoadedClip:
    return _serialize_clip(read_clip(path, progress), frame_path)


def load_volume(frames: FrameFile, hints: SlicerHints, frame_path: Path, progress: ProgressCallback) -> LoadedClip:
    return _serialize_clip(read_slicer_clip(frames, hints, progress), frame_path)


def segment_clip(
    source: SceneClip, options: InferenceOptions, corrected_masks: Mapping[int, PackedMask], progress: ProgressCallback
) -> Draft:
    clip, model = _build_clip(source, progress), _get_cached_model(options.model)
    restart_masks = {frame: mask.to_mask(clip.frames.shape[1:]) for frame, mask in corrected_masks.items()}
    return Draft.of(analyze(clip, model, None, options.orientation, progress, restart_masks, options.pane))


def download_vgg16(progress: ProgressCallback) -> None:
    progress("Downloading", 0, 0)
    download_weights(VGG16_REPOSITORY)


def compute_visual_estimate(source: SceneClip, options: InferenceOptions, progress: ProgressCallback) -> VisualEstimate:
    from ...inference.estimator import Estimator

    clip = _build_clip(source, progress)
    progress("Estimating", 0, 0)
    return Estimator(options.model).estimate(clip, options.orientation, options.pane)


def import_masks(source: SceneClip, path: Path, progress: ProgressCallback) -> Draft:
    return Draft.of(analyze_masks(_build_clip(source, progress), path, progress))


def export_exam(
    exam: Exam[Draft],
    frames: FrameFiles,
    path: Path,
    name: str,
    extras: Extras,
    visual_estimate: VisualEstimate | None,
    signature: RevisionSignature,
    progress: ProgressCallback,
) -> StoredResult:
    """Add the exam as a new result to the results directory at `path`."""
    validate_output_directory(repository := ResultsRepository(path))
    with repository.create_staging_directory() as directory:
        staged = stage_result(exam.map_views(Draft.analysis), _load_grey_frames(frames, progress), extras, directory)
        staged = replace(staged, record=replace(staged.record, visual_estimate=visual_estimate))
        result = repository.add_export(name, staged, signature)
    _publish_results(repository)
    return result


def analyze_study(paths: Sequence[Path], output_directory: Path, model: str, progress: ProgressCallback) -> list[Path]:
    """Do what `lvef analyze --study-folders` does, and return the directories of the clips' results."""
    progress("Looking through the study", 0, 0)
    defaults = AnalysisRequest({"single": RecordingInput(Path())}, model=ModelReference.from_name(model))
    requests = CohortInputs(paths, group_by_directory=True).build_requests(defaults, output_directory)
    repository, directories = ResultsRepository(output_directory), list[Path]()

    def report_progress(*_: object) -> None:
        progress("Analysing the study", len(directories), max(len(requests), len(directories) + 1))

    for outcome in run_cohort(requests, repository, lambda tasks: run_tasks_in_process(tasks, report_progress)):
        directories.append(outcome.result.directory)
        report_progress()
    return directories


def select_clip_for_study(
    result_directory: Path, role: PairRole, blind_reader: str | None, progress: ProgressCallback
) -> list[ReviewCase]:
    """Give the clip `role` in its study, and return the updated review queue."""
    repository = ResultsRepository(result_directory.parent)
    repository.select_study_clip(result_directory, role)
    _publish_results(repository)
    return build_review_queue(repository, blind_reader)


def render_thumbnails(
    directories: Sequence[Path], search_roots: list[Path], size_px: tuple[int, int], progress: ProgressCallback
) -> list[bytes | None]:
    return list(map_in_threads(lambda directory: render_thumbnail(directory, search_roots, *size_px), directories))


def start_review(path: Path, blind_reader: str | None, by_study: bool, progress: ProgressCallback) -> list[ReviewCase]:
    progress("Checking the results", 0, 0)
    if (repository := ResultsRepository(path)).reconcile_results():
        with suppress(InputError):
            _publish_results(repository)
    return build_review_queue(repository, blind_reader, by_study)


def open_result(
    path: Path, search_roots: list[Path], blind_reader: str | None, frame_directory: Path, progress: ProgressCallback
) -> OpenedResult:
    repository = ResultsRepository(path.parent)
    repository.search_roots = search_roots
    previous, result = StoredResult.from_directory(path), repository.load_current_result(path)
    if not (result and result.record.has_masks):
        raise InputError(f"{path} no longer holds a result with masks.")
    if result != previous:
        with suppress(InputError):
            _publish_results(repository)
    edits = None
    # Externally edited masks are shown even if the directory is read-only. Unreadable ones leave the latest revision.
    with suppress(InputError):
        edits = None if blind_reader else read_externally_edited_masks(result)
    revision = select_blind_revision(result, blind_reader) if blind_reader else result.latest_revision
    reopened = reopen_result(result, search_roots, progress, edits, revision)
    exam = reopened.exam.map_views(Draft.of)
    if blind_reader and not revision.is_signed_by(blind_reader):
        exam = exam.map_views(Draft.without_corrections)
    clips = {role: _serialize_clip(clip, frame_directory / role) for role, clip in reopened.clips.items()}
    return OpenedResult(apply_blind_view(result, blind_reader), exam, clips, reopened.paths)


def save_review(
    opened: StoredResult,
    exam: Exam[Draft],
    frames: FrameFiles,
    paths: tuple[Path, ...],
    signature: RevisionSignature,
    progress: ProgressCallback,
) -> tuple[StoredResult, InputError | None]:
    """Return the saved result, and the error if results.csv could not be updated, as when it is open elsewhere."""
    extras, grey_frames = Extras.from_directory(opened.directory, paths), _load_grey_frames(frames, progress)
    result = save_review_revision(opened, exam.map_views(Draft.analysis), grey_frames, extras, signature)
    try:
        _publish_results(ResultsRepository(opened.directory.parent))
    except InputError as error:
        return result, error
    return result, None


def _get_cached_model(name: str) -> "Model":
    """Return the model. Its card has the networks' checksums, so one retrained under its old name is reloaded."""
    from ...inference.model import Model

    global _cached_model
    if _cached_model is None or _cached_model.card != read_model_card(name):
        _cached_model = Model(name)
    return _cached_model


def _publish_results(repository: ResultsRepository) -> None:
    """Update the tables, and the report only if the directory has one."""
    publish_results(repository, include_report=repository.has_report)


def _load_grey_frames(frames: FrameFiles, progress: ProgressCallback) -> dict[ViewRole, GreyArray]:
    grey_frames = {role: file.read_grey_frames(progress) for role, file in frames.items()}
    progress("Writing", 0, 0)
    return grey_frames


def _build_clip(source: SceneClip, progress: ProgressCallback) -> Clip:
    frames, origin = source
    if isinstance(origin, SlicerHints):
        return read_slicer_clip(frames, origin, progress)
    return Clip(frames.read_grey_frames(progress), origin.acquisition, origin.colour)


def _serialize_clip(clip: Clip, frame_path: Path) -> LoadedClip:
    frames = run_to_completion(write_frame_file(frame_path, clip.frames, len(clip.frames)))
    return frames, ClipMetadata(clip.acquisition, clip.colour)
