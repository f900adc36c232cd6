"""Distances, agreement statistics and bootstrap intervals between predictions and their reference."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, get_args

import numpy as np
from scipy.spatial.distance import cdist

from ..core.ef_classes import FailureClass, classify_heart_failure
from ..core.regions import find_outer_border
from ..utils.arrays import Array, FloatArray, MaskArray, PixelSize

FAILURE_CLASSES: tuple[FailureClass, ...] = get_args(FailureClass.__value__)
_BATCH_COUNT, _BATCH_SIZE = 20, 100
LIMITS_Z = 1.96


class MetricScore(NamedTuple):
    """A value, its 95% interval and its case count. Model cards store the fields by name."""

    mean: float
    low: float
    high: float
    cases: int


def compute_hausdorff_distance(mask: MaskArray, reference: MaskArray, pixel_size: PixelSize) -> float:
    """Return the largest distance from either outline to the other, or NaN if a mask is empty."""
    border, reference_border = find_outer_border(mask), find_outer_border(reference)
    if border is None or reference_border is None:
        return np.nan
    distances = cdist(border * pixel_size, reference_border * pixel_size)
    return float(max(distances.min(axis=0).max(), distances.min(axis=1).max()))


def compute_bootstrap_scores(statistics: Callable[[FloatArray], Array], patients: Sequence[str]) -> list[MetricScore]:
    """Score each of `statistics`, which maps weights of samples x cases to values of statistics x samples.

    Patients are resampled with all their cases, since the errors of a patient's views are correlated.
    """
    _, groups = np.unique(patients, return_inverse=True)
    random, count = np.random.default_rng(0), int(groups.max()) + 1
    batches = (random.multinomial(count, np.full(count, 1 / count), _BATCH_SIZE) for _ in range(_BATCH_COUNT))
    with np.errstate(invalid="ignore", divide="ignore"):
        values = statistics(np.ones((1, len(groups))))[:, 0].tolist()
        samples = np.hstack([statistics(batch[:, groups].astype(float)) for batch in batches])
    # A sample that repeats one patient has no correlation.
    finite_rows = (row[np.isfinite(row)] for row in samples)
    intervals = (np.percentile(row, [2.5, 97.5]).tolist() if len(row) else [np.nan] * 2 for row in finite_rows)
    return [MetricScore(value, low, high, len(patients)) for value, (low, high) in zip(values, intervals, strict=True)]


def compute_mean_score(values: Sequence[float], patients: Sequence[str]) -> MetricScore:
    return compute_bootstrap_scores(lambda weights: (weights @ values / weights.sum(axis=1))[None], patients)[0]


def compute_agreement_statistics(predicted: FloatArray, reference: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the RMSE, Pearson's r, the slope of `predicted` on `reference`, and the two limits of agreement."""
    errors, count = predicted - reference, weights.sum(axis=1)

    def compute_mean(values: FloatArray) -> FloatArray:
        return np.asarray(weights @ values / count)

    def compute_covariance(first: FloatArray, second: FloatArray) -> FloatArray:
        first, second = first - first.mean(), second - second.mean()
        return compute_mean(first * second) - compute_mean(first) * compute_mean(second)

    covariance, reference_variance = compute_covariance(predicted, reference), compute_covariance(reference, reference)
    variance_product = compute_covariance(predicted, predicted) * reference_variance
    correlation = np.where(variance_product > 1e-9, covariance / np.sqrt(variance_product), np.nan)
    slope = np.where(variance_product > 1e-9, covariance / reference_variance, np.nan)
    bias, error_sd = compute_mean(errors), np.sqrt(abs(compute_covariance(errors, errors)) * count / (count - 1))
    limits = bias - LIMITS_Z * error_sd, bias + LIMITS_Z * error_sd
    return np.array([np.sqrt(compute_mean(errors**2)), correlation, slope, *limits])


def compute_confusion_matrices(predicted: FloatArray, reference: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the weighted counts, as samples x reference class x predicted class."""
    classes = np.array(
        [[FAILURE_CLASSES.index(classify_heart_failure(ef)) for ef in efs] for efs in (reference, predicted)]
    )
    size = len(FAILURE_CLASSES)
    return np.reshape(weights @ np.eye(size**2)[classes[0] * size + classes[1]], (-1, size, size))


def compute_classification_metrics(matrices: Array) -> FloatArray:
    """Return the micro F1, which equals the micro precision and recall, and the macro F1, precision and recall."""
    correct, actual, predicted = matrices.diagonal(axis1=1, axis2=2), matrices.sum(axis=2), matrices.sum(axis=1)
    per_class = (correct / np.maximum(total, 1e-9) for total in ((actual + predicted) / 2, predicted, actual))
    # A class that occurs on neither side does not count.
    class_count = np.count_nonzero(actual + predicted, axis=1)
    return np.array([correct.sum(axis=1) / actual.sum(axis=1), *(row.sum(axis=1) / class_count for row in per_class)])
