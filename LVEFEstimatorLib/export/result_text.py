"""A measurement as text, identical in the panel, in the terminal and in figures."""

from collections.abc import Mapping

from ..core.beat import MeasuredBeat
from ..core.choices import ORIENTATIONS, ViewRole, VolumeMethod
from ..core.ef_classes import round_half_up
from ..core.provenance import APICAL_VIEWS, Provenance
from ..measurement.analysis import Analysis
from ..measurement.overrides import Overrides
from ..measurement.result import Measurement
from ..study.exam import Exam
from ..utils.text_table import format_table_lines

METHOD_NAMES: dict[VolumeMethod, str] = {"area-length": "area-length", "simpson": "Simpson"}


def format_headline(measurement: Measurement, biplane: bool = False) -> str:
    """Format the EF, its method, and its grade or else its heart-failure class."""
    if measurement.ef_percent is None:
        return "No biplane EF" if biplane else "No EF"
    method = METHOD_NAMES["simpson" if biplane else measurement.method]
    category = measurement.ef_grade or measurement.failure_class
    return f"{'Biplane ' * biplane}EF {round_half_up(measurement.ef_percent)}% ({method}), {category}"


def format_uncorrected_ef(automatic_ef_percent: float | None) -> list[str]:
    return [] if automatic_ef_percent is None else [f"{round_half_up(automatic_ef_percent)}% before corrections"]


def format_secondary_values(measurement: Measurement, automatic_ef_percent: float | None) -> list[str]:
    """Return a phrase for each known value that the headline omits."""

    def format_index(volume_ml_m2: float | None) -> str:
        return "" if volume_ml_m2 is None else f" ({round_half_up(volume_ml_m2)} ml/m2)"

    beat_count = len(measurement.used_beats)
    other_method, other_ef = "Simpson", measurement.simpson_ef_percent
    if measurement.method == "simpson":
        other_method, other_ef = "area-length", measurement.area_length_ef_percent
    values_by_template = {
        f"90% interval {{:.0f}} to {measurement.ef_high_percent or 0:.0f}%": measurement.ef_low_percent,
        f"{other_method} EF {{}}%": other_ef and round_half_up(other_ef),
        f"mean of {beat_count} beats, SD {{:.1f}}": measurement.ef_sd_percent,
        f"EDV {{:.0f}} ml{format_index(measurement.edv_index_ml_m2)}": measurement.edv_ml,
        f"ESV {{:.0f}} ml{format_index(measurement.esv_index_ml_m2)}": measurement.esv_ml,
        "normal size" if measurement.size_grade == "normal" else "size {}": measurement.size_grade,
        "stroke volume {:.0f} ml": measurement.stroke_volume_ml,
        "volume {:.0f} ml": measurement.still_volume_ml,
        "endocardial strain {:.0f}%": measurement.endocardial_strain_percent,
        "{:.0f} bpm": measurement.heart_rate_bpm,
    }
    phrases = (template.format(value) for template, value in values_by_template.items() if value is not None)
    return [*format_uncorrected_ef(automatic_ef_percent), *phrases]


def format_grading_basis(measurement: Measurement, biplane: bool = False) -> list[str]:
    """Return messages on the basis of the indexed volumes and the grades, or on why there are none."""
    body, messages = measurement.body, []
    if measurement.ef_percent is None:
        return []
    if body.height_cm and body.weight_kg and measurement.edv_ml:
        size = f"{body.height_cm:.0f} cm and {body.weight_kg:.3g} kg"
        messages.append(
            f"The body surface area is {body.bsa_m2:.2f} m2, from {size} by Mosteller's formula."
            if body.bsa_m2
            else f"The volumes are not indexed, because {size} cannot both be right."
        )
    if not body.may_be_adult:
        evidence = "age" if body.child else "size"
        messages.append(f"The patient's {evidence} is a child's, so the guideline's grades for adults are not given.")
    elif body.sex:
        population = "women" if body.sex == "female" else "men"
        caveat = "" if biplane else " Those are for biplane measurements, so from one view a grade is approximate."
        messages.append(f"Graded by the ASE/EACVI 2015 ranges for {population}.{caveat}")
        messages.append(f"The EF's heart-failure class is {measurement.failure_class}.")
    return messages


def format_peak_rates(measurement: Measurement) -> list[str]:
    """Return one message on the peak ejection and filling rates, or none if they are unknown."""

    def format_rate(edv_s: float, ml_s: float | None) -> str:
        return f"{edv_s:.1f} EDV/s" if ml_s is None else f"{ml_s:.0f} ml/s ({edv_s:.1f} EDV/s)"

    ejection, filling = measurement.peak_ejection_rate_edv_s, measurement.peak_filling_rate_edv_s
    if ejection is None or filling is None:
        return []
    return [
        f"The peak ejection rate is {format_rate(ejection, measurement.peak_ejection_rate_ml_s)}, and the peak filling "
        f"rate is {format_rate(filling, measurement.peak_filling_rate_ml_s)}."
    ]


def format_measurement_sources(measurement: Measurement, provenance: Provenance) -> list[str]:
    """Return messages on the origin of the pixel size and the frame times, and on the pane, view and orientation."""
    acquisition, messages = measurement.acquisition, []
    if measurement.calibrated:
        width, height = acquisition.pixel_shape
        messages.append(f"Pixels of {width:.3g} x {height:.3g} mm, from {acquisition.pixel_size_from}.")
    if acquisition.frame_rate_hz:
        messages.append(f"{acquisition.frame_rate_hz:.3g} frames a second, from {acquisition.frame_times_from}.")
    if provenance.pane:
        messages.append(f"Only the {provenance.pane} pane of the screen is measured.")
    if provenance.view in APICAL_VIEWS:
        messages.append(f"View: apical {APICAL_VIEWS[provenance.view]}, by the model.")
    if provenance.orientation and measurement.status != "withheld":
        messages.append(f"Orientation: {ORIENTATIONS[provenance.orientation]}.")
    return messages


BEAT_COLUMNS = ("ED frame", "ES frame", "EF %", "EDV ml", "ESV ml", "Strain %", "Remark")


def format_beat_cells(beat: MeasuredBeat, overrides: Overrides) -> list[str]:
    states = {"ED": overrides.get_frame_state(beat.ed_frame), "ES": overrides.get_frame_state(beat.es_frame)}
    remarks = [
        beat.left_out and (beat.left_out if beat.left_out == "excluded" else f"left out: {beat.left_out}"),
        beat.kind != "systole" and beat.left_out != "cut short" and beat.kind,
        *(f"{phase} {state}" for phase, state in states.items() if state),
    ]
    values = beat.ef_percent, beat.edv_ml, beat.esv_ml, beat.endocardial_strain_percent
    numbers = ["" if value is None else f"{value:.1f}" for value in values]
    return [str(beat.ed_frame), str(beat.es_frame), *numbers, ", ".join(remark for remark in remarks if remark)]


def format_analysis_lines(name: str, analysis: Analysis) -> list[str]:
    measurement = analysis.measurement
    values = format_secondary_values(measurement, analysis.automatic_ef_percent)
    summary = "; ".join([format_headline(measurement), *values])
    messages = (
        *measurement.reasons,
        *measurement.notes,
        *format_peak_rates(measurement),
        *format_grading_basis(measurement),
        *format_measurement_sources(measurement, analysis.provenance),
    )
    beats = [format_beat_cells(beat, analysis.overrides) for beat in measurement.beats]
    table = format_table_lines([BEAT_COLUMNS, *beats]) if beats else []
    return [f"{name}: {measurement.status}: {summary}", *(f"  {message}" for message in messages), *table]


def format_exam_lines(names: Mapping[ViewRole, str], exam: Exam[Analysis]) -> list[str]:
    lines = [line for role, analysis in exam.views.items() for line in format_analysis_lines(names[role], analysis)]
    if exam.is_biplane:
        measurement = exam.measurement
        summary = "; ".join([format_headline(measurement, True), *format_secondary_values(measurement, None)])
        messages = (*measurement.reasons, *format_grading_basis(measurement, True))
        lines += [f"Both views: {measurement.status}: {summary}", *(f"  {message}" for message in messages)]
    return lines
