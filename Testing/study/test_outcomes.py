"""Loop selection and a study's result, without stored files."""

import json
from dataclasses import fields, replace

import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Analysis, Overrides, measure, measure_pair
from LVEFEstimatorLib.core.clip import ClipSource
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import create_finding
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.core.study_label import StudyLabel
from LVEFEstimatorLib.core.view_summary import ViewSummary
from LVEFEstimatorLib.measurement.biplane import summarize_view
from LVEFEstimatorLib.measurement.values import MeasuredValues
from LVEFEstimatorLib.storage.migrations.documents.view_summary import migrate_view_summary
from LVEFEstimatorLib.study.outcomes import build_study_outcomes
from LVEFEstimatorLib.study.study_clip import StudyClip
from support.phantoms import PIXEL_SIZE_MM, make_half_ellipse_mask

LABEL = StudyLabel("key", "study")


def make_analysis(radii=(28, 20), length=90, pixel_size_mm=PIXEL_SIZE_MM, log_odds=None, **source):
    masks = MaskSequence.from_array(np.array([make_half_ellipse_mask(length, radius) for radius in radii]))
    acquisition = Acquisition(pixel_size_mm, source=ClipSource(**{"patient": {}} | source))
    overrides, provenance = Overrides.for_frames(0, 1), Provenance(ef_margin=6, two_chamber_log_odds=log_odds)
    measurement = measure(masks, acquisition, overrides, provenance)
    return Analysis({LV_CAVITY: masks}, acquisition, overrides, provenance, measurement)


def make_clip(name, view, analysis):
    """Return the clip as storage restores it, with a summary that has been through JSON."""
    measurement = analysis.measurement
    record = summarize_view(measurement, analysis.provenance.two_chamber_log_odds).to_record()
    return StudyClip(
        row=name,
        label=LABEL,
        name=name,
        view=view,
        findings=measurement.findings,
        patient=analysis.acquisition.source.patient,
        has_masks=True,
        ef_percent=measurement.ef_percent,
        edv_ml=measurement.edv_ml,
        beats=measurement.beats,
        provenance=analysis.provenance,
        summary=ViewSummary.from_record(json.loads(json.dumps(record))),
    )


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"radii": (28, 20)}, FindingCode.SAME_VIEW),
        ({"log_odds": -4}, FindingCode.SAME_VIEW),
        ({"length": 75}, FindingCode.LONG_AXES_DIFFER),
        ({"pixel_size_mm": None}, FindingCode.LONG_AXES_NOT_COMPARED),
        ({"radii": (22, 20)}, FindingCode.VIEW_EFS_DIFFER),
        ({"heart_rate_bpm": 85}, FindingCode.HEART_RATES_DIFFER),
        ({"study_instance_uid": "2"}, FindingCode.DIFFERENT_STUDIES),
        ({"patient": {"PatientID": "b"}}, FindingCode.DIFFERENT_PATIENTS),
    ],
)
def test_a_stored_pair_gets_the_checks_and_the_values_of_a_live_pair(options, code):
    four_chamber = make_analysis(log_odds=-4, heart_rate_bpm=60, study_instance_uid="1", patient={"PatientID": "a"})
    two_chamber = make_analysis(**{"radii": (24, 17)} | options)
    (outcome,) = build_study_outcomes([make_clip("four", "a4c", four_chamber), make_clip("two", "a2c", two_chamber)])
    expected = measure_pair(four_chamber, two_chamber)
    assert code in [finding.code for finding in (*outcome.reasons, *outcome.notes)]
    for field in fields(MeasuredValues):
        assert getattr(outcome.biplane, field.name) == getattr(expected, field.name), field.name


def test_a_plane_of_release_0_4_gets_the_values_of_its_record(root):
    record = json.loads((root / "Testing/stored/release-0.4.0/results/IM1/result.json").read_text())
    summary = ViewSummary.from_record(migrate_view_summary(record))
    assert summary.long_axes == tuple(record["plane"]["long_axes"])
    assert summary.ef_percent == record["ef_percent"]
    assert summary.two_chamber_log_odds == record["provenance"]["two_chamber"]
    assert [finding.text for finding in summary.findings] == record["reasons"] + record["notes"]


@pytest.mark.parametrize("view", ["a4c", "a2c"])
def test_a_lone_loop_stays_ok_and_says_why_it_is_alone(view):
    (outcome,) = build_study_outcomes([make_clip("loop", view, make_analysis())])
    assert [(selected.view, selected.row) for selected in outcome.selected_views] == [(view, "loop")]
    assert [finding.code for finding in outcome.reasons] == [FindingCode.SINGLE_VIEW_NO_OTHER_LOOP]
    assert outcome.status == "ok"


def test_a_given_pair_takes_precedence_and_is_no_view():
    clip = make_clip("loop", "a4c", make_analysis())
    (outcome,) = build_study_outcomes([clip, replace(clip, row="pair", is_pair=True)])
    assert (outcome.given_pair, outcome.selected_rows, outcome.selected_views) == ("pair", ("pair",), ())


@pytest.mark.parametrize(
    ("codes", "status"),
    [([FindingCode.INPUT_ERROR] * 2, "error"), ([FindingCode.INPUT_ERROR, FindingCode.UNSUPPORTED_IMAGE], "withheld")],
)
def test_a_study_is_an_error_only_if_no_file_is_readable(codes, status):
    clips = [
        StudyClip(row=0, label=LABEL, name="a", findings=[create_finding(code, message="Text.")]) for code in codes
    ]
    (outcome,) = build_study_outcomes(clips)
    assert outcome.status == status
    assert [finding.code for finding in outcome.reasons] == [FindingCode.NO_APICAL_LOOP]
    assert [finding.code for finding in outcome.notes] == [FindingCode.UNREADABLE_FILES]


def test_a_rejection_names_its_penalties_with_their_values_largest_first():
    clips = [
        make_clip("best", "a4c", make_analysis(heart_rate_bpm=60)),
        make_clip("short", "a4c", make_analysis(length=72, heart_rate_bpm=90)),
    ]
    (outcome,) = build_study_outcomes(clips)
    assert outcome.selection_reasons == (
        "Four-chamber: best is the best of 2 loops, with 1 whole beat at 60 bpm; short shows the ventricle 20% "
        "shorter, as when it is foreshortened and has a faster heart rate, 90 bpm.",
    )
