"""The volume curve, with end-diastole, end-systole, corrections and the current frame marked, over the ECG."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from LVEFEstimatorLib.core.beat import Beat
from LVEFEstimatorLib.editing.draft import Draft
from LVEFEstimatorLib.export.volume_curve import VolumePlotData
from LVEFEstimatorLib.utils.arrays import FloatArray

from ..nodes.cine import Cine
from ..nodes.node_utils import Node

_Series = slicer.vtkMRMLPlotSeriesNode


class _SeriesStyle(NamedTuple):
    colour: tuple[float, float, float]
    line_style: int
    marker_style: int
    marker_size: int
    line_width: int = 2


_CURSOR_SERIES, _ECG_SERIES = "Current frame", "ECG"
_GREEN, _GREY, _ORANGE = (0.18, 0.55, 0.34), (0.68, 0.68, 0.68), (1.0, 0.55, 0.0)
_SOLID, _NO_LINE = _Series.LineStyleSolid, _Series.LineStyleNone
_SERIES_STYLES = {
    "Volume": _SeriesStyle(_GREEN, _SOLID, _Series.MarkerStyleCircle, 4),
    "Left out": _SeriesStyle(_GREY, _NO_LINE, _Series.MarkerStyleCircle, 8),
    "Left out ED": _SeriesStyle(_GREY, _NO_LINE, _Series.MarkerStyleDiamond, 17),
    "Left out ES": _SeriesStyle(_GREY, _NO_LINE, _Series.MarkerStyleSquare, 13),
    "Chosen beat": _SeriesStyle((0.1, 0.1, 0.1), _SOLID, _Series.MarkerStyleNone, 1, 4),
    "ED": _SeriesStyle((0.7, 0.13, 0.13), _NO_LINE, _Series.MarkerStyleDiamond, 17),
    "ES": _SeriesStyle((0.25, 0.41, 0.88), _NO_LINE, _Series.MarkerStyleSquare, 13),
    "Corrected": _SeriesStyle(_ORANGE, _NO_LINE, _Series.MarkerStyleCross, 16),
    "Doubtful": _SeriesStyle((0.6, 0.2, 0.8), _NO_LINE, _Series.MarkerStylePlus, 12),
    "Carried": _SeriesStyle(_ORANGE, _NO_LINE, _Series.MarkerStyleCircle, 6),
    _ECG_SERIES: _SeriesStyle((0.3, 0.55, 0.6), _SOLID, _Series.MarkerStyleNone, 1),
    _CURSOR_SERIES: _SeriesStyle((0.45, 0.45, 0.45), _Series.LineStyleDash, _Series.MarkerStyleNone, 1),
}
_FRAME_COLUMN = "Frame"
_AXIS_PADDING_FRACTION, _TITLE_FONT_SIZE_PT = 0.08, 11


class VolumeChart:
    """The chart of one cine. Drawing recreates any of its nodes that the user has deleted."""

    def __init__(self, cine: Cine) -> None:
        self._cine = cine
        self._cursor: Node | None = None
        self._curve = VolumePlotData(np.empty(0), None, False, ())
        self._plotted_states: dict[str, tuple[object, ...]] = {}
        """The data and the modification stamp with which each series was last drawn."""
        self.points: FloatArray = np.empty((0, 2))
        """Each frame's position, in the units of the axes."""

    def draw_curves(self, draft: Draft, selected_beat: Beat | None) -> None:
        self._curve = curve = VolumePlotData.from_measurement(draft.measurement)
        low, high = curve.volume_range
        padding = _AXIS_PADDING_FRACTION * max(high - low, high / 10)
        # An erased frame has no volume, and is marked below the curve.
        self.points = np.column_stack([curve.x_values, np.nan_to_num(curve.volumes, nan=low - padding / 2)])
        frames_by_series = {
            "Volume": curve.outlined_frames,
            "Left out": [frame for beat in curve.beats if not beat.is_counted for frame in range(*beat.span)],
            "Left out ED": curve.list_marked_frames("ED", is_counted=False),
            "Left out ES": curve.list_marked_frames("ES", is_counted=False),
            "Chosen beat": list(range(selected_beat.span[0], selected_beat.span[1] + 1)) if selected_beat else [],
            "ED": curve.list_marked_frames("ED", is_counted=True),
            "ES": curve.list_marked_frames("ES", is_counted=True),
            "Corrected": sorted(draft.overrides.user_edited_frames),
            "Doubtful": draft.measurement.doubtful_frames,
            "Carried": sorted(draft.overrides.carried_frames),
        }
        chart = self._get_or_create_node("Chart", "vtkMRMLPlotChartNode", f"{self._cine.name} volume chart")
        state = chart.StartModify()
        for name, frames in frames_by_series.items():
            self._plot_series(chart, name, frames, self.points[frames, 1].tolist())
        ecg_frames, heights = curve.scale_ecg(low - padding, high)
        self._plot_series(chart, _ECG_SERIES, ecg_frames, heights)
        y_range = min([low, *heights]) - padding, high + padding
        self._cursor = self._plot_series(chart, _CURSOR_SERIES, [self._cine.current_frame] * 2, y_range)
        self._set_axes(chart, y_range)
        chart.EndModify(state)

    def move_cursor(self) -> None:
        if self._cursor and self._cursor.GetTable().GetNumberOfColumns():
            table, frame = self._cursor.GetTable(), self._cine.current_frame
            if table.GetColumn(0).GetValue(0) != frame and frame < len(self.points):
                for title, value in ((_FRAME_COLUMN, frame), (self._curve.x_label, self.points[frame, 0])):
                    table.GetColumnByName(title).Fill(value)
                    table.GetColumnByName(title).Modified()
                table.Modified()

    def find_nearest_frame(self, x_value: float) -> int:
        return int(abs(self.points[:, 0] - x_value).argmin())

    def _set_axes(self, chart: Node, y_range: tuple[float, float]) -> None:
        chart.SetTitleVisibility(False)
        # Slicer's legend would cover the end of the curve.
        chart.SetLegendVisibility(False)
        x_title = _("Frame") if self._curve.times_s is None else _("Time (s)")
        legend = _("red: ED, blue: ES, black: on show, grey: left out, orange: corrected, purple: doubtful")
        chart.SetXAxisTitle(f"{x_title}   ({legend})")
        chart.SetYAxisTitle(self._curve.y_label)
        chart.SetAxisTitleFontSize(_TITLE_FONT_SIZE_PT)
        chart.SetEnablePointMoveAlongX(False)
        chart.SetEnablePointMoveAlongY(False)
        # Slicer's automatic range is set once, and stays when the data change.
        chart.SetXAxisRangeAuto(False)
        chart.SetYAxisRangeAuto(False)
        first, last = self.points[[0, -1], 0]
        padding = (last - first) / 60 or 1
        chart.SetXAxisRange(first - padding, last + padding)
        chart.SetYAxisRange(*y_range)

    def _plot_series(self, chart: Node, name: str, frames: Sequence[float], values: Sequence[float]) -> Node:
        table_node = self._get_or_create_node(f"{name} table", "vtkMRMLTableNode", f"{self._cine.name} {name.lower()}")
        series, style = self._get_or_create_node(f"{name} series", "vtkMRMLPlotSeriesNode", name), _SERIES_STYLES[name]
        x_values, is_in_chart = self._curve.to_x_values(frames), chart.HasPlotSeriesNodeID(series.GetID())
        data = self._curve.x_label, list(frames), list(values), x_values.tolist()
        # Slicer rebuilds the entire chart for each modified node, so an unchanged series is skipped.
        is_unchanged = self._plotted_states.get(name) == (*data, _get_modification_stamp(table_node, series))
        if is_unchanged and is_in_chart == bool(frames):
            return table_node
        table_node.SetHideFromEditors(name != "Volume")
        table_node.SetLocked(True)
        table = vtk.vtkTable()
        for title, column_values in {_FRAME_COLUMN: frames, name: values, self._curve.x_label: x_values}.items():
            # VTK logs an error each time that it paints a series of one point.
            array = np.repeat(np.array(column_values, float), 2 if len(frames) == 1 else 1)
            column = numpy_support.numpy_to_vtk(array, deep=True)
            column.SetName(title)
            table.AddColumn(column)
        table_node.SetAndObserveTable(table)

        state = series.StartModify()
        series.SetAndObserveTableNodeID(table_node.GetID())
        series.SetXColumnName(self._curve.x_label)
        series.SetYColumnName(name)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetColor(*style.colour)
        series.SetLineStyle(style.line_style)
        series.SetLineWidth(style.line_width)
        series.SetMarkerStyle(style.marker_style)
        series.SetMarkerSize(style.marker_size)
        series.EndModify(state)
        if is_in_chart != bool(frames):
            (chart.AddAndObservePlotSeriesNodeID if frames else chart.RemovePlotSeriesNodeID)(series.GetID())
        self._plotted_states[name] = *data, _get_modification_stamp(table_node, series)
        return table_node

    def _get_or_create_node(self, role: str, class_name: str, name: str) -> Node:
        # In a saved scene, a role must be one word.
        record, role = self._cine.get_or_create_record_node(), role.replace(" ", "-")
        if record.GetNodeReference(role) is None:
            record.SetNodeReferenceID(role, self._cine.scene.AddNewNodeByClass(class_name, name).GetID())
        return record.GetNodeReference(role)


def _get_modification_stamp(table_node: Node, series: Node) -> tuple[int, ...]:
    """Return a value that changes whenever the table or the series is modified or recreated."""
    return tuple(item.GetMTime() for item in (table_node, table_node.GetTable(), series) if item)
