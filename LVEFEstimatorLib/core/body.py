"""The patient's size and sex, by which volumes are indexed and graded. Imports nothing heavy."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from ..utils.errors import InputError

type Sex = Literal["female", "male"]
_HEIGHT_RANGE_CM, _WEIGHT_RANGE_KG = (20, 260), (0.3, 450)
# Outside these, the height or the weight is a placeholder, or is in another unit such as inches.
_BMI_RANGE = (6, 110)
_MIN_ADULT_BSA_M2 = 1.0


@dataclass(frozen=True)
class PatientBody:
    """A patient's height, weight and sex. An unknown value is None."""

    height_cm: float | None = None
    weight_kg: float | None = None
    sex: Sex | None = None
    child: bool = False
    """Whether the patient is known to be under 18. The age itself is never stored."""

    @property
    def bsa_m2(self) -> float | None:
        """The body surface area by Mosteller (N Engl J Med 1987;317:1098), or None if the BMI is implausible."""
        if not (self.height_cm and self.weight_kg):
            return None
        is_plausible = _BMI_RANGE[0] <= self.weight_kg / (self.height_cm / 100) ** 2 <= _BMI_RANGE[1]
        return math.sqrt(self.height_cm * self.weight_kg / 3600) if is_plausible else None

    @property
    def may_be_adult(self) -> bool:
        """False if the age, or the size where an anonymiser has removed the age, shows a child."""
        return not self.child and (self.bsa_m2 or math.inf) >= _MIN_ADULT_BSA_M2

    @property
    def grading_sex(self) -> Sex | None:
        """The sex whose adult reference ranges apply, if any do."""
        return self.sex if self.may_be_adult else None

    def with_defaults(self, other: "PatientBody") -> "PatientBody":
        """Fill the unknown values from `other`."""
        sizes = self.height_cm or other.height_cm, self.weight_kg or other.weight_kg
        return PatientBody(*sizes, self.sex or other.sex, self.child or other.child)

    def validate_values(self) -> None:
        """Raise InputError unless each value is possible for a person."""
        for name, value, unit, (minimum, maximum) in (
            ("height", self.height_cm, "cm", _HEIGHT_RANGE_CM),
            ("weight", self.weight_kg, "kg", _WEIGHT_RANGE_KG),
        ):
            if value is not None and not minimum <= value <= maximum:
                raise InputError(f"A {name} must be from {minimum} to {maximum} {unit}, not {value:g}.")
        if self.sex not in (None, *get_args(Sex.__value__)):
            raise InputError(f"The sex must be female or male, not {self.sex}.")


def normalize_height_cm(metres_or_cm: float) -> float | None:
    """Convert a height in metres or centimetres, whose ranges do not overlap. Return None if it is in neither."""
    candidates = (metres_or_cm, round(100 * metres_or_cm, 2))
    return next((height for height in candidates if _HEIGHT_RANGE_CM[0] <= height <= _HEIGHT_RANGE_CM[1]), None)


def filter_plausible_weight_kg(weight_kg: float) -> float | None:
    return weight_kg if _WEIGHT_RANGE_KG[0] <= weight_kg <= _WEIGHT_RANGE_KG[1] else None


def parse_sex(text: str) -> Sex | None:
    """Parse F, M, female or male, in either case."""
    return next((sex for sex in get_args(Sex.__value__) if text.strip().lower() in (sex, sex[0])), None)
