"""The patient's size and sex from a DICOM header. An implausible value is treated as unknown."""

import math
import re
from datetime import date

from pydicom import Dataset

from ...core.body import PatientBody, filter_plausible_weight_kg, normalize_height_cm, parse_sex
from .file import get_unvalidated_text

_ADULT_AGE_YEARS = 18
# PS3.5 6.2, Age String. Some scanners leave out the unit.
_AGE_UNITS_PER_YEAR = {"D": 365.25, "W": 52.18, "M": 12, "Y": 1, "": 1}
_MAX_INFANT_HEIGHT_CM, _MAX_INFANT_WEIGHT_KG = 100, 20


def read_body_metrics(header: Dataset) -> PatientBody:
    height_cm = normalize_height_cm(_get_number(header, "PatientSize"))
    weight_kg = filter_plausible_weight_kg(_get_number(header, "PatientWeight"))
    # Anonymisers write an age of zero, or the study's date as the date of birth.
    exceeds_infant_size = (height_cm or 0) > _MAX_INFANT_HEIGHT_CM or (weight_kg or 0) > _MAX_INFANT_WEIGHT_KG
    ages = [age for age in (_parse_age_years(header), _compute_age_years_from_dates(header)) if age is not None]
    age = next((age for age in ages if age > 0), None if exceeds_infant_size else min(ages, default=None))
    is_child = age is not None and age < _ADULT_AGE_YEARS
    return PatientBody(height_cm, weight_kg, parse_sex(_get_text(header, "PatientSex")), child=is_child)


def _get_text(header: Dataset, keyword: str) -> str:
    try:
        return get_unvalidated_text(header, keyword).strip()
    except ValueError:
        return ""


def _get_number(header: Dataset, keyword: str) -> float:
    """Return NaN if there is no number. Some scanners write a decimal comma."""
    try:
        return float(_get_text(header, keyword).replace(",", "."))
    except ValueError:
        return math.nan


def _parse_age_years(header: Dataset) -> float | None:
    match = re.fullmatch(r"(\d{1,3}) ?([DWMY]?)", _get_text(header, "PatientAge").upper())
    return int(match[1]) / _AGE_UNITS_PER_YEAR[match[2]] if match else None


def _compute_age_years_from_dates(header: Dataset) -> float | None:
    texts = (_get_text(header, keyword).replace(".", "") for keyword in ("PatientBirthDate", "StudyDate"))
    try:
        birth, study = map(date.fromisoformat, texts)
    except ValueError:
        return None
    completed_years = study.year - birth.year - ((study.month, study.day) < (birth.month, birth.day))
    return None if study < birth else completed_years or (study - birth).days / _AGE_UNITS_PER_YEAR["D"]
