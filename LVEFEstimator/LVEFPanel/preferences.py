"""The settings that persist from one start of Slicer to the next."""

from typing import Any

import qt

_SETTINGS_GROUP = "LVEFEstimator"


def persist_checkbox(box: Any, name: str) -> None:
    box.setChecked(str(qt.QSettings().value(f"{_SETTINGS_GROUP}/{name}", box.checked)).lower() == "true")
    box.toggled.connect(lambda: qt.QSettings().setValue(f"{_SETTINGS_GROUP}/{name}", box.checked))


def persist_line_edit(line_edit: Any, name: str) -> None:
    line_edit.setText(qt.QSettings().value(f"{_SETTINGS_GROUP}/{name}", ""))
    line_edit.textChanged.connect(lambda: qt.QSettings().setValue(f"{_SETTINGS_GROUP}/{name}", line_edit.text))
