"""The stand-in's layout: slice views with Slicer's own displayable managers, and a chart of VTK's, without a screen."""

from types import SimpleNamespace

import slicer
import vtk
from PySide6.QtWidgets import QWidget
from vtk.util import numpy_support

from .base import MOUSE_EVENTS

VIEW_SIZE, CHART_SIZE = (470, 600), (1400, 240)


class _View:
    def __init__(self, window, size):
        self._window, self._interactor = window, vtk.vtkGenericRenderWindowInteractor()
        window.SetOffScreenRendering(True)
        window.SetSize(*size)
        self._interactor.SetRenderWindow(window)

    def renderWindow(self):
        return self._window

    def devicePixelRatio(self):
        return 1

    def send_event(self, action, position, shift):
        self._interactor.SetEventInformation(round(position[0]), round(position[1]), 0, shift)
        self._interactor.InvokeEvent(MOUSE_EVENTS[action])

    def grab_pixels(self):
        self.render()
        image_filter = vtk.vtkWindowToImageFilter()
        image_filter.SetInput(self._window)
        image_filter.ReadFrontBufferOff()
        image_filter.Update()
        columns, rows = self._window.GetSize()
        scalars = numpy_support.vtk_to_numpy(image_filter.GetOutput().GetPointData().GetScalars())
        return scalars.reshape(rows, columns, -1)[::-1].copy()


class SliceView(_View):
    def __init__(self, core, node):
        super().__init__(vtk.vtkRenderWindow(), VIEW_SIZE)
        self._core, self._active_groups = core, []
        self._logic, self._mapper, self._renderer = slicer.vtkMRMLSliceLogic(), vtk.vtkImageMapper(), vtk.vtkRenderer()
        self._logic.SetMRMLApplicationLogic(core.application)
        self._logic.SetMRMLScene(core.scene)
        self._logic.SetSliceNode(node)
        self._logic.ResizeSliceNode(*VIEW_SIZE)
        core.application.GetSliceLogics().AddItem(self._logic)
        self._window.AddRenderer(self._renderer)
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        actor = vtk.vtkActor2D()
        actor.SetMapper(self._mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        self._renderer.AddViewProp(actor)
        # It lasts as long as the view, since the panel holds on to it. The markups' manager cannot be used twice.
        self._segmentations = self._create_manager_group("SegmentationsDisplayableManager2D")

    def displayableManagerByClassName(self, name):
        return self._segmentations.GetDisplayableManagerByClassName(name)

    def render(self):
        """The managers work from now until `detach_managers`, since they slow every change of the scene."""
        if not self._active_groups:
            self._active_groups = [
                self._segmentations,
                self._create_manager_group("MarkupsDisplayableManager", "ModelSliceDisplayableManager"),
            ]
            for group in self._active_groups:
                group.SetMRMLDisplayableNode(self._logic.GetSliceNode())
            # While it was detached, the segmentations' manager missed the changes to the field of view.
            self._logic.GetSliceNode().Modified()
        self._mapper.SetInputConnection(self._logic.GetImageDataConnection())
        self._window.Render()

    def detach_managers(self):
        while self._active_groups:
            self._active_groups.pop().SetMRMLDisplayableNode(None)

    def _create_manager_group(self, *names):
        group = slicer.vtkMRMLDisplayableManagerGroup()
        group.SetRenderer(self._renderer)
        for name in names:
            (manager := getattr(slicer, f"vtkMRML{name}")()).SetMRMLApplicationLogic(self._core.application)
            group.AddDisplayableManager(manager)
        return group


class PlotView(_View):
    def __init__(self, node):
        self._node, self._view, self._chart = node, vtk.vtkContextView(), vtk.vtkChartXY()
        super().__init__(self._view.GetRenderWindow(), CHART_SIZE)
        self._view.GetScene().AddItem(self._chart)

    def chart(self):
        return self._chart

    def render(self):
        """Each series is passed to VTK as qMRMLPlotView passes it. As there, no range follows the data by itself."""
        node = self._node.GetPlotChartNode()
        self._chart.ClearPlots()
        for series in map(node.GetNthPlotSeriesNode, range(node.GetNumberOfPlotSeriesNodes())):
            plot = self._chart.AddPlot(vtk.vtkChart.LINE)
            plot.SetInputData(series.GetTableNode().GetTable(), series.GetXColumnName(), series.GetYColumnName())
            plot.SetColorF(*series.GetColor())
            plot.SetWidth(series.GetLineWidth())
            plot.GetPen().SetLineType(series.GetLineStyle())
            plot.SetMarkerStyle(series.GetMarkerStyle())
            plot.SetMarkerSize(series.GetMarkerSize())
        for side, axis_name in ((vtk.vtkAxis.BOTTOM, "X"), (vtk.vtkAxis.LEFT, "Y")):
            (axis := self._chart.GetAxis(side)).SetBehavior(axis.FIXED)
            if not getattr(node, f"Get{axis_name}AxisRangeAuto")():
                axis.SetUnscaledRange(*getattr(node, f"Get{axis_name}AxisRange")())
        self._window.Render()

    def detach_managers(self):
        pass


class LayoutManager:
    """Makes a view for each view node of the layout, as soon as the layout names it."""

    def __init__(self, core):
        self._core, self.views = core, {}
        core.layout.GetLayoutNode().AddObserver("ModifiedEvent", lambda *_: self._make_views(), -1.0)
        self._make_views()

    def sliceWidget(self, tag):
        controller = SimpleNamespace(sliceOffsetSlider=QWidget)
        widget = SimpleNamespace(sliceView=lambda: self.views[tag], sliceController=lambda: controller)
        return widget if tag in self.views else None

    @property
    def plotViewCount(self):
        return len(self._plots)

    def plotWidget(self, index):
        view = self._plots[index]
        return SimpleNamespace(plotView=lambda: view, mrmlPlotViewNode=lambda: view._node)

    @property
    def _plots(self):
        return [view for view in self.views.values() if isinstance(view, PlotView)]

    def _make_views(self):
        for node in self._core.layout.GetViewNodes():
            if (tag := node.GetSingletonTag()) not in self.views and tag not in ("Green", "Yellow"):
                if node.IsA("vtkMRMLSliceNode"):
                    self.views[tag] = SliceView(self._core, node)
                elif node.IsA("vtkMRMLPlotViewNode"):
                    self.views[tag] = PlotView(node)
