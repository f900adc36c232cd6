"""The tables and plots that `lvef evaluate --out` writes into a new or empty directory."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..utils.atomic_write import create_directory_atomically
from ..utils.csv_writer import format_csv_cell, write_csv
from .cases import COMPARED_QUANTITIES
from .metrics import FAILURE_CLASSES
from .plots import write_reader_plots, write_scorecard_plots
from .reader_scores import QUANTITY_LABELS, ReaderScores
from .scores import Scorecard

_SCORE_COLUMNS = "measure", "value", "low", "high", "cases"


def write_evaluation(path: Path, cards: Mapping[str, Scorecard], sizes: Mapping[str, int], notes: list[str]) -> None:
    """`cards` is keyed by the name of the set that was scored, and `sizes` describes the model's networks."""
    scores: list[Sequence[object]] = [("model", *size, "", "", "") for size in sizes.items()]
    cases, classes = [], []
    with create_directory_atomically(path) as directory:
        for name, card in cards.items():
            scores += [(name, f"Cases, {status}", n, "", "", "") for status, n in sorted(card.status_counts.items())]
            scores += [(name, measure, *score) for measure, score in card.compute_scores().items()]
            for row in card.comparisons:
                values = (side.get(key) for key in COMPARED_QUANTITIES for side in (row.predicted, row.reference))
                cases.append((name, row.name, row.view, row.status, *values))
            for view, efs in card.group_ef_by_view().items():
                counts = efs.compute_confusion_matrix().astype(int).tolist()
                classes += [(name, view, label, *row) for label, row in zip(FAILURE_CLASSES, counts, strict=True)]
            if card.group_ef_by_view():
                write_scorecard_plots(card, directory / f"{re.sub(r'[^a-z]+', '-', name)}.png")
        value_columns = (prefix + quantity for quantity in COMPARED_QUANTITIES for prefix in ("", "reference_"))
        class_columns = (f"found {label}" for label in FAILURE_CLASSES)
        _write_table(directory / "scores.csv", ("set", *_SCORE_COLUMNS), scores)
        _write_table(directory / "cases.csv", ("set", "name", "view", "status", *value_columns), cases)
        _write_table(directory / "confusion.csv", ("set", "view", "reference", *class_columns), classes)
        _write_table(directory / "left-out.csv", ["note"], zip(notes))


def write_reader_comparison(path: Path, scores: ReaderScores, notes: list[str]) -> None:
    score_rows = ((*scores.reader_names, measure, *score) for measure, score in scores.compute_scores().items())
    value_columns = (f"{side}_{quantity}" for quantity in QUANTITY_LABELS for side in ("first", "second"))
    cases = []
    for pair in scores.pairs:
        values = (value for quantity in QUANTITY_LABELS for value in pair.get_values(quantity))
        cases.append((pair.name, pair.get_values("method")[0], *values, *pair.ed_es_dice, pair.has_identical_masks))
    case_columns = "name", "method", *value_columns, "dice_ed", "dice_es", "same_masks"
    with create_directory_atomically(path) as directory:
        _write_table(directory / "scores.csv", ("first", "second", *_SCORE_COLUMNS), score_rows)
        _write_table(directory / "cases.csv", case_columns, cases)
        _write_table(directory / "left-out.csv", ["note"], zip(notes))
        write_reader_plots(scores, directory / "readers.png")


def _write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    write_csv(path, columns, (map(format_csv_cell, row) for row in rows))
