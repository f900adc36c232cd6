"""The shortcuts, which work anywhere in Slicer's window while the module is open, except in a focused text field."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from ..context import PanelContext

_BUTTON_NAMES_BY_KEY = {
    "Left": "previousFrameButton",
    "Right": "nextFrameButton",
    "Space": "playButton",
    "E": "phaseButton",
    "D": "discsButton",
    "X": "includeButton",
    "Ctrl+Z": "undoButton",
    "Ctrl+Y": "redoButton",
    "Ctrl+Shift+Z": "redoButton",
    "A": "acceptButton",
    "PgUp": "previousClipButton",
    "PgDown": "nextClipButton",
}
# Holding A down must not accept a whole cohort.
_AUTO_REPEAT_KEYS = ("Left", "Right", "Ctrl+Z", "Ctrl+Y", "Ctrl+Shift+Z")


class KeyboardShortcuts:
    def __init__(self, context: PanelContext) -> None:
        def create_click_action(name: str) -> Callable[[], object]:
            return lambda: getattr(context.ui, name).click()

        actions = {key: create_click_action(name) for key, name in _BUTTON_NAMES_BY_KEY.items()}
        actions |= {"Up": lambda: context.step_beats(-1), "Down": lambda: context.step_beats(1)}
        self._shortcuts: list[Any] = []
        for key, action in actions.items() if slicer.util.mainWindow() else ():
            shortcut = qt.QShortcut(slicer.util.mainWindow())
            shortcut.setKey(qt.QKeySequence(key))
            shortcut.setAutoRepeat(key in _AUTO_REPEAT_KEYS)
            shortcut.activated.connect(action)
            self._shortcuts.append(shortcut)
        self.set_enabled(False)

    def set_enabled(self, enabled: bool) -> None:
        for shortcut in self._shortcuts:
            shortcut.setEnabled(enabled)

    def close(self) -> None:
        self.set_enabled(False)
        while self._shortcuts:
            self._shortcuts.pop().deleteLater()
