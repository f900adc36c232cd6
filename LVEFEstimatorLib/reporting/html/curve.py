"""The geometry of a volume curve in the report's SVG."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from ...export.volume_curve import VolumePlotData
from ...storage.schema import ResultRecord

_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 308, 8, 118
# More would overlap.
_MAX_POINT_COUNT, _MAX_BEAT_COUNT = 800, 60


@dataclass(frozen=True)
class PlotAxis:
    start: int
    stop: int
    """The SVG coordinates of 0 and of `limit`."""
    limit: float

    def format_coordinate(self, value: float) -> str:
        return f"{self.start + (self.stop - self.start) * value / self.limit:.1f}"

    def compute_ticks(self, max_count: int, is_integral: bool = False) -> dict[str, str]:
        """Map the label of each tick to its coordinate."""
        power = 10.0 ** math.floor(math.log10(self.limit / max_count))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * max_count >= self.limit)
        values = (step * index for index in range(int(self.limit / step + 1e-9) + 1))
        return {f"{value:g}": self.format_coordinate(value) for value in values if not (is_integral and value % 1)}


@dataclass(frozen=True)
class CurvePlot:
    curve: VolumePlotData
    x: PlotAxis
    y: PlotAxis

    def format_point(self, frame: int) -> tuple[str, str]:
        x_value, volume = self.curve.x_values.item(frame), self.curve.volumes.item(frame)
        return self.x.format_coordinate(x_value), self.y.format_coordinate(volume)

    def format_polylines(self) -> list[str]:
        stride = 1 + len(self.curve.outlined_frames) // _MAX_POINT_COUNT
        segments = (map(self.format_point, frames[::stride]) for frames in self.curve.list_segments())
        return [" ".join(map(",".join, points)) for points in segments]


def build_curve_plot(path: Path, record: ResultRecord) -> CurvePlot | None:
    """Return None if the curve.csv at `path` is missing or damaged, or has fewer than two volumes."""
    curve = VolumePlotData.from_csv(path, record.segmentation.shape[0], record.measurement.beats[:_MAX_BEAT_COUNT])
    outlined_frames, max_volume = set(curve.outlined_frames), curve.volume_range[1]
    if len(outlined_frames) < 2 or max_volume <= 0:
        return None
    curve = replace(curve, beats=[beat for beat in curve.beats if outlined_frames.issuperset(beat.span)])
    x_axis = PlotAxis(_LEFT, _RIGHT, float(curve.x_values.max()))
    return CurvePlot(curve, x_axis, PlotAxis(_BOTTOM, _TOP, 1.05 * max_volume))
