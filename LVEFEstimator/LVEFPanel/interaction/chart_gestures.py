"""Mouse input in the chart: going to a frame, and dragging the markers of end-diastole and end-systole."""

from typing import TYPE_CHECKING, Any

import numpy as np
import vtk

from LVEFEstimatorLib.utils.arrays import FloatArray, Point

from ..context import PanelContext
from .gestures import MIN_DRAG_DISTANCE_PX, MouseHandler

if TYPE_CHECKING:
    from LVEFEstimatorLib.core.beat import MeasuredBeat
    from LVEFEstimatorLib.editing.beats import CardiacPhase

_MARKER_HIT_RADIUS_PX = 12


class ChartMouseHandler(MouseHandler):
    def __init__(self, context: PanelContext, widget: Any) -> None:
        super().__init__(context, widget)
        self._is_pressed = False
        self._start_position: Point = 0, 0
        self._dragged_marker: tuple[MeasuredBeat, CardiacPhase] | None = None

    def _on_press(self) -> bool:
        live_draft = self._context.live_draft
        if not (live_draft and live_draft.draft):
            return False
        origin, scale = self._compute_axis_transform()
        distances = np.linalg.norm(origin + scale * live_draft.chart.points - self._pointer_position, axis=1)
        markers: dict[int, tuple[MeasuredBeat, CardiacPhase]] = {}
        for beat in live_draft.draft.measurement.beats:
            markers |= {beat.ed_frame: (beat, "ed"), beat.es_frame: (beat, "es")}
        nearest_frame = min(markers, key=lambda frame: distances[frame], default=None)
        self._is_pressed = True
        if nearest_frame is not None and distances[nearest_frame] <= self._to_device_pixels(_MARKER_HIT_RADIUS_PX):
            self._dragged_marker = markers[nearest_frame]
            live_draft.go_to_frame(nearest_frame)
        else:
            self._on_move()
        self._start_position = self._pointer_position
        return True

    def _on_move(self) -> bool:
        if self._is_pressed and (live_draft := self._context.live_draft):
            origin, scale = self._compute_axis_transform()
            frame = live_draft.chart.find_nearest_frame((self._pointer_position[0] - origin[0]) / scale[0])
            (live_draft.cine.go_to_frame if self._dragged_marker else live_draft.go_to_frame)(frame)
        return self._is_pressed

    def _on_release(self) -> bool:
        was_pressed, marker, live_draft = self._is_pressed, self._dragged_marker, self._context.live_draft
        self._is_pressed, self._dragged_marker = False, None
        distance_px = abs(self._pointer_position[0] - self._start_position[0])
        if marker and live_draft and distance_px >= self._to_device_pixels(2 * MIN_DRAG_DISTANCE_PX):
            (beat, phase), frame = marker, live_draft.cine.current_frame
            if frame != (beat.ed_frame if phase == "ed" else beat.es_frame):
                self._context.apply_edit(lambda draft: draft.with_beat_frame(beat, phase, frame))
        return was_pressed

    def _compute_axis_transform(self) -> tuple[FloatArray, FloatArray]:
        """Return the pixel position of the axes' origin, and the pixels per unit of each axis."""
        axes = [self._widget.chart().GetAxis(side) for side in (vtk.vtkAxis.BOTTOM, vtk.vtkAxis.LEFT)]
        ends_px = [(axis.GetPoint1()[index], axis.GetPoint2()[index]) for index, axis in enumerate(axes)]
        first_px, last_px = np.transpose(ends_px)
        low, high = np.transpose([(axis.GetMinimum(), axis.GetMaximum()) for axis in axes])
        scale = np.maximum(last_px - first_px, 1) / (high - low)
        return first_px - scale * low, scale
