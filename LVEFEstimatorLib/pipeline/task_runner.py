"""Running one task, from its files to its staged result. Any error becomes that result."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path

from ..core.body import PatientBody
from ..core.choices import ViewRole, get_primary
from ..core.clip import Clip
from ..core.finding_catalogue import FindingCode
from ..core.findings import create_finding, has_finding
from ..editing.draft import Draft
from ..export.extras import Extras
from ..export.result_text import format_exam_lines
from ..inference.estimator import Estimator
from ..inference.model import Model
from ..io.checksums import iter_clip_files
from ..io.file_types import is_non_image_dicom, try_detect_file_format
from ..io.reader import read_clip
from ..measurement.analysis import Analysis
from ..measurement.overrides import Overrides
from ..preprocessing.panes import MultiplePanesError
from ..storage.mask_import import analyze_masks
from ..storage.result_loader import reopen_view
from ..storage.schema import ResultRecord
from ..storage.staging import stage_result
from ..study.exam import Exam
from ..study.pairing import check_pair_headers, validate_verdict
from ..utils.archives import is_directory
from ..utils.errors import InputError, UnsupportedImageError, to_input_error
from ..utils.progress import ProgressCallback, ignore_progress
from .analyze import analyze
from .request import AnalysisRequest, ModelReference, RecordingInput
from .tasks import Task, TaskResult
from .view_precheck import reject_non_apical_view


def run_task(task: Task, progress: ProgressCallback = ignore_progress) -> TaskResult:
    try:
        return _analyze_task(task, progress)
    except Exception as error:
        request = task.request
        panes = error.names if isinstance(error, MultiplePanesError) and len(request.recordings) == 1 else ()
        return _build_error_result(request, to_input_error(error), map(request.with_pane, panes))


def _build_error_result(
    request: AnalysisRequest, error: InputError, subrequests: Iterable[AnalysisRequest]
) -> TaskResult:
    record = ResultRecord.from_error(request.clip, error).with_input(request.build_input_record())
    return TaskResult(record, subrequests=tuple(subrequests))


def _analyze_task(task: Task, progress: ProgressCallback) -> TaskResult:
    request = task.request
    is_automatic = not task.reused_views and request.is_fully_automatic
    if is_automatic and request.precheck_view and request.model:
        reject_non_apical_view(request.clip, _load_model(request.model))
    clips = {role: _read_role_clip(role, recording.clip, progress) for role, recording in request.recordings.items()}
    sources = {role: clip.acquisition.source for role, clip in clips.items()}
    input_record = request.build_input_record({role: source.checksums for role, source in sources.items()})
    verdict = check_pair_headers(*sources.values()) if "a2c" in sources else ()
    validate_verdict(verdict)

    def build_analysis(role: ViewRole, clip: Clip) -> Analysis:
        if view := task.reused_views.get(role):
            return _with_body(reopen_view(view.revision, view.role, clip, progress), request.body)
        return _analyze_view(clip, _resolve_recording(request, role, clips), request, progress)

    exam = Exam({role: build_analysis(role, clip) for role, clip in clips.items()}, verdict)
    has_mixed_views = has_finding(get_primary(exam.views).provenance.findings, FindingCode.DIFFERENT_VIEWS)
    if is_automatic and has_mixed_views and is_directory(request.clip):
        stills = filterfalse(is_non_image_dicom, filter(try_detect_file_format, iter_clip_files(request.clip)))
        error = UnsupportedImageError(create_finding(FindingCode.DIFFERENT_VIEWS).message)
        return _build_error_result(request, error, map(request.with_still, stills))
    names = {role: recording.clip.name for role, recording in request.recordings.items()}
    lines = format_exam_lines(names | {next(iter(names)): request.title}, exam)
    if request.visual_model:
        pane = get_primary(request.recordings).pane
        estimate = _load_estimator(request.visual_model).estimate(get_primary(clips), request.orientation, pane)
        input_record, lines = replace(input_record, visual_estimate=estimate), [*lines, f"  {estimate.summary_line}"]
    directory = task.previous_result_directory
    extras = request.extras | (Extras.from_directory(directory) if directory else Extras(preview=True))
    staged = stage_result(exam, {role: clip.frames for role, clip in clips.items()}, extras, task.staging_directory)
    lines += [f"  {note}" for note in staged.record.bookkeeping.image_notes]
    return TaskResult(staged.record.with_input(input_record), staged.directory, tuple(lines))


def _with_body(analysis: Analysis, body: PatientBody) -> Analysis:
    overrides = replace(analysis.overrides, body=body.with_defaults(analysis.overrides.body))
    return analysis if overrides == analysis.overrides else Draft.of(analysis).with_overrides(overrides).analysis()


def _resolve_recording(request: AnalysisRequest, role: ViewRole, clips: Mapping[ViewRole, Clip]) -> RecordingInput:
    """Two recordings share no frame indices and no calibration, unless both have just two frames."""
    recording = request.recordings[role]
    if recording.ed_es_frames or any(len(clip.frames) != 2 for clip in clips.values()):
        return recording
    return replace(recording, ed_es_frames=get_primary(request.recordings).ed_es_frames)


def _analyze_view(
    clip: Clip, recording: RecordingInput, request: AnalysisRequest, progress: ProgressCallback
) -> Analysis:
    def apply_options(overrides: Overrides) -> Overrides:
        overrides = _read_overrides(recording.overrides) if recording.overrides else overrides
        if recording.ed_es_frames:
            overrides = replace(overrides, beats=Overrides.for_frames(*recording.ed_es_frames).beats, find_beats=False)
        return replace(
            overrides,
            method=request.method or overrides.method,
            rules=request.rules or overrides.rules,
            pixel_size_mm=recording.pixel_size_mm or overrides.pixel_size_mm,
            frame_rate_hz=overrides.frame_rate_hz if recording.frame_rate_hz is None else recording.frame_rate_hz,
            body=request.body.with_defaults(overrides.body),
            measure_anyway=request.measure_anyway or overrides.measure_anyway,
        )

    if recording.masks or request.model is None:
        return analyze_masks(clip, recording.masks or "", progress, apply_options)
    model = _load_model(request.model)
    return analyze(clip, model, apply_options(Overrides()), request.orientation, progress, pane=recording.pane)


@lru_cache(maxsize=1)
def _load_model(reference: ModelReference) -> Model:
    return _validate_checksum(Model(reference.name), reference)


@lru_cache(maxsize=1)
def _load_estimator(reference: ModelReference) -> Estimator:
    return _validate_checksum(Estimator(reference.name), reference)


def _validate_checksum[Loaded: (Model, Estimator)](model: Loaded, reference: ModelReference) -> Loaded:
    if model.card.sha256 != reference.sha256:
        message = f"The model {reference.name} has changed since the run was started, or differs on this machine."
        raise InputError(message)
    return model


def _read_role_clip(role: ViewRole, path: Path, progress: ProgressCallback) -> Clip:
    try:
        return read_clip(path, progress)
    except InputError as error:
        if role != "a2c":
            raise
        raise type(error)(f"The two-chamber clip, {path.name}: {error}") from error


def _read_overrides(path: Path) -> Overrides:
    try:
        return Overrides.from_record(json.loads(path.read_bytes())["overrides"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} cannot be read as a result.json with overrides.") from error
