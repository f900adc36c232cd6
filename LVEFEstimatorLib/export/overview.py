"""The overview figure. Each view has a row: its outlines at end-diastole and end-systole, and its volume curve."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.choices import ViewRole
from ..core.provenance import APICAL_VIEWS
from ..core.structures import LV_CAVITY
from ..measurement.analysis import Analysis
from ..measurement.result import Measurement
from ..study.exam import Exam
from ..utils.arrays import GreyArray
from .file_names import SOFTWARE_NAME
from .redaction.ventricle_region import IMAGE_OMITTED_NOTICE, VentricleCrop
from .result_text import format_headline
from .volume_curve import Phase, VolumePlotData

_LANDMARK_COLOUR = "gold"
_WIDTH_INCHES, _ROW_HEIGHT_INCHES, _TITLE_HEIGHT_INCHES = 12, 4, 0.5
_PHASE_MARKERS: dict[Phase, tuple[str, str]] = {"ED": ("^", "firebrick"), "ES": ("v", "royalblue")}


def write_overview(exam: Exam[Analysis], crops: Mapping[ViewRole, VentricleCrop | None], paths: Iterable[Path]) -> None:
    """Draw the views in `crops`, and save the figure to each of `paths` in the format of its suffix."""
    height = _ROW_HEIGHT_INCHES * len(crops) + _TITLE_HEIGHT_INCHES * (len(crops) > 1)
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    if len(crops) > 1:
        figure.suptitle(_format_title(exam.measurement, biplane=True), fontsize="x-large", fontweight="bold")
    for row, role in zip(figure.subfigures(len(crops), squeeze=False)[:, 0], crops, strict=True):
        analysis = exam.views[role]
        view = APICAL_VIEWS.get(exam.get_view_name(role))
        label = f"{view.capitalize()} view{' alone' * exam.is_biplane}: " if view else ""
        row.suptitle(label + _format_title(analysis.measurement))
        *image_axes, curve_axes = row.subplots(1, 3, width_ratios=(1, 1, 1.25))
        _draw_phase_frames(image_axes, analysis, crops[role])
        _draw_curve(curve_axes, VolumePlotData.from_measurement(analysis.measurement))
    # Text stays editable in a drawing program. Journals reject Matplotlib's default Type 3 fonts.
    with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):
        for path in paths:
            figure.savefig(path, dpi=100 if path.suffix == ".png" else 200, metadata={"Creator": SOFTWARE_NAME})


def _format_title(measurement: Measurement, biplane: bool = False) -> str:
    volumes = {"EDV": measurement.edv_ml, "ESV": measurement.esv_ml}
    phrases = (f"{name} {volume:.0f} ml" for name, volume in volumes.items() if volume is not None)
    return "; ".join([format_headline(measurement, biplane), *phrases, f"status: {measurement.status}"])


def _draw_phase_frames(image_axes: Sequence[Axes], analysis: Analysis, crop: VentricleCrop | None) -> None:
    measurement = analysis.measurement
    titles = ("End-diastole, frame", "End-systole, frame") if measurement.used_beats else ("Frame", "Frame")
    images = crop.images if crop else (None, None)
    for axes, title, frame, image in zip(image_axes, titles, measurement.shown_frames, images, strict=True):
        axes.set(xticks=(), yticks=(), facecolor="black")
        axes.set_title(f"{title} {frame}", fontsize="medium")
        if crop:
            _draw_frame(axes, analysis, crop, image, frame)
        if image is None:
            axes.text(
                0.5, 0.02, IMAGE_OMITTED_NOTICE, color="white", ha="center", va="bottom", transform=axes.transAxes
            )


def _draw_frame(axes: Axes, analysis: Analysis, crop: VentricleCrop, image: GreyArray | None, frame: int) -> None:
    rows, columns = crop.box
    left, right, bottom, top = (edge - 0.5 for edge in (columns.start, columns.stop, rows.stop, rows.start))
    if image is not None:
        axes.imshow(image, cmap="gray", vmin=0, extent=(left, right, bottom, top), interpolation="bilinear")
    if geometry := analysis.measurement.frames[frame]:
        axes.contour(analysis.cavity[frame], [0.5], colors=[LV_CAVITY.colour_rgb], linewidths=1.5)
        apex, annulus = geometry.landmarks.apex, geometry.landmarks.annulus
        axes.plot(*np.transpose([apex, geometry.base]), color=_LANDMARK_COLOUR, linewidth=1)
        axes.plot(*np.transpose([apex, *annulus]), "o", color=_LANDMARK_COLOUR, markersize=4)
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect=(right - left) / (bottom - top) / crop.aspect_ratio)


def _draw_curve(axes: Axes, curve: VolumePlotData) -> None:
    axes.plot(curve.x_values, curve.volumes, ".-", color="seagreen")
    if curve.ecg:
        ecg_frames, heights = curve.scale_ecg(*axes.get_ylim())
        axes.plot(curve.to_x_values(ecg_frames), heights, color="cadetblue", linewidth=1, label="ECG")
    for phase, (marker, colour) in _PHASE_MARKERS.items():
        for is_counted, label, fill in ((True, phase, colour), (False, f"{phase}, not counted", "white")):
            if frames := curve.list_marked_frames(phase, is_counted):
                points = curve.x_values[frames], curve.volumes[frames]
                axes.plot(*points, marker, color=colour, markerfacecolor=fill, markersize=9, label=label)
    axes.set(xlabel=curve.x_label, ylabel=curve.y_label)
    if curve.times_s is None:
        axes.locator_params("x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        spacing = {"handletextpad": 0.2, "handlelength": 1.2, "columnspacing": 0.8, "borderaxespad": 0}
        axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, fontsize="small", **spacing)
