"""The scorecard of a set of evaluation cases."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..core.finding_catalogue import Status
from ..measurement.biplane import summarize_view
from ..measurement.result import Measurement
from ..utils.arrays import FloatArray
from . import metrics
from .cases import COMPARED_QUANTITIES, EvaluationCase, ReferenceComparison, build_biplane_cases

_TARGET_COVERAGE = 0.9
_LOW_EF_PERCENT, _HIGH_EF_PERCENT = 35, 65
_QUANTITY_LABEL_TEMPLATES = "EF {}, points", "EDV {}, ml", "ESV {}, ml", "strain {}, points"
_AGREEMENT_METRIC_NAMES = (
    *("EF RMSE, points", "EF correlation", "EF slope on the reference"),
    *("EF lower limit of agreement, points", "EF upper limit of agreement, points"),
    *("class F1, precision and recall, micro", "class F1, macro", "class precision, macro", "class recall, macro"),
)


class EfComparisons:
    """The comparisons of one view that have both EFs."""

    def __init__(self, rows: list[ReferenceComparison]) -> None:
        self.rows = rows
        self.predicted = np.array([row.predicted["ef_percent"] for row in rows], float)
        self.reference = np.array([row.reference["ef_percent"] for row in rows], float)

    def compute_confusion_matrix(self) -> FloatArray:
        return metrics.compute_confusion_matrices(self.predicted, self.reference, np.ones((1, len(self.rows))))[0]

    def compute_statistics(self, weights: FloatArray) -> FloatArray:
        """Return the statistics in the order of `_AGREEMENT_METRIC_NAMES`."""
        agreement = metrics.compute_agreement_statistics(self.predicted, self.reference, weights)
        matrices = metrics.compute_confusion_matrices(self.predicted, self.reference, weights)
        return np.concatenate([agreement, metrics.compute_classification_metrics(matrices)])


class Scorecard:
    def __init__(self, statuses: Iterable[Status]) -> None:
        self.status_counts = Counter(statuses)
        self.comparisons: list[ReferenceComparison] = []
        self._values_and_patients: dict[str, list[tuple[float, str]]] = defaultdict(list)

    def add_value(self, patient: str, name: str, value: float, view: str = "") -> None:
        """Add one case's value to the mean that is scored as `name`. NaN is ignored."""
        if not math.isnan(value):
            self._values_and_patients[_format_metric_name(view, name)].append((value, patient))

    def add_comparison(self, row: ReferenceComparison) -> None:
        self.comparisons.append(row)
        for quantity, template in zip(COMPARED_QUANTITIES, _QUANTITY_LABEL_TEMPLATES, strict=True):
            self.add_value(row.patient, template.format("MAE"), abs(row.compute_error(quantity)), row.view)
            self.add_value(row.patient, template.format("bias"), row.compute_error(quantity), row.view)
        reference = row.reference.get("ef_percent")
        if reference is not None and not _LOW_EF_PERCENT <= reference <= _HIGH_EF_PERCENT:
            ef_range = f"under {_LOW_EF_PERCENT}" if reference < _LOW_EF_PERCENT else f"over {_HIGH_EF_PERCENT}"
            self.add_value(row.patient, f"EF bias {ef_range}%, points", row.compute_error(), row.view)

    def add_coverage(self, case: EvaluationCase, view: str = "") -> None:
        if margin := case.predicted.ef_margin:
            self.add_value(case.patient, "EF interval's half width, points", margin, view)
            self.add_value(case.patient, "EF interval's coverage, %", 100.0 * (abs(case.ef_error) <= margin), view)

    def group_ef_by_view(self) -> dict[str, EfComparisons]:
        rows = [row for row in self.comparisons if not math.isnan(row.compute_error())]
        views = dict.fromkeys(row.view for row in rows)
        return {view: EfComparisons([row for row in rows if row.view == view]) for view in views}

    def compute_scores(self) -> dict[str, metrics.MetricScore]:
        """A statistic that is undefined for so few cases is omitted."""
        scores = {}
        for name, rows in self._values_and_patients.items():
            scores[name] = metrics.compute_mean_score(*zip(*rows, strict=True))
        for view, efs in self.group_ef_by_view().items():
            agreement = metrics.compute_bootstrap_scores(efs.compute_statistics, [row.patient for row in efs.rows])
            for name, score in zip(_AGREEMENT_METRIC_NAMES, agreement, strict=True):
                if all(map(math.isfinite, score)):
                    scores[_format_metric_name(view, name)] = score
        return scores


def score_clips(cases: Sequence[EvaluationCase]) -> Scorecard:
    """A withheld case counts in Dice like any other, and has no EF error; `status_counts` has their number."""
    card, pairs = Scorecard(case.predicted.status for case in cases), build_biplane_cases(cases)
    for case in cases:
        unit = "mm" if case.reference.acquisition.pixel_size_mm else "pixels"
        phases = list(zip(("ED", "ES"), case.ed_es_indices, strict=True))
        for phase, index in phases:
            card.add_value(case.patient, f"Dice {phase}", case.dice_scores[index])
        card.add_value(case.patient, "Dice, all frames", case.mean_dice)
        for phase, index in phases:
            card.add_value(case.patient, f"Hausdorff {phase}, {unit}", case.hausdorff_distances[index])
    for case in (*sorted(cases, key=lambda case: case.view, reverse=True), *pairs):
        card.add_comparison(case.comparison)
    for case in (*cases, *pairs):
        card.add_coverage(case, case.view)
    for pair in (pair for pair in pairs if not math.isnan(pair.ef_error)):
        views = {case.view: case for case in cases if case.patient == pair.patient and case.view}.values()
        predicted = compute_challenge_ef_percent(view.predicted for view in views)
        reference = compute_challenge_ef_percent(view.reference for view in views)
        card.add_value(pair.patient, "Biplane EF MAE by the challenge's convention, points", abs(predicted - reference))
    for case in sorted(cases, key=lambda case: case.predicted.status):
        card.add_value(case.patient, f"EF MAE where {case.predicted.status}, points", abs(case.ef_error))
        card.add_value(case.patient, f"Dice where {case.predicted.status}", case.mean_dice)
    return card


def score_sequences(cases: Sequence[EvaluationCase]) -> Scorecard:
    """Score clips that are traced on every frame. They are few, so the views are pooled."""
    card = Scorecard(case.predicted.status for case in cases)
    for case in cases:
        card.add_value(case.patient, "Dice, all frames", case.mean_dice)
        card.add_comparison(case.comparison.without_view())
        card.add_coverage(case)
        card.add_value(case.patient, "Jitter, % of EDV", compute_jitter_percent(case.predicted.volumes))
        card.add_value(case.patient, "The expert's jitter, % of EDV", compute_jitter_percent(case.reference.volumes))
    return card


def score_comparisons(rows: Sequence[ReferenceComparison]) -> Scorecard:
    card = Scorecard(row.status for row in rows)
    for row in rows:
        card.add_comparison(row)
    return card


def score_estimates(rows: Sequence[ReferenceComparison], mean_ef_percent: float) -> Scorecard:
    """Also score a baseline that always predicts the training data's `mean_ef_percent`, on the same clips."""
    card = score_comparisons(rows)
    for row in rows:
        if not math.isnan(error := abs(row.compute_error())):
            baseline_error = abs(mean_ef_percent - (row.reference["ef_percent"] or 0))
            card.add_value(row.patient, "EF MAE of always the mean, points", baseline_error, row.view)
            card.add_value(row.patient, "EF MAE gained over always the mean, points", baseline_error - error, row.view)
    return card


def score_perturbations(cases: Sequence[EvaluationCase], perturbed: Mapping[str, list[EvaluationCase]]) -> Scorecard:
    """Score how much each perturbation changes the errors of `cases`, since a warp changes the reference EF too."""
    card = Scorecard(case.predicted.status for variants in perturbed.values() for case in variants)
    for name, variants in perturbed.items():
        for case, variant in zip(cases, variants, strict=True):
            before, after = (replace(version, listed_values={}).ef_error for version in (case, variant))
            card.add_value(case.patient, f"Dice lost: {name}", case.mean_dice - variant.mean_dice)
            card.add_value(case.patient, f"EF moved, points: {name}", abs(after - before))
            card.add_value(case.patient, f"EF error added, points: {name}", abs(after) - abs(before))
            card.add_value(case.patient, f"Withheld, %: {name}", 100.0 * (variant.predicted.status == "withheld"))
    return card


def compute_margin_factor(cases: Sequence[EvaluationCase]) -> float:
    """Return the factor on the cases' EF margins with which they cover the reference for nine new cases in ten."""
    ratios = [abs(case.ef_error) / case.predicted.ef_margin for case in cases if case.predicted.ef_margin]
    ratios = [ratio for ratio in ratios if not math.isnan(ratio)]
    # Without a measured case, an interval can rule out nothing.
    return round(float(np.quantile(ratios, min(1, _TARGET_COVERAGE * (1 + 1 / len(ratios))))), 2) if ratios else 1000.0


def compute_challenge_ef_percent(views: Iterable[Measurement]) -> float:
    """CAMUS's script gives both phases one disc height, which ignores long-axis shortening and lowers the EF."""
    ed_volume, es_volume = np.prod([summarize_view(view).disc_diameters for view in views], axis=0).sum(axis=1)
    return float(100 * (1 - es_volume / ed_volume))


def compute_jitter_percent(volumes: FloatArray) -> float:
    """Return the RMS distance of each volume from the mean of its two neighbours, in percent of the largest."""
    return float(100 * np.sqrt(np.mean((np.diff(volumes, 2) / 2) ** 2)) / volumes.max())


def _format_metric_name(view: str, name: str) -> str:
    return f"{view} {name}" if view else name[0].upper() + name[1:]
