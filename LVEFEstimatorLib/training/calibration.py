"""Calibrate a model's review thresholds and EF interval on the validation patients, and record its scores."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..datasets.reviewed_results import ResultsDataSet
from ..datasets.traced_clips import DataSet
from ..evaluation.cases import evaluate_clips, evaluate_estimator
from ..evaluation.scores import compute_margin_factor, score_clips, score_estimates
from ..inference.estimator import Estimator
from ..inference.model import Model
from ..inference.model_card import ModelCard, read_model_card
from ..inference.segmentation import segment_frame_range

_MIN_CASE_COUNT = 30
# Each of the two thresholds sends this fraction of the validation clips for review.
_REVIEW_FRACTION = 0.06


def calibrate_model(path: Path, data: DataSet) -> None:
    card = read_model_card(path)
    if card.is_estimator:
        comparisons = evaluate_estimator(Estimator(path), data.iterate_clips("validation"))
        scores = score_estimates(comparisons, card.training_ef_percent or 0)
    else:
        card = _calibrate_thresholds_and_interval(Model(path), data)
        card.write_json(path)
        scores = score_clips(evaluate_clips(Model(path), data.iterate_clips("validation")))
    metrics = {
        name: {key: round(value, 4) for key, value in score._asdict().items()}
        for name, score in scores.compute_scores().items()
    }
    validation_scores = {"validation": metrics, "validation statuses": dict(scores.status_counts)}
    replace(card, scores=card.scores | validation_scores).write_json(path)


def _calibrate_thresholds_and_interval(model: Model, data: DataSet) -> ModelCard:
    card, cases = model.card, evaluate_clips(model, data.iterate_clips("validation"))
    card = replace(card, ef_margin_per_blur=round(card.ef_margin_per_blur * compute_margin_factor(cases), 2))
    # Tracings that began as a model's outlines agree with it more than fresh ones would.
    if len(cases) < _MIN_CASE_COUNT or isinstance(data, ResultsDataSet):
        min_factor = read_model_card("default").ef_margin_per_blur
        return replace(card, ef_margin_per_blur=max(card.ef_margin_per_blur, min_factor))
    results = (segment_frame_range(traced.clip, model) for traced in data.iterate_clips("validation"))
    if not (all_metrics := [result.quality_metrics for result in results if result.quality_metrics]):
        return card
    uncertainty = np.quantile([metrics.median_boundary_uncertainty for metrics in all_metrics], 1 - _REVIEW_FRACTION)
    agreement = np.quantile([metrics.mean_agreement_dice for metrics in all_metrics], _REVIEW_FRACTION)
    return replace(card, blur_to_review=round(float(uncertainty), 3), agreement_to_review=round(float(agreement), 3))
