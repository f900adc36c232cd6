"""Observe a clip's nodes, and report when the user edits or deletes one, or selects another frame."""

from collections.abc import Callable

import slicer

from ..nodes.cine import OVERLAY_ROLES
from ..nodes.node_utils import Node, ObserverGroup
from ..nodes.overlays import OverlaySequences, find_complete_sequence
from ..views.chart import VolumeChart
from .edit_detection import EditDetector

_SEGMENT_EVENTS = ("SegmentModified", "SegmentAdded", "SegmentRemoved", "SourceRepresentationModified")


class CineObserver:
    def __init__(
        self, chart: VolumeChart, detector: EditDetector, on_edited: Callable[[], None], on_changed: Callable[[], None]
    ) -> None:
        """Move the chart's cursor with the frame, and call `on_changed` when Slicer has replaced a proxy."""
        self._cine, self._chart, self._detector = detector.cine, chart, detector
        self._on_edited, self._on_changed = on_edited, on_changed
        self._proxies: list[Node] = []
        self._item_number, self._frame_count = -1, 0
        self._observers = ObserverGroup()

    def start_observing(self, frame_count: int) -> None:
        """Observe the browser, the images and the proxies. `frame_count` is that of the clip's draft."""
        self.stop_observing()
        self._item_number, self._frame_count = self._cine.browser.GetSelectedItemNumber(), frame_count
        self._observers.add_observer(self._cine.browser, ["ModifiedEvent"], self._on_browser_modified)
        self._observers.add_observer(self._cine.images, ["ModifiedEvent"], self._on_images_modified)
        segmentation, points, _ = self._proxies = self._get_current_proxies()
        if segmentation:
            events = [getattr(slicer.vtkSegmentation, name) for name in _SEGMENT_EVENTS]
            self._observers.add_observer(segmentation, events, self._on_mask_modified)
        if points:
            events = [points.PointModifiedEvent, points.PointRemovedEvent]
            self._observers.add_observer(points, events, self._on_points_modified)

    def stop_observing(self) -> None:
        self._observers.remove_observers()

    def _get_current_proxies(self) -> list[Node]:
        sequences = (find_complete_sequence(self._cine, role) for role in OVERLAY_ROLES)
        return [sequence and self._cine.browser.GetProxyNode(sequence) for sequence in sequences]

    def _on_images_modified(self) -> None:
        if self._frame_count != self._cine.frame_count:
            self._on_edited()

    def _on_mask_modified(self) -> None:
        # Slicer loses an edit that is made during playback.
        self._cine.pause_playback()
        self._on_edited()

    def _on_points_modified(self) -> None:
        # A change of frame moves the points too, before the browser reports that change.
        if self._cine.browser.GetSelectedItemNumber() != self._item_number:
            return
        if self._cine.is_in_scene and not self._detector.are_landmarks_unchanged(self._proxies[1]):
            self._on_edited()

    def _on_browser_modified(self) -> None:
        previous_item_number, self._item_number = self._item_number, self._cine.browser.GetSelectedItemNumber()
        if not self._cine.is_in_scene or self._cine.scene.IsBatchProcessing():
            return
        self._chart.move_cursor()
        # Looking the proxies up would slow every change of frame.
        if previous_item_number != self._item_number and all(proxy and proxy.GetScene() for proxy in self._proxies):
            return
        # Slicer replaces a deleted proxy with a new one.
        if (proxies := self._get_current_proxies()) != self._proxies and all(proxies):
            self.start_observing(self._frame_count)
            if overlays := OverlaySequences.find_in_scene(self._cine):
                overlays.apply_display_style()
            self._on_changed()
