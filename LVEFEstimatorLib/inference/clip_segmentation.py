"""Segment any clip: select its pane, split it at discontinuities, and merge the results of its frame ranges."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ..core.choices import Orientation, PaneName
from ..core.clip import Clip
from ..core.discontinuities import split_at_discontinuities
from ..core.finding_catalogue import FindingCode
from ..core.findings import Finding, get_worst_status
from ..core.structures import LV_CAVITY, Structure
from ..preprocessing.acquisition_metadata import detect_acquisition_metadata
from ..preprocessing.panes import crop_to_pane, pad_to_full_frame, select_pane
from ..utils.arrays import MaskArray
from ..utils.errors import InputError
from ..utils.progress import ProgressCallback, ignore_progress
from .model import Model
from .segmentation import EMPTY_MASK, ClipSegmentation, segment_frame_range

type _RangeResults = dict[range, ClipSegmentation]


def segment_clip(
    clip: Clip,
    model: Model | str | Path = "default",
    orientation: Orientation | None = None,
    progress: ProgressCallback = ignore_progress,
    restarts: Mapping[int, MaskArray] | None = None,
    pane: PaneName | None = None,
    structures: Iterable[Structure] = (),
) -> ClipSegmentation:
    """Segment the cavity and `structures`. A tracking model continues from the cavity masks in `restarts`.

    Of a dual or quad screen, only `pane` is segmented. `restarts` and the result are on the grid of the whole screen.
    """
    requested = list(dict.fromkeys((LV_CAVITY, *structures)))
    if not all(isinstance(structure, Structure) for structure in requested):
        raise InputError(f"structures must hold values such as LVEFEstimatorLib.MYOCARDIUM, but is {structures!r}.")
    selected_pane, frame_count = select_pane(clip, pane), len(clip.frames)
    pane_clip = detect_acquisition_metadata(crop_to_pane(clip, selected_pane))
    loaded_model = model if isinstance(model, Model) else Model(model)

    def segment_range(indices: range) -> ClipSegmentation:
        def report_progress(step: str, done_count: int, _: int) -> None:
            progress(step, indices.start + done_count, frame_count)

        frames = slice(indices.start, indices.stop)
        colour = None if pane_clip.colour is None else pane_clip.colour[frames]
        range_clip = replace(pane_clip, frames=pane_clip.frames[frames], colour=colour)
        range_restarts = {
            frame - indices.start: mask[selected_pane.slices] if selected_pane else mask
            for frame, mask in (restarts or {}).items()
            if frame in indices
        }
        return segment_frame_range(range_clip, loaded_model, orientation, report_progress, range_restarts, requested)

    result = _merge_results(_segment_best_view(pane_clip, segment_range), frame_count)
    if selected_pane:
        result = result.transform_masks(lambda mask: pad_to_full_frame(mask, selected_pane, clip.frames.shape[1:]))
    return replace(result, provenance=replace(result.provenance, pane=pane))


def _segment_best_view(clip: Clip, segment_range: Callable[[range], ClipSegmentation]) -> _RangeResults:
    """Of the two longest views that can be measured, return the results of the one with fewer quality flags.

    Each frame range is segmented separately, since no ROI fits across a change of view or zoom.
    """
    discontinuities = clip.acquisition.breaks
    fallback: _RangeResults = {}
    candidates: list[_RangeResults] = []
    views = split_at_discontinuities(range(len(clip.frames)), discontinuities, "cut")
    for view in sorted(views, key=len, reverse=True):
        # A much shorter view may contain no beat.
        if len(candidates) == 2 or (candidates and 2 * len(view) < sum(map(len, candidates[0]))):
            break
        frame_ranges = split_at_discontinuities(view, discontinuities, "zoom", "pixel size")
        results = {indices: segment_range(indices) for indices in frame_ranges}
        fallback = fallback or results
        statuses = {indices: get_worst_status(result.provenance.findings) for indices, result in results.items()}
        if usable := {indices: results[indices] for indices in results if statuses[indices] != "withheld"}:
            candidates.append(usable)
    return min(candidates, key=_count_quality_flags, default=fallback)


def _count_quality_flags(results: _RangeResults) -> int:
    findings = (finding for result in results.values() for finding in result.provenance.findings)
    return len({finding.code for finding in findings if not finding.frames})


def _merge_results(results: _RangeResults, frame_count: int) -> ClipSegmentation:
    """Frames outside every range get empty masks. The longest range supplies the values for the whole clip."""
    longest = results[max(results, key=len)]
    masks = {structure: [EMPTY_MASK] * frame_count for structure in longest.segmentation}
    findings: dict[FindingCode, Finding] = {}
    shadowed_frames: list[int] = []
    for indices, result in results.items():
        for structure, sequence in result.segmentation.items():
            masks[structure][indices.start : indices.stop] = sequence.packed_masks
        for finding in result.provenance.findings:
            merged = findings.get(finding.code, replace(finding, frames=()))
            frames = merged.frames + finding.with_frame_offset(indices.start).frames
            findings[finding.code] = replace(merged, frames=frames)
        shadowed_frames += (indices[frame] for frame in result.provenance.shadowed_frames)
    segmentation = {structure: replace(longest.cavity, packed_masks=tuple(masks[structure])) for structure in masks}
    provenance = replace(longest.provenance, findings=tuple(findings.values()), shadowed_frames=tuple(shadowed_frames))
    return replace(longest, segmentation=segmentation, provenance=provenance)
