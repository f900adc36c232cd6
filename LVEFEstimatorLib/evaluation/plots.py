"""Plots of the agreement between a model and its reference, and between two readers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..utils.arrays import FloatArray
from ..utils.atomic_write import write_atomically
from .metrics import FAILURE_CLASSES
from .reader_scores import QUANTITY_LABELS, ReaderScores
from .scores import Scorecard

_MARKERS = {"ok": ("o", "seagreen"), "review": ("^", "darkorange")}


def write_scorecard_plots(card: Scorecard, path: Path) -> None:
    """Draw a column for each view: the Bland-Altman plot, the scatter plot and the confusion matrix."""
    views = card.group_ef_by_view()
    figure = Figure(figsize=(4.2 * max(1, len(views)), 10.5), layout="constrained")
    columns = figure.subplots(3, max(1, len(views)), squeeze=False).T
    for (differences, scatter, classes), (view, efs) in zip(columns, views.items(), strict=False):
        with np.errstate(invalid="ignore", divide="ignore"):
            rmse, correlation, _, low, high, *_ = efs.compute_statistics(np.ones((1, len(efs.rows))))[:, 0]
        bias, ratings = np.mean(efs.predicted - efs.reference), np.column_stack([efs.predicted, efs.reference])
        for status in _MARKERS:
            if (selection := np.array([row.status == "review" for row in efs.rows]) == (status == "review")).any():
                _draw_points(differences, scatter, ratings[selection], status, 5 if len(ratings) < 300 else 2)
        _draw_guides(differences, scatter, (bias, low, high), 100)
        differences.set(xlabel="Mean of both, EF %", ylabel="Found minus reference, points")
        differences.set_title(f"{view or 'All'}: bias {bias:.1f}, limits {low:.1f} to {high:.1f}")
        scatter.set(xlabel="Reference EF %", ylabel="Found EF %")
        scatter.set_title(f"r {correlation:.2f}, RMSE {rmse:.1f}, {len(ratings)} cases")
        scatter.legend(frameon=False)
        _draw_confusion_matrix(classes, efs.compute_confusion_matrix())
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=80, format="png")


def write_reader_plots(scores: ReaderScores, path: Path) -> None:
    """Draw a column for each quantity: the Bland-Altman plot above the scatter plot."""
    figure = Figure(figsize=(4.4 * len(scores.ratings), 8), layout="constrained")
    columns = figure.subplots(2, len(scores.ratings), squeeze=False).T
    # Matplotlib parses text between dollar signs as a formula.
    first, second = (name[-30:].replace("$", r"\$") for name in scores.reader_names)
    for (differences, scatter), (quantity, ratings) in zip(columns, scores.ratings.items(), strict=True):
        name, unit, difference_unit = QUANTITY_LABELS[quantity]
        icc, _, bias, low, high = (score.mean for score in scores.reliability[quantity])
        _draw_points(differences, scatter, ratings, "ok", 4)
        _draw_guides(differences, scatter, (bias, low, high), 100 if unit == "%" else 1.1 * ratings.max())
        differences.set(xlabel=f"Mean of both, {name} {unit}", ylabel=f"{first} minus {second}, {difference_unit}")
        differences.set_title(f"{name}: bias {bias:.1f}" + f", limits {low:.1f} to {high:.1f}" * (len(ratings) > 1))
        scatter.set(xlabel=f"{second}, {name} {unit}", ylabel=f"{first}, {name} {unit}")
        scatter.set_title(f"n = {len(ratings)}" + ("" if np.isnan(icc) else f", ICC {icc:.2f}"))
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=150, format="png")


def _draw_points(differences: Axes, scatter: Axes, ratings: FloatArray, status: str, size: int) -> None:
    (first, second), (marker, colour) = ratings.T, _MARKERS[status]
    differences.plot((first + second) / 2, first - second, marker, color=colour, markersize=size)
    scatter.plot(second, first, marker, color=colour, markersize=size, label=status)


def _draw_guides(differences: Axes, scatter: Axes, bias_and_limits: Sequence[float], axis_limit: float) -> None:
    for level, style in zip(bias_and_limits, ("-", "--", "--"), strict=True):
        differences.axhline(level, color="grey", linestyle=style, linewidth=1)
    scatter.axline((0, 0), slope=1, color="grey", linewidth=1)
    scatter.set(xlim=(0, axis_limit), ylim=(0, axis_limit))


def _draw_confusion_matrix(axes: Axes, counts: FloatArray) -> None:
    axes.imshow(counts, cmap="Greens", vmin=0, vmax=1.6 * float(counts.max()), aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, f"{count:.0f}", ha="center", va="center")
    names = [name.replace(" ", "\n") for name in FAILURE_CLASSES]
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Found class", ylabel="Reference class")
