"""Building the record of an exam. Imports nothing heavy."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ..core.findings import Finding
from ..measurement.biplane import summarize_view
from ..measurement.values import MeasuredValues
from .schema import MEASUREMENT_FIELDS, ClipIdentity, MeasurementRecord, ResultRecord, SegmentationRecord

if TYPE_CHECKING:
    from ..measurement.analysis import Analysis
    from ..study.exam import Exam

BIPLANE_METHOD = "biplane-simpson"


def build_exam_record(exam: "Exam[Analysis]") -> ResultRecord:
    views = {role: build_view_record(analysis) for role, analysis in exam.views.items()}
    if exam.is_biplane:
        return build_pair_record(views["a4c"], views["a2c"], exam.measurement, exam.verdict)
    return views["single"]


def build_pair_record(
    four_chamber: ResultRecord, two_chamber: ResultRecord, values: MeasuredValues, verdict: tuple[Finding, ...]
) -> ResultRecord:
    corrected = four_chamber.segmentation.corrected or two_chamber.segmentation.corrected
    record = four_chamber.with_measurement(**_get_values(values), method=BIPLANE_METHOD, plane=None)
    record = record.with_segmentation(corrected=corrected, automatic_ef_percent=None)
    return replace(record, a4c=four_chamber, a2c=two_chamber, verdict=verdict)


def build_view_record(analysis: "Analysis") -> ResultRecord:
    measurement, provenance, overrides = analysis.measurement, analysis.provenance, analysis.overrides
    acquisition, source = measurement.acquisition, measurement.acquisition.source
    measurement_record = MeasurementRecord(
        method=overrides.method,
        beats=measurement.beats,
        doubtful_frames=tuple(measurement.doubtful_frames),
        plane=None if measurement.ef_percent is None else summarize_view(measurement, provenance.two_chamber_log_odds),
    )
    segmentation = SegmentationRecord(
        shape=analysis.cavity.shape,
        view=provenance.view,
        corrected=analysis.has_corrections,
        automatic_ef_percent=analysis.automatic_ef_percent,
        rules=overrides.rules,
        pixel_size_mm=acquisition.pixel_size_mm,
        pixel_size_from=acquisition.pixel_size_from if acquisition.pixel_size_mm else None,
        frame_rate_hz=acquisition.frame_rate_hz,
        frame_times_from=acquisition.frame_times_from if acquisition.frame_rate_hz else None,
        overrides=overrides.to_record(),
        provenance=provenance,
        masks_sha256=analysis.cavity.sha256,
    )
    identity = ClipIdentity(source=source.path, source_sha256=source.checksums, pane=provenance.pane)
    return ResultRecord(measurement_record, segmentation, identity).with_measurement(**_get_values(measurement))


def _get_values(values: MeasuredValues) -> dict[str, object]:
    return {name: getattr(values, name) for name in (*MEASUREMENT_FIELDS, "body", "findings")}
