"""How an EF and a ventricle's size are rounded, classed and graded. Imports nothing heavy."""

import math
from bisect import bisect_right
from typing import Literal, get_args

from .body import Sex

type FailureClass = Literal["reduced", "mildly reduced", "preserved"]
type EfGrade = Literal["severely abnormal", "moderately abnormal", "mildly abnormal", "normal", "above normal"]
type SizeGrade = Literal["below normal", "normal", "mildly dilated", "moderately dilated", "severely dilated"]

# The lowest value of each grade but the first. Lang et al., J Am Soc Echocardiogr 2015;28:1-39.
_EF_THRESHOLDS_PERCENT = {"female": (30, 41, 54, 75), "male": (30, 41, 52, 73)}
_EDV_INDEX_THRESHOLDS_ML_M2 = {"female": (29, 62, 71, 81), "male": (34, 75, 90, 101)}


def round_half_up(value: float) -> int:
    """Round halves up, as a clinical report does. A class or a grade follows the displayed number."""
    return math.floor(value + 0.5)


def classify_heart_failure(ef_percent: float) -> FailureClass:
    """Return the heart-failure class. "Preserved" does not mean normal."""
    rounded_ef = round_half_up(ef_percent)
    return "reduced" if rounded_ef <= 40 else "mildly reduced" if rounded_ef < 50 else "preserved"


def grade_ef(ef_percent: float, sex: Sex) -> EfGrade:
    grades: tuple[EfGrade, ...] = get_args(EfGrade.__value__)
    return grades[bisect_right(_EF_THRESHOLDS_PERCENT[sex], round_half_up(ef_percent))]


def grade_ventricle_size(edv_index_ml_m2: float, sex: Sex) -> SizeGrade:
    grades: tuple[SizeGrade, ...] = get_args(SizeGrade.__value__)
    return grades[bisect_right(_EDV_INDEX_THRESHOLDS_ML_M2[sex], round_half_up(edv_index_ml_m2))]
