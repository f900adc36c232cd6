"""Small helpers for MRML nodes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import slicer

type Node = Any
type Scene = Any
_INTERCEPT_PRIORITY, _HIGHEST_PRIORITY = 2.0, 100.0


def list_nodes_by_class(scene: Scene, class_name: str) -> list[Node]:
    nodes = scene.GetNodesByClass(class_name)
    # The caller owns the collection.
    nodes.UnRegister(None)
    return list(nodes)


def remove_nodes(nodes: Iterable[Node | None]) -> None:
    """Remove the nodes from the scene, with their display and storage nodes."""
    owners = list(filter(None, nodes))
    dependents = (
        node.GetNthNodeReference(role, index)
        for node in owners
        for role in ("display", "storage")
        for index in range(node.GetNumberOfNodeReferences(role))
    )
    for node in [*owners, *filter(None, dependents)]:
        if scene := node.GetScene():
            scene.RemoveNode(node)


def add_transient_node(scene: Scene, node: Node) -> Node:
    """Add the node to the scene, hidden from Slicer's lists and left out of saved scenes."""
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    return scene.AddNode(node)


def add_transient_pair(scene: Scene, node_type: str) -> tuple[Node, Node]:
    """Return a new transient node of `node_type`, such as "Model", and its display node."""
    class_names = f"vtkMRML{node_type}Node", f"vtkMRML{node_type}DisplayNode"
    node, display = (add_transient_node(scene, getattr(slicer, name)()) for name in class_names)
    node.SetAndObserveDisplayNodeID(display.GetID())
    return node, display


@contextmanager
def batch_rendering() -> Iterator[None]:
    """Pause rendering. Otherwise a view is rendered every 1/60 s while the scene is being changed."""
    application = slicer.app.applicationLogic()
    application.PauseRender()
    try:
        yield
    finally:
        application.ResumeRender()


class ObserverGroup:
    """VTK observers that can be removed together."""

    def __init__(self) -> None:
        self._tags: list[tuple[Any, int]] = []

    def add_observer(
        self, subject: Any, events: Iterable[int | str], callback: Callable[[], object], runs_first: bool = False
    ) -> None:
        """With `runs_first`, `callback` precedes Slicer's observers, which then see what it has changed."""
        priority = _HIGHEST_PRIORITY if runs_first else 0.0
        self._tags += [(subject, subject.AddObserver(event, lambda *_: callback(), priority)) for event in events]

    def intercept_event(self, interactor: Any, event: str, callback: Callable[[], bool]) -> None:
        """Receive the event before Slicer's tools and the Segment Editor. If `callback` returns True, they never do."""

        def on_event(*_: object) -> None:
            interactor.GetCommand(tag).SetAbortFlag(callback())

        tag = interactor.AddObserver(event, on_event, _INTERCEPT_PRIORITY)
        self._tags.append((interactor, tag))

    def remove_observers(self) -> None:
        for subject, tag in self._tags:
            subject.RemoveObserver(tag)
        self._tags = []
