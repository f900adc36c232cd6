"""Attach a mouse handler to each of our views once the layout has created it."""

import slicer

from LVEFScene.views.layouts import PLAYBACK_VIEW_TAG, PLOT_VIEW_TAG

from ..context import PanelContext
from ..widgets.segment_editor import MaskEditor
from .chart_gestures import ChartMouseHandler
from .edit_scheduler import EditScheduler
from .gestures import MouseHandler
from .image_gestures import ImageMouseHandler

_DISPLAYABLE_MANAGER_CLASS = "vtkMRMLSegmentationsDisplayableManager2D"


class MouseHandlerRegistry:
    def __init__(self, context: PanelContext, editor: MaskEditor, scheduler: EditScheduler) -> None:
        self._context, self._editor, self._scheduler = context, editor, scheduler
        self._handlers: dict[str, MouseHandler] = {}

    def refresh(self) -> None:
        manager, context = slicer.app.layoutManager(), self._context
        view_manager = context.workspace.view_manager
        if not (manager and view_manager.layout.is_active):
            return
        for tag in {*view_manager.views_by_tag, PLAYBACK_VIEW_TAG} - self._handlers.keys():
            if widget := manager.sliceWidget(tag):
                view = widget.sliceView()
                self._handlers[tag] = ImageMouseHandler(context, view, tag, self._editor, self._scheduler)
                if tag == PLAYBACK_VIEW_TAG:
                    view_manager.displayable_manager = view.displayableManagerByClassName(_DISPLAYABLE_MANAGER_CLASS)
                else:
                    # A still has only one slice, and four views with sliders would not fit on a small screen.
                    widget.sliceController().sliceOffsetSlider().hide()
        for widget in map(manager.plotWidget, range(manager.plotViewCount)):
            if PLOT_VIEW_TAG not in self._handlers and widget.mrmlPlotViewNode().GetSingletonTag() == PLOT_VIEW_TAG:
                self._handlers[PLOT_VIEW_TAG] = ChartMouseHandler(context, widget.plotView())

    def close(self) -> None:
        while self._handlers:
            self._handlers.popitem()[1].close()
