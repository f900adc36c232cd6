"""The one biplane path: the checks on whether two views belong together, followed by their measurement."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..core.clip import ClipSource
from ..core.finding_catalogue import FindingCode
from ..core.findings import Finding, create_finding
from ..core.study_label import HEART_RATE_MISMATCH_RATIO, HEART_RATE_REVIEW_RATIO
from ..core.view_summary import ViewSummary
from ..measurement.biplane import compute_biplane_values
from ..measurement.values import MeasuredValues
from ..utils.errors import UnsupportedImageError

# A view classification counts only where the model is confident of it.
_MIN_VIEW_LOG_ODDS = 1.5
# docs/method.md says how often the two views of one heart are this far apart.
_MAX_EF_DIFFERENCE_POINTS = 20


def measure_view_pair(
    four_chamber: ViewSummary, two_chamber: ViewSummary, verdict: Iterable[Finding]
) -> MeasuredValues:
    """Check and measure a pair of live or stored views. `verdict` is the result of `check_pair_headers`."""
    checks = _check_view_classes, _check_ef_difference, _check_heart_rates
    findings = [*verdict, *(finding for check in checks for finding in check(four_chamber, two_chamber))]
    return compute_biplane_values(four_chamber, two_chamber, findings)


def check_pair_headers(first: ClipSource, second: ClipSource) -> tuple[Finding, ...]:
    """Return the verdict on whether two clips are of one patient and one study. Only DICOM names either."""
    for keyword, checksum in (first.patient or {}).items():
        if (second.patient or {}).get(keyword, checksum) != checksum:
            return (create_finding(FindingCode.DIFFERENT_PATIENTS, keyword=keyword),)
    verdict = check_same_study(first.study_instance_uid, second.study_instance_uid)
    if verdict and (first.patient is None or second.patient is None):
        return (create_finding(FindingCode.UNVERIFIED_PATIENT),)
    return verdict


def check_same_study(first_uid: str | None, second_uid: str | None) -> tuple[Finding, ...]:
    """Return the verdict on two clips that are known to be of one patient."""
    return (create_finding(FindingCode.DIFFERENT_STUDIES),) if len({first_uid, second_uid} - {None}) > 1 else ()


def validate_verdict(verdict: Iterable[Finding]) -> None:
    """Raise UnsupportedImageError if the clips must not be paired."""
    for finding in verdict:
        if finding.severity == "withheld":
            raise UnsupportedImageError(finding.message)


def compute_heart_rate_ratio(first_bpm: float | None, second_bpm: float | None) -> float:
    """Return the higher rate over the lower, or 1 if either is unknown."""
    return max(first_bpm, second_bpm) / min(first_bpm, second_bpm) if first_bpm and second_bpm else 1


def _check_view_classes(four_chamber: ViewSummary, two_chamber: ViewSummary) -> Iterator[Finding]:
    first, second = (view.two_chamber_log_odds or 0 for view in (four_chamber, two_chamber))
    if min(abs(first), abs(second)) > _MIN_VIEW_LOG_ODDS and (first > 0 or second < 0):
        yield create_finding(FindingCode.SWAPPED_VIEWS if first > 0 > second else FindingCode.SAME_VIEW)


def _check_ef_difference(four_chamber: ViewSummary, two_chamber: ViewSummary) -> Iterator[Finding]:
    # A video names no patient, so the EFs are the only evidence of a mix-up.
    first, second = four_chamber.ef_percent, two_chamber.ef_percent
    if first and second and abs(first - second) > _MAX_EF_DIFFERENCE_POINTS:
        yield create_finding(FindingCode.VIEW_EFS_DIFFER, four_chamber_ef_percent=first, two_chamber_ef_percent=second)


def _check_heart_rates(four_chamber: ViewSummary, two_chamber: ViewSummary) -> Iterator[Finding]:
    # A header does not say whether a clip is from rest or from stress.
    first, second = (view.heart_rate_bpm or view.header_heart_rate_bpm for view in (four_chamber, two_chamber))
    if first and second and (ratio := compute_heart_rate_ratio(first, second)) > HEART_RATE_REVIEW_RATIO:
        finding = create_finding(FindingCode.HEART_RATES_DIFFER, four_chamber_bpm=first, two_chamber_bpm=second)
        yield replace(finding, severity="withheld") if ratio > HEART_RATE_MISMATCH_RATIO else finding
