"""CTK's and Slicer's widgets, with only members that their headers declare as properties, slots or invokable."""

import slicer
from PySide6.QtCore import Property, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGroupBox,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)


def create_property(value_type, default, on_changed=None):
    key = object()

    def write(self, value):
        vars(self).setdefault("_stored", {})[key] = value
        if on_changed:
            on_changed(self)

    return Property(value_type, lambda self: vars(self).get("_stored", {}).get(key, default), write)


def add_row(owner, *children):
    layout = QHBoxLayout(owner)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)
    return children


def update_height(box):
    box.setMaximumHeight(22 if box.collapsed else 1000)


class qMRMLWidget(QWidget):
    def setMRMLScene(self, scene):
        self._scene = scene


class ctkCollapsibleButton(QGroupBox):
    text = Property(str, QGroupBox.title, lambda self, text: self.setTitle(text))
    collapsed = create_property(bool, False, update_height)


class ctkCollapsibleGroupBox(QGroupBox):
    collapsed = create_property(bool, False, update_height)


class ctkPathLineEdit(QWidget):
    nameFilters = create_property("QStringList", [])
    showHistoryButton = create_property(bool, True)
    settingKey = create_property(str, "")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._line, _ = add_row(self, QLineEdit(), QPushButton("..."))

    def setCurrentPath(self, path):
        self._line.setText(path)

    def addCurrentPathToHistory(self):
        pass

    currentPath = Property(str, lambda self: self._line.text(), setCurrentPath)


class qMRMLNodeComboBox(QWidget):
    currentNodeIDChanged, nodeActivated = Signal(str), Signal(object)
    nodeTypes, hideChildNodeTypes = create_property("QStringList", []), create_property("QStringList", [])
    noneEnabled, addEnabled, removeEnabled = (
        create_property(bool, False),
        create_property(bool, True),
        create_property(bool, True),
    )
    noneDisplay = create_property(str, "None")

    def __init__(self, parent=None):
        super().__init__(parent)
        (self._box,) = add_row(self, QComboBox())
        self._node = None

    def setMRMLScene(self, scene):
        self._scene = scene
        self._box.addItem(self.noneDisplay)
        scene.AddObserver(scene.NodeRemovedEvent, lambda *_: self.setCurrentNode(self._node))

    def currentNode(self):
        return self._node

    def setCurrentNodeID(self, identifier):
        self.setCurrentNode(self._scene.GetNodeByID(identifier))

    def setCurrentNode(self, node):
        is_listed = node and node.GetScene() and any(map(node.IsA, self.nodeTypes))
        node = node if is_listed and not any(map(node.IsA, self.hideChildNodeTypes)) else None
        if node is not self._node:
            self._node = node
            self._box.setItemText(0, node.GetName() if node else self.noneDisplay)
            self.currentNodeIDChanged.emit(node.GetID() if node else "")


class qMRMLSegmentEditorWidget(qMRMLWidget):
    """Its logic is the real one, which the desktop's widget calls too."""

    unorderedEffectsVisible, autoShowSourceVolumeNode = create_property(bool, True), create_property(bool, True)
    segmentationNodeSelectorVisible, sourceVolumeNodeSelectorVisible = (
        create_property(bool, True),
        create_property(bool, True),
    )
    addRemoveSegmentButtonsVisible, switchToSegmentationsButtonVisible = (
        create_property(bool, True),
        create_property(bool, True),
    )
    specifyGeometryButtonVisible, show3DButtonVisible = create_property(bool, True), create_property(bool, True)
    maskingSectionVisible, undoEnabled = create_property(bool, True), create_property(bool, True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._logic = logic = slicer.vtkSlicerSegmentEditorLogic()
        self._effects = {}
        QWidget(self).setObjectName("SegmentsTableResizableFrame")
        self.setMRMLScene, self.setMRMLSegmentEditorNode = logic.SetMRMLScene, logic.SetSegmentEditorNode
        self.setSegmentationNode, self.setSourceVolumeNode = logic.SetSegmentationNode, logic.SetSourceVolumeNode
        self.setCurrentSegmentID = logic.SetCurrentSegmentID

    def setEffectNameOrder(self, names):
        assert self._logic.GetSegmentEditorNode(), "Invalid segment editor parameter set node"
        self._effects = dict(zip(names, add_row(self, *map(QCheckBox, names)), strict=True))

    def setActiveEffectByName(self, name):
        self._effects[name].setChecked(True)

    def setActiveEffect(self, effect):
        for box in self._effects.values():
            box.setChecked(False)

    def setupViewObservations(self):
        pass

    removeViewObservations = setupViewObservations


DESIGNER_WIDGETS = qMRMLWidget, ctkCollapsibleButton, ctkCollapsibleGroupBox, ctkPathLineEdit, qMRMLNodeComboBox
