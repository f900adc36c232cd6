"""One clip's beats, curve, mean cycle and landmarks as CSV."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, fields
from pathlib import Path

from ..core.beat import MeasuredBeat
from ..measurement.analysis import Analysis
from ..measurement.beats.mean_cycle import CYCLE_STEP_COUNT, MeanCycle
from ..utils.csv_writer import format_csv_cell, write_csv


def write_beats(analysis: Analysis, path: Path) -> None:
    edited_frames = analysis.overrides.user_edited_frames
    rows = ((*astuple(beat), not edited_frames.isdisjoint(beat.span)) for beat in analysis.measurement.beats)
    _write_values(path, [*(field.name for field in fields(MeasuredBeat)), "corrected"], rows)


def write_curve(analysis: Analysis, path: Path) -> None:
    columns = "frame time_s volume_ml filtered_volume_ml area_mm2 long_axis_mm volume_percent phase edit"
    _write_values(path, columns.split(), _iter_curve_rows(analysis))


def write_mean_cycle(analysis: Analysis, path: Path) -> None:
    """Write only the headings if the clip has no mean cycle."""
    cycle = analysis.measurement.mean_cycle
    columns = "cycle_percent time_s volume_ml volume_percent sd_percent beats"
    _write_values(path, columns.split(), _iter_cycle_rows(cycle) if cycle else ())


def write_landmarks(analysis: Analysis, path: Path) -> None:
    columns = (f"{name}_{axis}" for name in ("apex", "annulus_1", "annulus_2", "base") for axis in "xy")
    rows = (
        (frame, *landmarks.apex, *landmarks.annulus[0], *landmarks.annulus[1], *geometry.base)
        for frame, geometry in enumerate(analysis.measurement.frames)
        if geometry and (landmarks := geometry.landmarks)
    )
    _write_values(path, ["frame", *columns], rows)


def _write_values(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    write_csv(path, columns, (map(format_csv_cell, row) for row in rows))


def _iter_curve_rows(analysis: Analysis) -> Iterator[tuple[object, ...]]:
    measurement = analysis.measurement
    times_s = measurement.acquisition.frame_times_s
    max_volume = max((volume for volume in measurement.volumes if volume > 0), default=math.nan)
    for frame, (geometry, volume) in enumerate(zip(measurement.frames, measurement.volumes, strict=True)):
        sizes: tuple[float | None, ...] = (None,) * 4
        if geometry and measurement.calibrated:
            sizes = volume, measurement.filtered_volumes[frame], geometry.area, geometry.long_axis
        labels = measurement.phases.get(frame), analysis.overrides.get_frame_state(frame)
        yield frame, None if times_s is None else times_s[frame], *sizes, 100 * volume / max_volume, *labels


def _iter_cycle_rows(cycle: MeanCycle) -> Iterator[tuple[float | None, ...]]:
    for step, fractions in enumerate(cycle.edv_fractions.T):
        time_s = cycle.duration_s and cycle.duration_s * step / CYCLE_STEP_COUNT
        mean, sd_percent = fractions.mean(), 100 * fractions.std(ddof=1) if len(fractions) > 1 else None
        yield 100 * step / CYCLE_STEP_COUNT, time_s, cycle.to_ml(mean), 100 * mean, sd_percent, len(fractions)
