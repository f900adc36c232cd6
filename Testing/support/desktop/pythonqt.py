"""PySide6 under PythonQt's rules, so that what would fail in Slicer fails here.

A Qt property is an attribute and hides the method of its name; an object takes no new attributes; a slot gets as many
of a signal's arguments as it accepts; file dialogs return one string.
"""

import inspect
import os
from types import ModuleType, SimpleNamespace

from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

slot_errors = []
"""The exceptions that slots have raised, which Qt would only print."""


def unwrap(value):
    if isinstance(value, os.PathLike):
        raise TypeError("PythonQt takes no Path for a QString")
    return value._target if isinstance(value, Wrapped) else value


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    if isinstance(value, QtCore.SignalInstance):
        return SimpleNamespace(connect=lambda slot: value.connect(_guard_slot(slot)))
    if isinstance(value, QtCore.QObject | QtWidgets.QTableWidgetItem):
        return Wrapped(value)
    if callable(value) and not isinstance(value, type):
        return lambda *arguments: wrap(value(*map(unwrap, arguments)))
    return value


def _guard_slot(slot):
    parameter_count = slot.__code__.co_argcount - inspect.ismethod(slot)

    def call(*arguments):
        try:
            slot(*arguments[:parameter_count])
        except Exception as error:
            slot_errors.append(error)

    return call


class Wrapped:
    def __init__(self, target):
        vars(self)["_target"] = target

    def _find_property(self, name):
        if isinstance(self._target, QtCore.QObject):
            meta = self._target.metaObject()
            index = meta.indexOfProperty("objectName" if name == "name" else name)
            return meta.property(index) if index >= 0 else None
        return None

    def __getattr__(self, name):
        qt_property = self._find_property(name)
        return wrap(qt_property.read(self._target) if qt_property else getattr(self._target, name))

    def __setattr__(self, name, value):
        qt_property = self._find_property(name)
        if not qt_property or not qt_property.write(self._target, unwrap(value)):
            raise AttributeError(f"{type(self._target).__name__} has no writable property {name}")


class WrappedClass:
    def __init__(self, target):
        self._target = target

    def __call__(self, *arguments):
        return wrap(self._target(*map(unwrap, arguments)))

    def __getattr__(self, name):
        return wrap(getattr(self._target, name))


def make_qt_module(custom_widgets, dialog_answers):
    def pop_answer(parent, caption, *details):
        assert isinstance(unwrap(parent), QtWidgets.QWidget)
        return str(dialog_answers.pop(0))

    def create_loader():
        loader = QtUiTools.QUiLoader()
        for widget_class in custom_widgets:
            loader.registerCustomWidget(widget_class)
        return wrap(loader)

    module = ModuleType("qt")
    modules_by_name = {
        name: qt_module for qt_module in (QtCore, QtGui, QtWidgets) for name in dir(qt_module) if name.startswith("Q")
    }
    vars(module).update({name: WrappedClass(getattr(qt_module, name)) for name, qt_module in modules_by_name.items()})
    module.QUiLoader = create_loader
    module.QFileDialog = SimpleNamespace(getOpenFileName=pop_answer, getExistingDirectory=pop_answer)
    module.QInputDialog, module.Qt = SimpleNamespace(getText=pop_answer), QtCore.Qt
    return module
