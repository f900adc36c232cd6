"""Adjusting the severity of findings to the counted beats and to the user's overrides."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from ..core.beat import MeasuredBeat, list_endpoint_frames
from ..core.finding_catalogue import FindingCode
from ..core.findings import Finding, create_finding
from .beats.manual_selection import count_overlapping_steps
from .overrides import Overrides
from .result import Measurement

_MAX_NOTE_FRAME_FRACTION = 0.2


def select_model_findings(findings: Iterable[Finding], overrides: Overrides) -> list[Finding]:
    """Remove the corrected frames from the model's findings, and apply `measure_anyway`."""
    unresolved = []
    for finding in findings:
        frames = tuple(frame for frame in finding.frames if frame not in overrides.corrected_frames)
        if frames or not finding.frames:
            is_overruled = overrides.measure_anyway and finding.severity == "withheld"
            unresolved.append(finding.to_overruled() if is_overruled else replace(finding, frames=frames))
    return unresolved


def exclude_shadowed_beats(
    beats: list[MeasuredBeat], shadowed_frames: Collection[int], overrides: Overrides
) -> tuple[list[MeasuredBeat], list[Finding]]:
    """Exclude each beat whose wall is in shadow at ED or ES, unless the user confirmed it or no other beat counts."""
    shadowed_frames = set(shadowed_frames) - overrides.corrected_frames
    confirmed_beats = [choice for choice in overrides.beats if choice.fixed or choice.included]
    counted_beats = [beat for beat in beats if beat.is_counted]
    shadowed_beats = [
        beat
        for beat in counted_beats
        if shadowed_frames.intersection(beat.span)
        and not any(count_overlapping_steps(beat, choice) for choice in confirmed_beats)
    ]
    frames = [frame for frame in list_endpoint_frames(shadowed_beats) if frame in shadowed_frames]
    if not shadowed_beats:
        return beats, []
    if shadowed_beats == counted_beats:
        return beats, [create_finding(FindingCode.WALL_IN_SHADOW, frames)]
    beats = [replace(beat, left_out="in shadow") if beat in shadowed_beats else beat for beat in beats]
    return beats, [create_finding(FindingCode.SHADOWED_BEATS_EXCLUDED, frames)]


def downgrade_minor_findings(findings: Iterable[Finding], measurement: Measurement) -> Iterator[Finding]:
    """Turn a finding into a note if it concerns few frames, none of them at or beside a beat's ED or ES."""
    key_frames = {frame + offset for frame in list_endpoint_frames(measurement.used_beats) for offset in (-1, 0, 1)}
    for finding in findings:
        is_brief = 0 < len(finding.frames) < _MAX_NOTE_FRAME_FRACTION * len(measurement.frames)
        yield replace(finding, severity="ok") if is_brief and key_frames.isdisjoint(finding.frames) else finding
