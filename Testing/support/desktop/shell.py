"""The application around a scripted module: slicer.app, the base classes, package installation and dialogs."""

import importlib
import sys
import unittest
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pydicom
import slicer
import vtk
from packaging.requirements import Requirement
from PySide6.QtCore import Property, QEvent, QSettings, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QScrollArea, QVBoxLayout, QWidget

from . import pythonqt, widgets
from .base import BaseDesktop
from .core import start_core
from .views import LayoutManager

# The height of the toolbars, the logo, the help and the data probe.
_RESERVED_HEIGHT_PX = 380


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass


class Packaging(ModuleType):
    def __init__(self):
        super().__init__("slicer.packaging")
        self.installed = self.user_agrees = True
        self.install_requests, self.constraints = [], None

    def load_requirements(self, path):
        return [Requirement(line) for line in Path(path).read_text().splitlines() if line and line[0] != "#"]

    def pip_check(self, requirements):
        return self.installed

    def pip_ensure(self, requirements, constraints, requester):
        self.install_requests.append(list(map(str, requirements)))
        self.constraints = Path(constraints).read_text().splitlines()
        if not self.user_agrees:
            raise RuntimeError("User declined package installation")
        self.installed = True


class _ModuleWindow(QWidget):
    isEntered = Property(bool, lambda self: self.entered)
    entered = False


class Desktop(BaseDesktop):
    """Started once in a process. `reset` gives each test an empty scene and a new panel."""

    is_real = False

    def __init__(self, temporary_directory):
        super().__init__()
        self._log = vtk.vtkStringOutputWindow()
        vtk.vtkOutputWindow.SetInstance(self._log)
        # VTK only prints what an observer raises.
        sys.excepthook = lambda *exception_info: (
            sys.__excepthook__(*exception_info),
            pythonqt.slot_errors.append(exception_info[1]),
        )
        self.core = start_core(temporary_directory)
        self.scene, self._layout = self.core.scene, LayoutManager(self.core)
        self.application = QApplication.instance() or QApplication([])
        self.application.setOrganizationName("Stand-in")
        QSettings.setDefaultFormat(QSettings.IniFormat)
        QSettings.setPath(QSettings.IniFormat, QSettings.UserScope, str(temporary_directory))
        self._database, self.toolbar_browser, self.widget = {}, None, None
        self.window = QScrollArea(widgetResizable=True)
        self._previous_containers = []
        signals = {"startupCompleted()": []}

        sys.modules["qt"] = pythonqt.make_qt_module(widgets.DESIGNER_WIDGETS, self.dialog_answers)
        bases = sys.modules["slicer.ScriptedLoadableModule"] = ModuleType("slicer.ScriptedLoadableModule")
        bases.ScriptedLoadableModule, bases.ScriptedLoadableModuleWidget = (
            ScriptedLoadableModule,
            ScriptedLoadableModuleWidget,
        )
        bases.ScriptedLoadableModuleLogic, bases.ScriptedLoadableModuleTest = type("Logic", (), {}), unittest.TestCase
        i18n = sys.modules["slicer.i18n"] = ModuleType("slicer.i18n")
        i18n.tr, i18n.translate = (lambda text: text), (lambda context, text: text)
        self.packaging = slicer.packaging = Packaging()
        slicer.qMRMLSegmentEditorWidget = pythonqt.WrappedClass(widgets.qMRMLSegmentEditorWidget)
        slicer.dicomDatabase = SimpleNamespace(isOpen=True, fileForInstance=lambda uid: self._database.get(uid, ""))
        slicer.modules.sequences.showSequenceBrowser = lambda browser: setattr(self, "toolbar_browser", browser)
        toolbar_timer = QTimer(singleShot=True, timeout=self._select_last_browser)
        self.scene.AddObserver(self.scene.EndImportEvent, lambda *_: toolbar_timer.start(20))
        slicer.app = SimpleNamespace(
            applicationLogic=lambda: self.core.application,
            connect=lambda signal, slot: signals[signal].append(slot),
            layoutManager=lambda: self._layout,
            processEvents=self.application.processEvents,
        )
        slicer.util.confirmOkCancelDisplay = lambda text: self.confirmations.pop(0)
        slicer.util.selectModule = lambda name: self.enter_module()
        slicer.util.getModuleWidget = lambda name: self.widget
        slicer.util.mainWindow = lambda: pythonqt.wrap(self.window)

        # As Slicer adds a module path. A test may have put another copy of the module before it.
        sys.path.append(str(Path(__file__).parents[3] / "LVEFEstimator"))
        self.entry = importlib.import_module("LVEFEstimator")
        self.module = self.entry.LVEFEstimator(SimpleNamespace())
        for slot in signals["startupCompleted()"]:
            slot()

    def _select_last_browser(self):
        """Do what the Sequences module does on the first tick of its 20 ms timer after a scene has opened."""
        for browser in slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode"):
            self.toolbar_browser = browser

    def reset(self):
        self.scene.Clear(0)
        self.reset_dialogs_and_preferences()
        for answers in (self._database, self.packaging.install_requests):
            answers.clear()
        self.packaging.installed = self.packaging.user_agrees = True
        self.resize_window(1920, 1080)
        self.reload_module()

    def reload_module(self):
        if self.widget:
            self.widget.cleanup()
        self._container = _ModuleWindow()
        QVBoxLayout(self._container)
        self._container.entered = True
        self.widget = self.entry.LVEFEstimatorWidget(pythonqt.wrap(self._container))
        self.widget.setup()
        self._previous_containers.append(self.window.takeWidget())
        self.window.setWidget(self._container)
        self.window.show()
        self.window.activateWindow()
        self.panel, self.ui, self.logic = self.widget.panel, self.widget.panel.ui, self.widget.logic

    def leave_module(self):
        self.widget.exit()

    def enter_module(self):
        self.widget.enter()

    def resize_window(self, width, height):
        self.window.resize(490, height - _RESERVED_HEIGHT_PX)

    def process_events(self):
        self.application.processEvents()
        self.application.sendPostedEvents(None, QEvent.DeferredDelete)
        if pythonqt.slot_errors:
            raise pythonqt.slot_errors.pop()

    def process_events_for(self, duration_s):
        QTest.qWait(round(1000 * duration_s))

    def read_log_errors(self):
        """Return VTK's warnings and errors since the last call, which the desktop would log."""
        text, self._log = self._log.GetOutput(), vtk.vtkStringOutputWindow()
        vtk.vtkOutputWindow.SetInstance(self._log)
        return [entry for entry in text.split("\n\n") if entry.strip()]

    def emit_signal(self, name, signal, *arguments):
        getattr(getattr(self.ui, name)._target, signal).emit(*arguments)
        self.wait_until_idle()

    def add_to_database(self, path):
        self._database[pydicom.dcmread(path, stop_before_pixels=True).SOPInstanceUID] = str(path)

    def send_mouse_events(self, tag, steps, shift=False):
        for action, position in steps:
            self.get_view(tag).send_event(action, position, shift)
        self.wait_until_idle()

    def press_key(self, name):
        self.process_events()
        QTest.keySequence(self.window, QKeySequence(name))
        self.wait_until_idle()

    def get_view(self, tag):
        return self._layout.views[tag]

    def grab_pixels(self, tag):
        pixels = self.get_view(tag).grab_pixels()
        self.get_view(tag).detach_managers()
        return pixels

    def render_chart(self):
        self.get_view("LVEFEstimator").render()

    @property
    def chart(self):
        return self.get_view("LVEFEstimator").chart()

    @property
    def editor_logic(self):
        return self._container.findChild(widgets.qMRMLSegmentEditorWidget)._logic
