"""The data behind every rendering of the volume curve: Slicer's chart, the overview, the GIF and the report's SVG."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from ..core.beat import MeasuredBeat
from ..core.clip import EcgTrace
from ..utils.arrays import FloatArray

if TYPE_CHECKING:
    from ..measurement.result import Measurement

type Phase = Literal["ED", "ES"]


@dataclass(frozen=True, eq=False)
class VolumePlotData:
    volumes: FloatArray
    """For each frame: millilitres if `is_calibrated`, else percent of the largest. NaN where there is no outline."""
    times_s: FloatArray | None
    is_calibrated: bool
    beats: Sequence[MeasuredBeat]
    ecg: EcgTrace | None = None

    @classmethod
    def from_measurement(cls, measurement: "Measurement") -> Self:
        times_s, ecg = measurement.acquisition.frame_times_s, measurement.acquisition.ecg
        return cls(measurement.volumes, times_s, measurement.calibrated, measurement.beats, ecg)

    @classmethod
    def from_csv(cls, path: Path, frame_count: int, beats: Sequence[MeasuredBeat]) -> Self:
        """Read a stored curve.csv. If it is missing or damaged, no frame has a volume."""
        times_s, volumes_ml, volumes_percent = (
            np.array([column.get(frame, math.nan) for frame in range(frame_count)])
            for column in read_curve_columns(path, "time_s", "volume_ml", "volume_percent")
        )
        is_calibrated, is_timed = bool(np.isfinite(volumes_ml).any()), np.isfinite(times_s).all() and any(times_s > 0)
        volumes = volumes_ml if is_calibrated else volumes_percent
        return cls(volumes, times_s if is_timed else None, is_calibrated, beats)

    @cached_property
    def x_values(self) -> FloatArray:
        """Each frame's time in seconds, or its index if the frame times are unknown."""
        return np.arange(len(self.volumes), dtype=float) if self.times_s is None else self.times_s

    @property
    def x_label(self) -> str:
        return "Frame" if self.times_s is None else "Time (s)"

    @property
    def y_label(self) -> str:
        return "Volume (ml)" if self.is_calibrated else "Volume (% of largest)"

    @property
    def short_y_label(self) -> str:
        return self.y_label if self.is_calibrated else "% of largest"

    @cached_property
    def outlined_frames(self) -> list[int]:
        return [frame for frame, volume in enumerate(self.volumes.tolist()) if not math.isnan(volume)]

    @property
    def volume_range(self) -> tuple[float, float]:
        """The smallest and the largest volume, or (0, 1) if no frame has an outline."""
        volumes = self.volumes[self.outlined_frames].tolist()
        return min(volumes, default=0), max(volumes, default=1)

    def list_segments(self) -> list[list[int]]:
        """Return the runs of consecutive outlined frames."""
        frames = np.array(self.outlined_frames, int)
        return [run.tolist() for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1) if len(run)]

    def list_marked_frames(self, phase: Phase, is_counted: bool) -> list[int]:
        """Return the frames at `phase` of the beats that count, or of those that do not."""
        beats = (beat for beat in self.beats if beat.is_counted == is_counted)
        return [beat.ed_frame if phase == "ED" else beat.es_frame for beat in beats]

    def scale_ecg(self, low: float, high: float) -> tuple[list[float], list[float]]:
        """Return the ECG's fractional frame indices, and its heights scaled to lie below the range `low` to `high`."""
        return self.ecg.scale_below_curve(low, high, len(self.volumes)) if self.ecg else ([], [])

    def to_x_values(self, frames: Sequence[float]) -> FloatArray:
        """Convert frame indices, which may be fractional, to the units of the x axis."""
        return np.interp(frames, np.arange(len(self.volumes)), self.x_values)


def read_curve_columns(path: Path, *names: str) -> list[dict[int, float]]:
    """Return each named column of a curve.csv by frame index. All are empty if the file is missing or damaged."""
    try:
        with path.open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        columns = [{int(row["frame"]): float(row[name]) for row in rows if row[name]} for name in names]
    except (OSError, ValueError, KeyError, TypeError, csv.Error):
        return [{} for _ in names]
    return [{frame: value for frame, value in column.items() if math.isfinite(value)} for column in columns]
