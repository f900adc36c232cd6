"""Run the evaluations of `lvef evaluate`, and print their scores."""

import math
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path

from tqdm import tqdm

from ..core.choices import RULE_SETS
from ..datasets.detection import open_data_set
from ..datasets.traced_clips import DataSet
from ..evaluation import scores
from ..evaluation.cases import evaluate_clips, evaluate_estimator
from ..evaluation.metrics import FAILURE_CLASSES, MetricScore
from ..evaluation.output_files import write_evaluation, write_reader_comparison
from ..evaluation.perturbations import PERTURBATIONS
from ..evaluation.plots import write_reader_plots, write_scorecard_plots
from ..evaluation.reader_pairs import find_revision_pairs, select_revisions
from ..evaluation.reader_scores import ReaderScores
from ..evaluation.reference import compare_tables
from ..evaluation.scores import Scorecard
from ..inference.estimator import Estimator
from ..inference.model import Model
from ..inference.model_card import read_model_card
from ..pipeline.publication import publish_results
from ..storage.layout import SUMMARY_FILENAME
from ..storage.repository import ResultsRepository
from ..utils.errors import InputError
from .terminal import ensure_vgg16, print_lines, print_table

_MAX_PRINTED_NOTE_COUNT = 20


def run_evaluation(options: Namespace) -> None:
    cards, sizes = {}, {}
    if options.results:
        results = _resolve_results_table(options.results)
        rows, notes = compare_tables(results, options.reference, options.id_column, options.ef_column)
        title, cards["results"] = "Against the reference", scores.score_comparisons(rows)
    else:
        data, name = open_data_set(options.data), "visual" if options.visual_estimate else options.model
        card = read_model_card(name)
        title = f"Model {card.name} on {options.split}"
        sizes = card.list_network_sizes()
        score_data = _score_estimator if card.is_estimator else _score_model
        cards, notes = dict(score_data(data, name, options)), list(data.notes)
        print_table([(measure, f"{size:,}") for measure, size in sizes.items()])
    for set_name, scorecard in cards.items():
        _print_scorecard(f"{title}, {set_name}", scorecard)
    print_lines(*notes)
    first_card = next(iter(cards.values()))
    if not first_card.status_counts:
        raise InputError("There is nothing to score.")
    if options.plots:
        write_scorecard_plots(first_card, options.plots)
    if options.out:
        write_evaluation(options.out, cards, sizes, notes)
        print_lines(f"The tables and plots are in {options.out}")


def compare_readers(options: Namespace) -> None:
    repositories = [ResultsRepository(path) for path in (options.data, options.against) if path]
    first, second = select_revisions(repositories, options.readers)
    pairs, notes = find_revision_pairs(first, second)
    errors = (error for repository in repositories for error in repository.errors)
    print_lines(*errors, *notes[:_MAX_PRINTED_NOTE_COUNT])
    if remaining_count := len(notes[_MAX_PRINTED_NOTE_COUNT:]):
        print_lines(f"There are {remaining_count} more such notes. --out writes them all into left-out.csv.")
    if not pairs:
        raise InputError(f"No clip has an EF from both {first.name} and {second.name}.")
    reader_scores = ReaderScores((first.name, second.name), pairs)
    print_lines(f"{first.name} against {second.name}")
    _print_scores(reader_scores.compute_scores())
    print_lines(*reader_scores.list_remarks())
    if options.plots:
        write_reader_plots(reader_scores, options.plots)
    if options.out:
        write_reader_comparison(options.out, reader_scores, notes)
        print_lines(f"The tables and plots are in {options.out}")


def _resolve_results_table(results: Path) -> Path:
    """Return the table's path, after measuring any masks that have changed since it was written."""
    repository = ResultsRepository(results if results.is_dir() else results.parent)
    table = repository.path / SUMMARY_FILENAME if results.is_dir() else results
    if table.name == SUMMARY_FILENAME and (
        repository.reconcile_results() or (not table.exists() and repository.list_results())
    ):
        publish_results(repository, include_report=repository.has_report)
    return table


def _score_model(data: DataSet, name: str, options: Namespace) -> Iterator[tuple[str, Scorecard]]:
    model, rules = Model(name), options.rules or RULE_SETS[0]
    cases = evaluate_clips(model, data.iterate_clips(options.split), rules)
    yield "traced frames", scores.score_clips(cases)
    if sequences := data.read_sequences(options.split):
        yield "half sequences", scores.score_sequences(evaluate_clips(model, sequences, rules))
    if options.changes:
        perturbed = {}
        for label, perturb_clip in tqdm(PERTURBATIONS.items(), unit="change", leave=False, disable=None):
            perturbed[label] = evaluate_clips(model, map(perturb_clip, data.iterate_clips(options.split)), rules)
        yield "changed pictures", scores.score_perturbations(cases, perturbed)


def _score_estimator(data: DataSet, name: str, options: Namespace) -> Iterator[tuple[str, Scorecard]]:
    ensure_vgg16(options.allow_download)
    estimator = Estimator(name)
    mean_ef = estimator.card.training_ef_percent or 0
    yield "clips", scores.score_estimates(evaluate_estimator(estimator, data.iterate_clips(options.split)), mean_ef)
    if sequences := data.read_sequences(options.split):
        rows = [row.without_view() for row in evaluate_estimator(estimator, sequences)]
        yield "half sequences", scores.score_estimates(rows, mean_ef)


def _print_scorecard(title: str, card: Scorecard) -> None:
    print_lines(f"{title}: " + ", ".join(f"{count} {status}" for status, count in sorted(card.status_counts.items())))
    _print_scores(card.compute_scores())
    for view, efs in card.group_ef_by_view().items():
        counts = efs.compute_confusion_matrix().astype(int)
        rows = [(name, *map(str, row)) for name, row in zip(FAILURE_CLASSES, counts, strict=True)]
        print_table([(f"{view} reference \\ found".strip(), *FAILURE_CLASSES), *rows])


def _print_scores(scores_by_name: Mapping[str, MetricScore]) -> None:
    rows = [("Measure", "Value", "95% interval", "Cases")]
    for name, score in scores_by_name.items():
        is_ratio = any(word in name.lower() for word in ("class", "correlation", "icc"))
        digits = 4 if name.startswith("Dice") else 3 if is_ratio else 2
        value, low, high = ("-" if math.isnan(number) else f"{number:.{digits}f}" for number in score[:3])
        rows.append((name, value, "-" if low == high == "-" else f"{low} to {high}", str(score.cases)))
    print_table(rows)
