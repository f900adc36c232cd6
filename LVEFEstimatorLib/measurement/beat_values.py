"""Each beat's EF, volumes and strain, and their means over the counted beats."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.beat import Beat, MeasuredBeat
from ..core.choices import RuleSet, VolumeMethod
from ..utils.arrays import FloatArray
from .frame_ranges import is_scale_unknown
from .geometry.frame import FrameGeometry
from .paper_rules import apply_paper_filter
from .result import Measurement

_Z_90 = 1.645


def compute_volumes(geometries: Sequence[FrameGeometry | None], method: VolumeMethod) -> FloatArray:
    return np.array([geometry.compute_volume(method) if geometry else np.nan for geometry in geometries])


def measure_beat(beat: Beat, volumes: FloatArray, measurement: Measurement) -> MeasuredBeat:
    """Read a beat's values from `volumes`, or record why it has none."""
    edv, esv = float(volumes[beat.ed_frame]), float(volumes[beat.es_frame])
    diastole, systole = measurement.frames[beat.ed_frame], measurement.frames[beat.es_frame]
    result = MeasuredBeat(beat.ed_frame, beat.es_frame, beat.kind, beat.left_out)
    if beat.left_out != "excluded" and is_scale_unknown(measurement.acquisition, beat.frame_range):
        return replace(result, left_out="across a break")
    if not (diastole and systole and esv < edv):
        return replace(result, left_out="excluded" if beat.left_out == "excluded" else "no ejection")
    strain = 100 * (systole.border_length / diastole.border_length - 1) if diastole.border_length else None
    result = replace(result, ef_percent=100 * (1 - esv / edv), endocardial_strain_percent=strain)
    return replace(result, edv_ml=edv, esv_ml=esv) if measurement.calibrated else result


def add_mean_values(measurement: Measurement, model_ef_margin: float | None) -> Measurement:
    """Average the counted beats. `model_ef_margin` is the margin of one beat's EF."""
    beats = measurement.used_beats
    efs = np.array([beat.ef_percent for beat in beats], float)
    ef_sd = float(efs.std(ddof=1)) if len(beats) > 1 else None
    return replace(
        measurement,
        ef_percent=float(efs.mean()),
        ef_sd_percent=ef_sd,
        edv_ml=_compute_mean([beat.edv_ml for beat in beats]),
        esv_ml=_compute_mean([beat.esv_ml for beat in beats]),
        endocardial_strain_percent=_compute_mean([beat.endocardial_strain_percent for beat in beats]),
        # A model's error is the same on every beat of a clip, so more beats narrow only the physiological part.
        ef_margin=model_ef_margin and math.hypot(model_ef_margin, _Z_90 * (ef_sd or 0) / len(beats) ** 0.5),
    )


def add_both_method_values(measurement: Measurement, rules: RuleSet) -> Measurement:
    """Add the EF, EDV and ESV by each single-plane method, on the frames of the counted beats."""

    def compute_values(method: VolumeMethod) -> tuple[float | None, float | None, float | None]:
        if method == measurement.method:
            return measurement.ef_percent, measurement.edv_ml, measurement.esv_ml
        volumes = compute_volumes(measurement.frames, method)
        volumes = apply_paper_filter(volumes) if rules == "paper" else volumes
        edvs, esvs = volumes[[(beat.ed_frame, beat.es_frame) for beat in measurement.used_beats]].T
        if not (esvs < edvs).all():
            return None, None, None
        ef = float(np.mean(100 * (1 - esvs / edvs)))
        edv_ml, esv_ml = float(edvs.mean()) / 1000, float(esvs.mean()) / 1000
        return (ef, edv_ml, esv_ml) if measurement.calibrated else (ef, None, None)

    ef, edv, esv = compute_values("area-length")
    measurement = replace(measurement, area_length_ef_percent=ef, area_length_edv_ml=edv, area_length_esv_ml=esv)
    ef, edv, esv = compute_values("simpson")
    return replace(measurement, simpson_ef_percent=ef, simpson_edv_ml=edv, simpson_esv_ml=esv)


def _compute_mean(values: Sequence[float | None]) -> float | None:
    known_values = [value for value in values if value is not None]
    return float(np.mean(known_values)) if known_values else None
