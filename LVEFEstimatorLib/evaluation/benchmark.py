"""Time each stage of an analysis. Durations are comparable only within one run."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from ..editing.draft import Draft
from ..inference.model import Model
from ..inference.roi import ImageCrop
from ..inference.segmentation import segment_frame_range
from ..io.reader import read_clip
from ..measurement.ventricle import measure
from ..pipeline.analyze import analyze
from ..pipeline.request import AnalysisRequest, ModelReference, RecordingInput
from ..pipeline.task_runner import run_task
from ..pipeline.tasks import Task
from ..storage.repository import ResultsRepository
from ..storage.staging import write_results
from ..utils.arrays import GreyArray
from ..utils.images import resize_to_square
from .benchmark_clips import STUDY_FILE_COUNT, write_benchmark_clips, write_benchmark_study, write_jpeg_dicom

type StageDurations = dict[str, float]
"""In seconds."""
type BaselineTimer = Callable[[GreyArray], float]
_STROKE_COUNT, _REPEAT_COUNT = 9, 3
_COHORT_CLIP_COUNT, _COHORT_FRACTION = 6, 7 / 8
_BASELINE_STAGE, _COMMAND_LINE_STAGE = "Baseline: the paper's network alone", "Command line, start to end"
_NETWORK_STAGE = "Of outlining, our network alone"
_APICAL_LOOP_STAGE, _OTHER_VIEW_STAGE = "A study's apical loop", "A study's loop of another view"
STAGE_RATIOS = {
    "Baseline over our network alone": (_BASELINE_STAGE, _NETWORK_STAGE),
    "Baseline over outlining": (_BASELINE_STAGE, "Outlining"),
    "Baseline over file to EF": (_BASELINE_STAGE, "File to EF"),
    "Baseline over the command line": (_BASELINE_STAGE, _COMMAND_LINE_STAGE),
    "File to EF over a recompute": ("File to EF", "Recompute after a stroke"),
    "A study's apical loop over one of another view": (_APICAL_LOOP_STAGE, _OTHER_VIEW_STAGE),
}


def time_call[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def run_benchmark(
    model_name: str, directory: Path, frame_count: int, baseline: BaselineTimer | None
) -> Iterator[tuple[str, StageDurations]]:
    """Yield each input's name and its stage durations."""
    model = Model(model_name)

    def time_command_line(*paths: Path) -> StageDurations:
        output_directory = ResultsRepository(paths[0].parent).find_unused_directory("out")
        arguments = ["analyze", *map(str, paths), "--out", str(output_directory), "--model", model_name]
        command = [sys.executable, "-m", "LVEFEstimatorLib", *arguments]
        return {_COMMAND_LINE_STAGE: time_call(lambda: subprocess.run(command, check=True, capture_output=True))[1]}

    def time_baseline(*paths: Path) -> StageDurations:
        return {_BASELINE_STAGE: sum(baseline(read_clip(path).frames) for path in paths)} if baseline else {}

    for name, path in write_benchmark_clips(directory, frame_count).items():
        durations = _compute_medians(_time_stages, path, model) | _compute_medians(time_command_line, path)
        yield name, durations | time_baseline(path)
    count = round(_COHORT_FRACTION * frame_count)
    original = write_jpeg_dicom(directory / "cohort.dcm", count)
    copies = [Path(shutil.copy(original, directory / f"cohort-{index}.dcm")) for index in range(_COHORT_CLIP_COUNT)]
    durations = _compute_medians(time_command_line, *copies) | time_baseline(*copies)
    yield f"{_COHORT_CLIP_COUNT} DICOM clips of {count} frames", durations
    loops, others = write_benchmark_study(directory / "study", frame_count // 2)
    durations = _compute_medians(time_command_line, directory / "study")
    durations |= _compute_medians(_time_study_files, loops[0], others[0], model_name)
    yield f"A study of {STUDY_FILE_COUNT} files", durations | time_baseline(*loops)


def _time_study_files(loop: Path, other: Path, model_name: str) -> StageDurations:
    """Time a worker's task on an apical loop and on another view, from the file to its staged result."""
    durations, model = {}, ModelReference.from_name(model_name)
    with ResultsRepository(loop.parents[1] / "single").create_staging_directory() as staging_directory:
        # The first task loads the model.
        for name, path in ((_APICAL_LOOP_STAGE, loop), (_APICAL_LOOP_STAGE, loop), (_OTHER_VIEW_STAGE, other)):
            request = AnalysisRequest({"single": RecordingInput(path)}, model=model, precheck_view=True)
            durations[name] = time_call(partial(run_task, Task(request, {}, staging_directory)))[1]
    return durations


def _compute_medians(time_stages: Callable[..., StageDurations], *arguments: object) -> StageDurations:
    runs = [time_stages(*arguments) for _ in range(_REPEAT_COUNT)]
    return {stage: median(durations[stage] for durations in runs) for stage in runs[0]}


def _time_network(frames: GreyArray, model: Model) -> float:
    """Time the segmenter as the baseline is timed, on frames that already have its input size."""
    size = model.segmenter.card.input_size
    resized = np.array([resize_to_square(frame, size) for frame in frames])
    crop = ImageCrop(np.ones((size, size), bool), 0, 0, size, size)
    return time_call(lambda: model.segmenter.predict_frames(resized, crop))[1]


def _time_stages(path: Path, model: Model) -> StageDurations:
    clip, read_s = time_call(lambda: read_clip(path))
    segment_s = time_call(lambda: segment_frame_range(clip, model))[1]
    analysis, analyze_s = time_call(lambda: analyze(clip, model))
    draft, output_directory = Draft.of(analysis), ResultsRepository(path.parent).find_unused_directory("results")

    def edit_frame(frame: int) -> object:
        corrected = draft.with_mask(frame, np.roll(draft.mask(frame), 3, axis=1))
        return corrected.measurement, corrected.automatic_ef_percent

    return {
        "Reading": read_s,
        "Outlining": segment_s,
        **({} if model.segmenter.card.tracking else {_NETWORK_STAGE: _time_network(clip.frames, model)}),
        "Measuring": time_call(lambda: measure(analysis.cavity, clip.acquisition))[1],
        "Writing": time_call(lambda: write_results(analysis, output_directory))[1],
        "Analysing": analyze_s,
        "File to EF": read_s + analyze_s,
        "Recompute after a stroke": median(time_call(partial(edit_frame, frame))[1] for frame in range(_STROKE_COUNT)),
    }
