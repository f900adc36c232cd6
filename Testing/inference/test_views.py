"""Every clip and still is given its view."""

import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Clip, analyze, read_clip
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import has_finding
from LVEFEstimatorLib.core.provenance import Provenance

THREE_CHAMBER_CODES = FindingCode.THREE_CHAMBER_VIEW, FindingCode.MIRRORED_OR_THREE_CHAMBER


def read_first_beat(path):
    return Clip(read_clip(path).frames[:56:2])


def test_the_sample_has_four_chambers_and_a_blank_clip_is_another_view(sample_analysis, model):
    assert sample_analysis.provenance.view == "a4c"
    assert analyze(Clip(np.zeros((3, 80, 80), np.uint8)), model).provenance.view == "other"


def test_the_view_is_stored_and_older_records_have_none(sample_analysis):
    record = sample_analysis.provenance.to_record()
    assert Provenance.from_record(record).view == "a4c"
    del record["view"]
    assert Provenance.from_record(record).view is None


def test_a_ventricle_on_the_left_is_for_review_until_the_user_says_that_the_clip_is_mirrored(sample, model):
    mirrored = Clip(sample.frames[::3, :, ::-1], Acquisition(frame_times_s=sample.acquisition.frame_times_s[::3]))
    detected, given = (analyze(mirrored, model, orientation=value).provenance for value in (None, "mirrored"))
    assert has_finding(detected.findings, FindingCode.MIRRORED_OR_THREE_CHAMBER)
    assert not has_finding(given.findings, FindingCode.MIRRORED_OR_THREE_CHAMBER)


@pytest.mark.parametrize("name", ["a4c", "a2c", "a3c", "plax", "psax_aortic", "psax_mitral"])
def test_a_studys_views_are_classified_and_only_the_apical_ones_measured(shared, model, name):
    analysis = analyze(read_first_beat(shared / "cines" / "study" / name), model)
    assert analysis.provenance.view == (name if name.startswith("a") else "other")
    assert (analysis.measurement.ef_percent is None) == name.startswith("p")
    assert any(has_finding(analysis.measurement.findings, code) for code in THREE_CHAMBER_CODES) == (name == "a3c")
