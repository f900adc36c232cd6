"""Mouse handling that all of our views share. Lengths are in pixels."""

from abc import ABC, abstractmethod
from typing import Any

from LVEFEstimatorLib.utils.arrays import Point
from LVEFScene.nodes.node_utils import ObserverGroup

from ..context import PanelContext

MIN_DRAG_DISTANCE_PX = 2


class MouseHandler(ABC):
    """Each event handler returns whether it has consumed the event."""

    def __init__(self, context: PanelContext, widget: Any) -> None:
        self._context, self._widget = context, widget
        self._interactor = widget.renderWindow().GetInteractor()
        self._observers = ObserverGroup()
        for event, method in {
            "LeftButtonPressEvent": self._on_press,
            # When one drag quickly follows another, Qt reports its press as a double click.
            "LeftButtonDoubleClickEvent": self._on_press,
            "MouseMoveEvent": self._on_move,
            "LeftButtonReleaseEvent": self._on_release,
            "MouseWheelForwardEvent": lambda: self._on_wheel(-1),
            "MouseWheelBackwardEvent": lambda: self._on_wheel(1),
        }.items():
            self._observers.intercept_event(self._interactor, event, method)

    def close(self) -> None:
        self._observers.remove_observers()

    @property
    def _pointer_position(self) -> Point:
        return self._interactor.GetEventPosition()

    def _to_device_pixels(self, length_px: int) -> float:
        """Convert Qt's logical pixels to VTK's device pixels, which differ on a high-resolution screen."""
        return length_px * self._widget.devicePixelRatio()

    @abstractmethod
    def _on_press(self) -> bool: ...

    @abstractmethod
    def _on_move(self) -> bool: ...

    @abstractmethod
    def _on_release(self) -> bool: ...

    def _on_wheel(self, frame_offset: int) -> bool:
        # With Ctrl the wheel zooms, and with Shift it sizes the brush.
        has_modifier = self._interactor.GetControlKey() or self._interactor.GetShiftKey()
        if has_modifier or not self._context.workspace.view_manager.layout.is_active:
            return False
        self._context.step_frames(frame_offset)
        return True
