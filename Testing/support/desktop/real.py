"""Slicer itself as the tests' desktop. The mouse and the keys are X11's, through xdotool."""

import re
import subprocess
import time
from pathlib import Path

import ctk
import numpy as np
import qt
import slicer
from DICOMLib import DICOMUtils
from vtk.util import numpy_support

from .base import MOUSE_EVENTS, BaseDesktop

MODULE = "LVEFEstimator"
_XDOTOOL_ARGUMENTS = {
    "move": [],
    "press": ["mousedown", 1],
    "release": ["mouseup", 1],
    "forward": ["click", 4],
    "back": ["click", 5],
}
_KEYS = {"Space": "space", "PgUp": "Prior", "PgDown": "Next"}
# Where VTK is built with Viskores, Slicer's own brush logs this at each move.
_IGNORED_LOG_TEXT = "not supported by vtkmSlice"
_INPUT_DELAY_S = 0.08


class _Dialogs:
    def __init__(self, answers):
        self.getOpenFileName = self.getExistingDirectory = self.getText = lambda *_: str(answers.pop(0))


class _SliceView:
    """A view for benchmarks. Like the stand-in's views, it receives events directly and not through X11."""

    def __init__(self, widget):
        self._widget = widget

    def render(self):
        """Render the view, and whatever else Qt has to paint, such as the chart."""
        self._widget.forceRender()
        slicer.app.processEvents()

    def detach_managers(self):
        pass

    def send_event(self, action, position, shift):
        interactor = self._widget.renderWindow().GetInteractor()
        interactor.SetEventInformation(round(position[0]), round(position[1]), 0, shift)
        interactor.InvokeEvent(MOUSE_EVENTS[action])


class RealDesktop(BaseDesktop):
    is_real = True

    def __init__(self, temporary_directory):
        super().__init__()
        self.scene, self.window, self._log_offset = slicer.mrmlScene, slicer.util.mainWindow(), 0
        qt.QFileDialog = qt.QInputDialog = _Dialogs(self.dialog_answers)
        slicer.util.confirmOkCancelDisplay = lambda text: self.confirmations.pop(0)
        DICOMUtils.openTemporaryDatabase(str(temporary_directory))
        self.resize_window(1920, 1080)
        self.reset_dialogs_and_preferences()
        slicer.util.selectModule(MODULE)
        self.module = slicer.modules.LVEFEstimatorInstance

    def reset(self):
        self.scene.Clear(0)
        DICOMUtils.clearDatabase(slicer.dicomDatabase)
        slicer.util.selectModule(MODULE)
        self.reset_dialogs_and_preferences()
        self.reload_module()
        self.ui.exportPath.currentPath = ""
        self.window.setFocus()

    def reload_module(self):
        """Reload the module, as the developer's Reload button does."""
        self.entry = slicer.util.reloadScriptedModule(MODULE)
        self.widget = slicer.util.getModuleWidget(MODULE)
        self.panel, self.ui, self.logic = self.widget.panel, self.widget.panel.ui, self.widget.logic
        self.wait_until_idle()

    def leave_module(self):
        slicer.util.selectModule("Data")

    def enter_module(self):
        slicer.util.selectModule(MODULE)

    def resize_window(self, width, height):
        """Give the window the size that it has on a screen of `width` x `height` pixels."""
        self.window.showNormal()
        self.window.setGeometry(0, 20, width, height - 20)
        self.process_events_for(0.5)

    def process_events(self):
        slicer.app.processEvents()
        qt.QCoreApplication.sendPostedEvents(None, qt.QEvent.DeferredDelete)

    def process_events_for(self, duration_s):
        deadline_s = time.monotonic() + duration_s
        self.wait_until(lambda: time.monotonic() > deadline_s)

    def read_log_errors(self):
        """Return the warnings and errors in Slicer's log since the last call."""
        self.process_events()
        text = Path(slicer.app.errorLogModel().filePath).read_text(errors="replace")
        entries, self._log_offset = re.split(r"\n(?=\[[A-Z]+\])", text[self._log_offset :]), len(text)
        problems = (entry for entry in entries if entry.startswith(("[WARNING]", "[ERROR]", "[CRITICAL]", "[FATAL]")))
        return [entry for entry in problems if _IGNORED_LOG_TEXT not in entry]

    def emit_signal(self, name, signal, *arguments):
        getattr(getattr(self.ui, name), signal)(*arguments)
        self.wait_until_idle()

    def add_to_database(self, path):
        ctk.ctkDICOMIndexer().addFile(slicer.dicomDatabase, str(path), False)

    def send_mouse_events(self, tag, steps, shift=False):
        self.process_events_for(_INPUT_DELAY_S)
        view = self._find_view(tag)
        self._run_xdotool("keydown", "shift") if shift else None
        for action, (x, y) in steps:
            position = view.mapToGlobal(qt.QPoint(round(x), view.height - 1 - round(y)))
            self._run_xdotool("mousemove", position.x(), position.y(), *_XDOTOOL_ARGUMENTS[action])
        self._run_xdotool("keyup", "shift") if shift else None
        self.wait_until_idle()

    def press_key(self, name):
        self._run_xdotool(
            "key", _KEYS.get(name, name.lower() if len(name) == 1 else name.replace("+Z", "+z").replace("+Y", "+y"))
        )
        self.wait_until_idle()

    def get_view(self, tag):
        return _SliceView(self._find_view(tag))

    def grab_pixels(self, tag):
        view = self._find_view(tag)
        self.process_events_for(0.2)
        ctk.ctkVTKWidgetsUtils.qImageToVTKImageData(
            ctk.ctkWidgetsUtils.grabWidget(view), image := slicer.vtkOrientedImageData()
        )
        columns, rows, _ = image.GetDimensions()
        scalars = np.array(numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()))
        return scalars.reshape(rows, columns, -1)[::-1, :, :3]

    def render_chart(self):
        self.process_events_for(0.2)

    @property
    def chart(self):
        return self._find_view(MODULE).chart()

    @property
    def editor_logic(self):
        """A logic on the node of the panel's editor, whose logic is not accessible from Python."""
        logic = slicer.vtkSlicerSegmentEditorLogic()
        logic.SetMRMLScene(self.scene)
        logic.SetSegmentEditorNode(self.scene.GetSingletonNode(MODULE, "vtkMRMLSegmentEditorNode"))
        return logic

    @property
    def toolbar_browser(self):
        return slicer.modules.sequences.toolBar().activeBrowserNode()

    def _find_view(self, tag):
        manager = slicer.app.layoutManager()
        if tag != MODULE:
            return manager.sliceWidget(tag).sliceView()
        widgets = map(manager.plotWidget, range(manager.plotViewCount))
        return next(widget.plotView() for widget in widgets if widget.mrmlPlotViewNode().GetSingletonTag() == tag)

    def _run_xdotool(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], check=True)
        self.process_events_for(_INPUT_DELAY_S)
