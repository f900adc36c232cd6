"""Simpson's biplane method of discs: twenty ellipses, each with one diameter from either view. Imports no OpenCV."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..core.finding_catalogue import FindingCode
from ..core.findings import Finding, create_finding, get_worst_status, has_finding, sort_by_severity
from ..core.view_summary import DISC_COUNT, ViewSummary
from .values import MeasuredValues

if TYPE_CHECKING:
    from .result import Measurement

_MAX_LONG_AXIS_DIFFERENCE = 0.1
# Two views of one heart differ by several percent; one view, outlined twice, by less than this.
_SAME_SHAPE_TOLERANCE = 0.015


def summarize_view(measurement: "Measurement", two_chamber_log_odds: float | None = None) -> ViewSummary:
    """Reduce one view's measurement to what pairing needs. `two_chamber_log_odds` is from the view's provenance."""
    phases = zip(*((beat.ed_frame, beat.es_frame) for beat in measurement.used_beats), strict=True)
    geometries = [[geometry for frame in frames if (geometry := measurement.frames[frame])] for frames in phases]
    return ViewSummary(
        tuple(tuple(np.mean([geometry.disc_diameters for geometry in phase], axis=0).tolist()) for phase in geometries),
        tuple(float(np.mean([geometry.long_axis for geometry in phase])) for phase in geometries),
        measurement.calibrated,
        ef_margin=measurement.ef_margin,
        header_heart_rate_bpm=measurement.acquisition.source.heart_rate_bpm,
        study_uid=measurement.acquisition.source.study_instance_uid,
        ef_percent=measurement.ef_percent,
        heart_rate_bpm=measurement.heart_rate_bpm,
        endocardial_strain_percent=measurement.endocardial_strain_percent,
        two_chamber_log_odds=two_chamber_log_odds,
        body=measurement.body,
        findings=measurement.findings,
    )


def compute_biplane_values(
    four_chamber: ViewSummary, two_chamber: ViewSummary, pair_findings: Iterable[Finding]
) -> MeasuredValues:
    """Compute a pair's values. Call `study.pairing.measure_view_pair`, which supplies `pair_findings`."""
    views = {"Four-chamber": four_chamber, "Two-chamber": two_chamber}
    findings = [*pair_findings, *(finding.for_view(name) for name, view in views.items() for finding in view.findings)]
    body = four_chamber.body.with_defaults(two_chamber.body)
    # If the two clips disagree on the sex, it is unknown.
    body = body if two_chamber.body.sex in (None, body.sex) else replace(body, sex=None)
    withheld = MeasuredValues(findings=sort_by_severity(findings), body=body, method="simpson")
    if get_worst_status(findings) == "withheld":
        return withheld

    # Both arrays are indexed by view, and then by phase.
    diameters = np.array([view.disc_diameters for view in views.values()])
    long_axes = np.array([view.long_axes for view in views.values()])
    calibrated, axis_ratio = four_chamber.calibrated and two_chamber.calibrated, long_axes[0, 0] / long_axes[1, 0]
    if not calibrated:
        # The scale of either view cancels in the EF, except in choosing the longer axis.
        diameters[1] *= axis_ratio
        long_axes[1] *= axis_ratio
        findings.append(create_finding(FindingCode.LONG_AXES_NOT_COMPARED))
    elif (difference := 1 - min(axis_ratio, 1 / axis_ratio)) > _MAX_LONG_AXIS_DIFFERENCE:
        findings.append(create_finding(FindingCode.LONG_AXES_DIFFER, difference_percent=float(100 * difference)))
    is_same_shape = abs(diameters[0] - diameters[1]).mean() < _SAME_SHAPE_TOLERANCE * diameters[0].mean()
    if is_same_shape and not has_finding(findings, FindingCode.SAME_VIEW):
        findings.append(create_finding(FindingCode.SAME_VIEW))

    disc_heights = long_axes.max(axis=0) / DISC_COUNT
    edv, esv = (np.pi / 4 * diameters.prod(axis=0).sum(axis=1) * disc_heights / 1000).tolist()
    if not esv < edv:
        return replace(withheld, findings=(create_finding(FindingCode.NO_BIPLANE_EJECTION),))
    strains = [strain for view in views.values() if (strain := view.endocardial_strain_percent) is not None]
    margins = four_chamber.ef_margin, two_chamber.ef_margin
    return replace(
        withheld,
        calibrated=calibrated,
        findings=sort_by_severity(findings),
        ef_percent=100 * (1 - esv / edv),
        edv_ml=edv if calibrated else None,
        esv_ml=esv if calibrated else None,
        heart_rate_bpm=four_chamber.heart_rate_bpm,
        endocardial_strain_percent=float(np.mean(strains)) if strains else None,
        ef_margin=margins[0] and margins[1] and math.hypot(margins[0], margins[1]) / 2,
    )
