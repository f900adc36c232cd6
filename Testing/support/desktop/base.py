"""The operations that the tests perform on a desktop, which is the stand-in or Slicer itself."""

import time

import numpy as np

_TIMEOUT_S = 120
PREFERENCES = {"AnalyseOnLoading": False, "PlayOnOpening": False, "ReviewBlind": False, "Reader": "Tester"}
MOUSE_EVENTS = {
    "move": "MouseMoveEvent",
    "press": "LeftButtonPressEvent",
    "release": "LeftButtonReleaseEvent",
    "forward": "MouseWheelForwardEvent",
    "back": "MouseWheelBackwardEvent",
}


class BaseDesktop:
    """A subclass provides the panel, the event loop, the log, the mouse, the keyboard and the views."""

    def __init__(self):
        self.confirmations, self.dialog_answers = [], []

    def reset_dialogs_and_preferences(self):
        import qt

        self.confirmations.clear()
        self.dialog_answers.clear()
        for name, value in PREFERENCES.items():
            qt.QSettings().setValue(f"LVEFEstimator/{name}", value)

    def wait_until(self, condition):
        deadline_s = time.monotonic() + _TIMEOUT_S
        while True:
            self.process_events()
            if condition():
                return
            assert time.monotonic() < deadline_s, (
                f"The condition is still false after {_TIMEOUT_S} s. {self.read_log_errors()}"
            )
            time.sleep(0.002)

    def wait_until_idle(self):
        self.wait_until(lambda: self.panel.is_idle)

    def wait_for_result(self):
        self.wait_until(lambda: self.panel.context.live_draft and self.panel.is_idle)
        return self.panel.context.live_draft

    def click_button(self, name, *dialog_answers):
        button = getattr(self.ui, name)
        assert button.enabled, f"{name} is disabled."
        self.dialog_answers += dialog_answers
        button.click()
        self.wait_until_idle()

    def select_item(self, name, index):
        getattr(self.ui, name).setCurrentIndex(index)
        self.emit_signal(name, "activated", index)

    def select_partner(self, volume):
        self.ui.partnerSelector.setCurrentNode(volume)
        self.emit_signal("partnerSelector", "nodeActivated", volume)

    @property
    def findings_text(self):
        return f"{self.ui.reasonLabel.text}\n{self.ui.statusLabel.text}"

    @property
    def views(self):
        return self.logic.workspace.view_manager.views_by_tag

    def is_fully_visible(self, name):
        """Return whether the panel shows all of the widget without scrolling."""
        self.process_events_for(0.1)
        widget = getattr(self.ui, name)
        return widget.visible and widget.visibleRegion().boundingRect().height() == widget.height

    def drag_mouse(self, tag, start, end, shift=False):
        """Drag from `start` to `end`, which are in the view's pixels, from its lower left corner."""
        path = [("move", point) for point in np.linspace(start, end, 4)]
        self.send_mouse_events(tag, [path[0], ("press", start), *path[1:], ("release", end)], shift)

    def drag_handle(self, tag, handle, offset, shift=False):
        """Drag a handle by `offset`, in the clip's columns and rows, and return its target."""
        view = self.views[tag]
        target = np.add(view.outline.handles[handle], offset)
        self.drag_mouse(tag, view.to_screen(view.outline.handles[handle]), view.to_screen(target), shift)
        return target

    def turn_wheel(self, tag, notch_count):
        """Turn the wheel, towards the user if `notch_count` is positive."""
        self.send_mouse_events(
            tag, [("move", (90, 90)), *[("back" if notch_count > 0 else "forward", (90, 90))] * abs(notch_count)]
        )

    def get_chart_position(self, frame):
        """Return the pixel at which VTK has drawn the frame's point of the curve."""
        self.render_chart()
        position = []
        for dimension, value in enumerate(self.panel.context.live_draft.chart.points[frame]):
            axis = self.chart.GetAxis(1 - dimension)
            ends_px = axis.GetPoint1()[dimension], axis.GetPoint2()[dimension]
            position.append(np.interp(value, (axis.GetMinimum(), axis.GetMaximum()), ends_px))
        return np.array(position)
