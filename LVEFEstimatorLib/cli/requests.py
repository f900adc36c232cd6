"""From the inputs and the options of `lvef analyze` to one request for each clip."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ..core.choices import assign_roles, get_primary
from ..pipeline.inputs import CohortInputs
from ..pipeline.request import AnalysisRequest, ModelReference, RecordingInput
from ..utils.errors import InputError
from ..utils.files import to_absolute_path
from .options import parse_extras
from .terminal import ensure_vgg16, print_lines

_OPTION_DEPENDENCIES = (
    *(("--ed", "--es"), ("--es", "--ed"), ("--a2c-ed", "--a2c-es"), ("--a2c-es", "--a2c-ed")),
    *(("--overrides", "--masks"), ("--a2c-masks", "--a2c"), ("--a2c-ed", "--a2c"), ("--a2c-pixel-size", "--a2c")),
    ("--a2c-pane", "--a2c"),
)


def make_requests(options: Namespace) -> list[AnalysisRequest]:
    given_options = {f"--{name.replace('_', '-')}" for name, value in vars(options).items() if value is not None}
    for option, required_option in _OPTION_DEPENDENCIES:
        if option in given_options and required_option not in given_options:
            raise InputError(f"{option} needs {required_option} with it.")
    defaults = _make_default_request(options)
    inputs = CohortInputs(options.inputs, options.study_folders, print_lines)
    requests = inputs.build_requests(defaults, to_absolute_path(options.out))
    if (single_clip_options := given_options & {"--masks", "--a2c"}) and (
        len(requests) > 1
        or get_primary(requests[0].recordings).masks != get_primary(defaults.recordings).masks
        or requests[0].recordings.get("a2c") != defaults.recordings.get("a2c")
    ):
        option = min(single_clip_options)
        raise InputError(f"{option} belongs to one clip, so give one input with it, or use a column of a list.")

    model = ModelReference.from_name(options.model) if any(map(_needs_model, requests)) else None
    visual_model = None
    if options.visual_estimate or options.visual_model:
        visual_model = ModelReference.from_name(options.visual_model or "visual", is_estimator=True)
        ensure_vgg16(options.allow_download)
    return [replace(item, model=model if _needs_model(item) else None, visual_model=visual_model) for item in requests]


def _needs_model(request: AnalysisRequest) -> bool:
    return not all(recording.masks for recording in request.recordings.values())


def _make_default_request(options: Namespace) -> AnalysisRequest:
    def make_recording(clip: Path, prefix: str) -> RecordingInput:
        names = "masks", "overrides", "ed", "es", "pixel_size", "frame_rate", "pane"
        masks, overrides, ed, es, size, frame_rate, pane = (getattr(options, prefix + name, None) for name in names)
        masks, overrides = (path and to_absolute_path(path) for path in (masks, overrides))
        frames = None if ed is None or es is None else (ed, es)
        return RecordingInput(to_absolute_path(clip), masks, overrides, frames, size and tuple(size), frame_rate, pane)

    return AnalysisRequest(
        assign_roles(make_recording(Path(), ""), options.a2c and make_recording(options.a2c, "a2c_")),
        include_identifiers=options.identify,
        orientation=options.orientation,
        method=options.method,
        rules=options.rules,
        measure_anyway=options.measure_anyway,
        extras=parse_extras(options),
    )
