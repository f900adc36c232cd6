"""The values that a view or a pair of views gives, and those derived from them. Imports nothing heavy."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..core.body import PatientBody
from ..core.choices import VolumeMethod
from ..core.ef_classes import EfGrade, FailureClass, SizeGrade, classify_heart_failure, grade_ef, grade_ventricle_size
from ..core.finding_catalogue import Status
from ..core.findings import Finding, get_worst_status

if TYPE_CHECKING:
    from .beats.mean_cycle import MeanCycle


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasuredValues:
    """A measurement without its frames. A value that is unknown or withheld is None."""

    findings: tuple[Finding, ...] = ()
    calibrated: bool = False
    ef_percent: float | None = None
    ef_sd_percent: float | None = None
    """The standard deviation between the counted beats, if there are several."""
    edv_ml: float | None = None
    esv_ml: float | None = None
    still_volume_ml: float | None = None
    """The volume, if the clip is a single frame."""
    heart_rate_bpm: float | None = None
    endocardial_strain_percent: float | None = None
    ef_margin: float | None = None
    """Half the width of the EF's 90% interval; known only for a model's masks."""
    body: PatientBody = field(default_factory=PatientBody)
    """The header's values, with the user's overrides applied."""
    method: VolumeMethod = "area-length"
    """The method that gives `ef_percent` and the volumes."""
    area_length_ef_percent: float | None = None
    area_length_edv_ml: float | None = None
    area_length_esv_ml: float | None = None
    simpson_ef_percent: float | None = None
    simpson_edv_ml: float | None = None
    simpson_esv_ml: float | None = None
    """Both single-plane methods, on the same frames. A pair of views has neither."""
    mean_cycle: "MeanCycle | None" = None

    @property
    def ef_low_percent(self) -> float | None:
        return None if self.ef_percent is None or self.ef_margin is None else max(0, self.ef_percent - self.ef_margin)

    @property
    def ef_high_percent(self) -> float | None:
        return None if self.ef_percent is None or self.ef_margin is None else min(100, self.ef_percent + self.ef_margin)

    @property
    def status(self) -> Status:
        return get_worst_status(self.findings)

    @property
    def reasons(self) -> list[str]:
        """The messages that explain why the status is not `ok`."""
        return [finding.text for finding in self.findings if finding.is_reason]

    @property
    def notes(self) -> list[str]:
        return [finding.text for finding in self.findings if not finding.is_reason]

    @property
    def failure_class(self) -> FailureClass | None:
        return None if self.ef_percent is None else classify_heart_failure(self.ef_percent)

    @property
    def bsa_m2(self) -> float | None:
        return self.body.bsa_m2

    @property
    def edv_index_ml_m2(self) -> float | None:
        return self.edv_ml / self.bsa_m2 if self.edv_ml and self.bsa_m2 else None

    @property
    def esv_index_ml_m2(self) -> float | None:
        return self.esv_ml / self.bsa_m2 if self.esv_ml and self.bsa_m2 else None

    @property
    def ef_grade(self) -> EfGrade | None:
        sex = self.body.grading_sex
        return grade_ef(self.ef_percent, sex) if sex and self.ef_percent is not None else None

    @property
    def size_grade(self) -> SizeGrade | None:
        sex = self.body.grading_sex
        return grade_ventricle_size(self.edv_index_ml_m2, sex) if sex and self.edv_index_ml_m2 else None

    @property
    def peak_ejection_rate_edv_s(self) -> float | None:
        """The rate in end-diastolic volumes per second, which needs no pixel size."""
        return self.mean_cycle.peak_ejection_rate_edv_s if self.mean_cycle else None

    @property
    def peak_filling_rate_edv_s(self) -> float | None:
        return self.mean_cycle.peak_filling_rate_edv_s if self.mean_cycle else None

    @property
    def peak_ejection_rate_ml_s(self) -> float | None:
        return self.mean_cycle.to_ml(self.peak_ejection_rate_edv_s) if self.mean_cycle else None

    @property
    def peak_filling_rate_ml_s(self) -> float | None:
        return self.mean_cycle.to_ml(self.peak_filling_rate_edv_s) if self.mean_cycle else None

    @property
    def stroke_volume_ml(self) -> float | None:
        return None if self.edv_ml is None or self.esv_ml is None else self.edv_ml - self.esv_ml
