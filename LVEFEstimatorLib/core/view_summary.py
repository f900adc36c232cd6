"""All that the biplane measurement and the checks of a pair need from one view. Imports nothing heavy."""

from dataclasses import dataclass, field

from .body import PatientBody
from .findings import Finding
from .records import Storable

DISC_COUNT = 20


@dataclass(frozen=True)
class ViewSummary(Storable):
    """A view without its frames. result.json stores it under `plane`, if the view has an EF."""

    disc_diameters: tuple[tuple[float, ...], ...]
    """The mean over the counted beats, at end-diastole and at end-systole. Empty if the view has no EF."""
    long_axes: tuple[float, ...]
    """For the same two phases. Lengths are in millimetres if `calibrated`."""
    calibrated: bool
    ef_margin: float | None = None
    header_heart_rate_bpm: float | None = None
    study_uid: str | None = None
    ef_percent: float | None = None
    heart_rate_bpm: float | None = None
    endocardial_strain_percent: float | None = None
    two_chamber_log_odds: float | None = None
    body: PatientBody = field(default_factory=PatientBody)
    findings: tuple[Finding, ...] = ()

    def __post_init__(self) -> None:
        # msgspec reports this ValueError as a damaged record.
        disc_counts = [len(diameters) for diameters in self.disc_diameters]
        if self.ef_percent is not None and (disc_counts != [DISC_COUNT] * 2 or len(self.long_axes) != 2):
            raise ValueError(f"disc_diameters and long_axes must have 2 phases, of {DISC_COUNT} discs each")
