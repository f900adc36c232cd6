"""From masks and overrides to every number. A first run, a correction and an import all take this path."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.beat import MeasuredBeat
from ..core.clip import Acquisition
from ..core.finding_catalogue import FindingCode
from ..core.findings import Finding, create_finding, get_worst_status, sort_by_severity
from ..core.mask_sequence import MaskSequence
from ..core.provenance import Provenance
from ..utils.arrays import Array
from ..utils.progress import ProgressCallback, ignore_progress
from ..utils.threads import map_in_threads, split_into_ranges
from .beat_values import add_both_method_values, add_mean_values, compute_volumes, measure_beat
from .beats.detection import search_beats
from .beats.manual_selection import apply_chosen_beats
from .beats.mean_cycle import compute_mean_cycle
from .finding_severity import downgrade_minor_findings, exclude_shadowed_beats, select_model_findings
from .frame_ranges import check_frame_ranges, find_continuous_frame_ranges, is_scale_unknown, rescale_geometries
from .geometry.frame import FrameGeometry, measure_frames
from .mask_validation import to_mask_sequence
from .overrides import Overrides
from .plausibility.acquisition import check_heart_rate, check_pixel_size
from .plausibility.beats import check_beat_consistency, check_beat_search, check_counted_beats, check_sinus_beat_count
from .plausibility.outlines import check_foreshortening, check_outlines
from .result import Measurement

# The arrays of more frames would not fit the processor's cache.
_BATCH_SIZE = 12


def measure(
    masks: MaskSequence | Array,
    acquisition: Acquisition,
    overrides: Overrides | None = None,
    provenance: Provenance | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Measurement:
    """Measure the cavity's masks. An array is frames x rows x columns, and is boolean or has one non-zero value."""
    if not isinstance(masks, MaskSequence):
        masks = to_mask_sequence(masks)
    overrides = overrides or Overrides()
    overrides.validate_values(len(masks))
    overrides.apply_to_acquisition(acquisition, len(masks)).validate_frame_count(len(masks))
    pixel_size = overrides.get_pixel_shape(acquisition)

    def measure_batch(frames: range) -> list[FrameGeometry | None]:
        landmarks = list(map(overrides.landmarks.get, frames))
        batch = replace(masks, packed_masks=masks.packed_masks[frames.start : frames.stop])
        return measure_frames(batch, pixel_size, landmarks, overrides.rules)

    geometries: list[FrameGeometry | None] = []
    for batch in map_in_threads(measure_batch, split_into_ranges(len(masks), _BATCH_SIZE)):
        geometries += batch
        progress("Measuring", len(geometries), len(masks))
    return aggregate_frame_geometries(geometries, acquisition, overrides, provenance)


def aggregate_frame_geometries(
    geometries: Sequence[FrameGeometry | None],
    acquisition: Acquisition,
    overrides: Overrides,
    provenance: Provenance | None = None,
) -> Measurement:
    """Compute everything that depends on more than one frame."""
    provenance, acquisition = provenance or Provenance(), overrides.apply_to_acquisition(acquisition, len(geometries))
    geometries = rescale_geometries(geometries, acquisition)
    volumes = compute_volumes(geometries, overrides.method)
    findings = select_model_findings(provenance.findings, overrides)
    body = overrides.body.with_defaults(acquisition.source.body)
    measurement = Measurement(acquisition, geometries, volumes, volumes, body=body, method=overrides.method)
    is_rejected = get_worst_status(findings) == "withheld"
    if not (volumes > 0).any():
        findings += [] if is_rejected else [create_finding(FindingCode.NO_VENTRICLE)]
        return replace(measurement, findings=sort_by_severity(findings))

    measurement, calibration_findings = _calibrate_volumes(measurement, is_rejected)
    frame_ranges = find_continuous_frame_ranges(geometries, acquisition)
    search = search_beats(measurement.volumes, frame_ranges, acquisition, overrides)
    # The paper reads its volumes from the filtered curve.
    volumes = search.filtered_volumes if overrides.rules == "paper" else measurement.volumes
    beats = [measure_beat(beat, volumes, measurement) for beat in apply_chosen_beats(search.beats, overrides, volumes)]
    beats, shadow_findings = exclude_shadowed_beats(beats, provenance.shadowed_frames, overrides)
    measurement = replace(measurement, filtered_volumes=search.filtered_volumes, beats=tuple(beats))
    findings += check_beat_search(measurement, search, overrides)
    range_findings = list(check_frame_ranges(acquisition, frame_ranges, len(geometries)))
    if get_worst_status(findings) == "withheld":
        reasons = [finding for finding in findings if finding.severity == "withheld"] + range_findings
        # Users need to see their own beats to undo them, but without the values.
        beats = [MeasuredBeat(beat.ed_frame, beat.es_frame, beat.kind, beat.left_out) for beat in beats]
        return replace(measurement, findings=tuple(reasons), beats=tuple(beats if overrides.beats else ()))

    heart_rate_bpm, rate_findings = check_heart_rate(acquisition, search.rhythm, bool(overrides.frame_rate_hz))
    findings += [*check_counted_beats(measurement, search.rhythm), *check_outlines(measurement)]
    findings += [create_finding(FindingCode.HEADER_MISMATCH, message=acquisition.remark)] if acquisition.remark else []
    findings += [create_finding(FindingCode.PAPER_RULES)] if overrides.rules == "paper" else []
    findings += shadow_findings + range_findings + calibration_findings + rate_findings * overrides.find_beats
    findings += check_beat_consistency(measurement, search, frame_ranges, overrides)
    # Whoever drew the masks in another program has already judged the view.
    findings += check_foreshortening(measurement) if provenance.model_name else []
    findings += check_sinus_beat_count(len(measurement.used_beats), search.rhythm)
    mean_cycle = None
    if overrides.rules != "paper":
        time_axis, is_timed = acquisition.compute_time_axis(len(geometries)), heart_rate_bpm is not None
        mean_cycle, cycle_findings = compute_mean_cycle(beats, search, time_axis, is_timed, measurement.calibrated)
        findings += cycle_findings
    sorted_findings = sort_by_severity(downgrade_minor_findings(findings, measurement))
    measurement = replace(measurement, findings=sorted_findings, heart_rate_bpm=heart_rate_bpm, mean_cycle=mean_cycle)
    return add_both_method_values(add_mean_values(measurement, provenance.ef_margin), overrides.rules)


def _calibrate_volumes(measurement: Measurement, is_rejected: bool) -> tuple[Measurement, list[Finding]]:
    """Convert the volumes to millilitres, or else to percent of the largest. `is_rejected` means no ventricle."""
    acquisition, volumes = measurement.acquisition, measurement.volumes
    long_axis = float(np.median([geometry.long_axis for geometry in measurement.frames if geometry]))
    findings = check_pixel_size(acquisition, long_axis)
    if findings or is_rejected or is_scale_unknown(acquisition, range(len(volumes))):
        return replace(measurement, volumes=100 * volumes / np.nanmax(volumes)), findings
    still_volume_ml = float(volumes[0] / 1000) if len(volumes) == 1 else None
    return replace(measurement, volumes=volumes / 1000, calibrated=True, still_volume_ml=still_volume_ml), []
