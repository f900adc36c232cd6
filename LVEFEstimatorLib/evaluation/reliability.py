"""The agreement between two readers' values, where neither is the reference."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri, stdtrit

from ..utils.arrays import FloatArray
from .metrics import LIMITS_Z, MetricScore, compute_bootstrap_scores

_MIN_CASE_COUNT = 3


class ReaderReliability(NamedTuple):
    icc: MetricScore
    variation_percent: MetricScore
    """The coefficient of variation: the standard deviation within a case, over the mean of all ratings."""
    bias: MetricScore
    """The first reader's value minus the second's."""
    lower_limit: MetricScore
    upper_limit: MetricScore


def compute_reliability(ratings: FloatArray, patients: Sequence[str]) -> ReaderReliability:
    """`ratings` has a row for each case, and a column for each of the two readers."""
    differences = ratings[:, 0] - ratings[:, 1]

    def compute_variation(weights: FloatArray) -> FloatArray:
        squares, means = weights @ differences**2 / 2, weights @ ratings.mean(axis=1)
        return np.array([100 * np.sqrt(squares * weights.sum(axis=1)) / means])

    variation = compute_bootstrap_scores(compute_variation, patients)[0]
    rows = compute_intraclass_correlation(ratings), variation, *_compute_bland_altman(differences)
    return ReaderReliability(*(make_score(row, patients) for row in rows))


def make_score(value_and_interval: Sequence[float], patients: Sequence[str]) -> MetricScore:
    """Omit the interval if the patients are so few that it would be far too narrow."""
    low, high = value_and_interval[1:3] if len(set(patients)) >= _MIN_CASE_COUNT else (math.nan, math.nan)
    return MetricScore(value_and_interval[0], low, high, len(patients))


def _compute_bland_altman(differences: FloatArray) -> list[tuple[float, float, float]]:
    """Return the bias and the limits of agreement, with 95% intervals (Bland and Altman, Lancet 1986;1:307-310)."""
    count, bias = len(differences), float(differences.mean())
    sd = float(differences.std(ddof=1)) if count > 1 else math.nan
    margin = float(stdtrit(count - 1, 0.975)) * sd / count**0.5
    rows = (bias, margin), (bias - LIMITS_Z * sd, 3**0.5 * margin), (bias + LIMITS_Z * sd, 3**0.5 * margin)
    return [(value, value - half_width, value + half_width) for value, half_width in rows]


def compute_intraclass_correlation(ratings: FloatArray) -> tuple[float, float, float]:
    """Return ICC(2,1) and its 95% interval: two-way random effects, absolute agreement, a single rating.

    Shrout and Fleiss, Psychol Bull 1979;86:420-428, whose n and k are the counts of cases and of readers. The values
    are NaN for fewer than three cases, and for cases that are all equal.
    """
    n, k = ratings.shape
    case_effects, reader_effects = ratings.mean(axis=1) - ratings.mean(), ratings.mean(axis=0) - ratings.mean()
    if n < _MIN_CASE_COUNT or np.allclose(case_effects, 0):
        return math.nan, math.nan, math.nan
    if np.allclose(ratings, ratings[:, :1]):
        return 1.0, 1.0, 1.0
    # "ms" is a mean square, and "df" the degrees of freedom.
    case_ms, reader_ms, error_df = k * case_effects.var(ddof=1), n * reader_effects.var(ddof=1), (n - 1) * (k - 1)
    error_ms = ((ratings - ratings.mean() - case_effects[:, None] - reader_effects) ** 2).sum() / error_df

    def compute_icc(ms: float) -> float:
        return float((ms - error_ms) / (ms + (k - 1) * error_ms + k * (reader_ms - error_ms) / n))

    icc = compute_icc(case_ms)
    # Satterthwaite's approximation.
    reader_term, error_term = k * icc * reader_ms, (n * (1 + (k - 1) * icc) - k * icc) * error_ms
    df = (reader_term + error_term) ** 2 / (reader_term**2 / (k - 1) + error_term**2 / error_df)
    return icc, compute_icc(case_ms / fdtri(n - 1, df, 0.975)), compute_icc(case_ms * fdtri(df, n - 1, 0.975))
