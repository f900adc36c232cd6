"""Indexed volumes and grades, against the tables of Lang et al., J Am Soc Echocardiogr 2015;28:1-39."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from LVEFEstimatorLib import Acquisition, Overrides, measure
from LVEFEstimatorLib.core.body import PatientBody
from LVEFEstimatorLib.core.clip import ClipSource
from LVEFEstimatorLib.core.ef_classes import grade_ef, grade_ventricle_size
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.export.result_text import format_grading_basis, format_headline, format_secondary_values
from LVEFEstimatorLib.io.dicom.body import read_body_metrics
from LVEFEstimatorLib.study.exam import measure_biplane
from LVEFEstimatorLib.utils.errors import InputError
from support.exams import get_finding_codes
from support.phantoms import (
    PIXEL_SIZE_MM,
    make_half_ellipse_mask,
    make_ventricle_mask,
    measure_volume_curve,
    simulate_volume_curve,
)

WOMAN = PatientBody(160, 62.5, "female")


def measure_stills(body=WOMAN, edv_ml=120, esv_ml=59, **overrides):
    masks, acquisition = (
        np.array([make_ventricle_mask(edv_ml), make_ventricle_mask(esv_ml)]),
        Acquisition(PIXEL_SIZE_MM, source=ClipSource(body=body)),
    )
    return measure(masks, acquisition, replace(Overrides.for_frames(0, 1), **overrides))


@pytest.mark.parametrize(
    ("grade", "sex", "ranges"),
    [
        (grade_ef, "male", {"normal": (52, 72), "mildly abnormal": (41, 51), "moderately abnormal": (30, 40)}),
        (grade_ef, "female", {"normal": (54, 74), "mildly abnormal": (41, 53), "moderately abnormal": (30, 40)}),
        (
            grade_ventricle_size,
            "male",
            {"normal": (34, 74), "mildly dilated": (75, 89), "moderately dilated": (90, 100)},
        ),
        (
            grade_ventricle_size,
            "female",
            {"normal": (29, 61), "mildly dilated": (62, 70), "moderately dilated": (71, 80)},
        ),
    ],
)
def test_a_grade_spans_the_guidelines_range_of_rounded_numbers(grade, sex, ranges):
    for name, (low, high) in ranges.items():
        assert (
            grade(low - 0.51, sex) != grade(low - 0.5, sex) == name == grade(high + 0.49, sex) != grade(high + 0.5, sex)
        )
    assert (grade_ef(29, sex), grade_ventricle_size(101, sex)) == ("severely abnormal", "severely dilated")


def test_a_womans_51_percent_is_mildly_abnormal_and_her_volumes_are_indexed():
    result = measure_volume_curve(*simulate_volume_curve([1] * 4, 30, 120, 58.8), source=ClipSource(body=WOMAN))
    assert format_headline(result) == "EF 51% (area-length), mildly abnormal"
    assert result.failure_class == "preserved"
    assert result.bsa_m2 == pytest.approx(5 / 3)
    assert (result.edv_index_ml_m2, result.esv_index_ml_m2) == pytest.approx((72, 35.3), abs=0.2)
    assert {"EDV 120 ml (72 ml/m2)", "size moderately dilated"} < set(format_secondary_values(result, None))
    assert "for women. Those are for biplane" in " ".join(format_grading_basis(result))


@pytest.mark.parametrize("body", [replace(WOMAN, child=True), PatientBody(110, 19, "male"), PatientBody(160, 62.5)])
def test_a_child_or_a_patient_of_unknown_sex_is_indexed_but_not_graded(body):
    result = measure_stills(body)
    assert result.edv_index_ml_m2
    assert (result.ef_grade, result.size_grade) == (None, None)
    assert format_headline(result).endswith("preserved")
    assert ("child" in " ".join(format_grading_basis(result))) == bool(body.sex)


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ({"PatientSize": "1.6", "PatientWeight": "62.5", "PatientSex": "F", "PatientAge": "018Y"}, WOMAN),
        ({"PatientSize": "160", "PatientWeight": "62,5", "PatientSex": "f"}, WOMAN),
        ({"PatientSize": "0", "PatientWeight": "0.000", "PatientSex": "O"}, PatientBody()),
        ({"PatientSize": "tall", "PatientWeight": "NaN", "PatientAge": "old", "PatientBirthDate": "0"}, PatientBody()),
        ({"PatientSize": "-1.7", "PatientWeight": "70000", "PatientSex": ""}, PatientBody()),
        ({"PatientSize": "1.7\\1.8", "PatientWeight": "inf"}, PatientBody()),
        ({"PatientAge": "017Y"}, PatientBody(child=True)),
        ({"PatientAge": "030M"}, PatientBody(child=True)),
        ({"PatientAge": "000D", "PatientWeight": "3.4"}, PatientBody(None, 3.4, child=True)),
        ({"PatientAge": "000Y", "PatientWeight": "80"}, PatientBody(None, 80)),
        ({"PatientAge": "000Y", "PatientBirthDate": "19600101", "StudyDate": "20200101"}, PatientBody()),
        ({"PatientBirthDate": "20020602", "StudyDate": "20200601"}, PatientBody(child=True)),
        ({"PatientBirthDate": "20020602", "StudyDate": "20200602"}, PatientBody()),
        ({"PatientBirthDate": "19600101", "StudyDate": "19000101"}, PatientBody()),
    ],
)
def test_only_plausible_header_values_are_read(elements, expected, caplog):
    header = Dataset()
    for keyword, text in elements.items():
        header[keyword] = RawDataElement(Tag(keyword), None, len(text), text.encode(), 0, True, True)
    assert read_body_metrics(header) == expected
    assert not caplog.text


def test_a_height_in_inches_indexes_nothing_and_says_so():
    result = measure_stills(PatientBody(68, 80, "male"))
    assert (result.bsa_m2, result.size_grade) == (None, None)
    assert "cannot both be right" in format_grading_basis(result)[0]


def test_body_overrides_replace_single_values_and_are_no_correction():
    overrides = Overrides(body=PatientBody(weight_kg=90, sex="male"))
    stored = Overrides.from_record(json.loads(json.dumps(overrides.to_record())))
    assert stored == overrides == overrides.without_corrections()
    assert not overrides.has_corrections
    result = measure_volume_curve(*simulate_volume_curve([1] * 3, 30), overrides, source=ClipSource(body=WOMAN))
    assert result.body == PatientBody(160, 90, "male")
    assert result.bsa_m2 == pytest.approx(2)
    with pytest.raises(InputError, match="height must be from 20 to 260 cm"):
        Overrides(body=PatientBody(1.6)).validate_values(2)


def test_a_pair_is_indexed_by_its_own_volumes_and_not_graded_if_its_clips_disagree_on_the_sex():
    four_chamber = measure_stills(PatientBody(sex="female"))
    pair = measure_biplane(four_chamber, measure_stills(PatientBody(160, 62.5), 100, 40))
    assert pair.edv_index_ml_m2 == pytest.approx(pair.edv_ml * 0.6)
    assert pair.simpson_ef_percent is None
    assert (
        format_headline(pair, True)
        == f"Biplane EF {pair.ef_percent:.0f}% (Simpson), {grade_ef(pair.ef_percent, 'female')}"
    )
    assert measure_biplane(four_chamber, measure_stills(PatientBody(sex="male"), 100, 40)).ef_grade is None


def test_either_method_gives_the_others_numbers_beside_its_own():
    # Its end-systole has a narrow apex, so the two methods differ.
    waisted = make_half_ellipse_mask(70, 12) | (make_half_ellipse_mask(70, 22) & (np.arange(160) > 95)[:, None])
    masks = np.array([make_half_ellipse_mask(80, 26), waisted])
    by_area, by_discs = (
        measure(masks, Acquisition(PIXEL_SIZE_MM), replace(Overrides.for_frames(0, 1), method=method))
        for method in ("area-length", "simpson")
    )
    assert abs(by_area.ef_percent - by_discs.ef_percent) > 1
    for name in ("ef_percent", "edv_ml", "esv_ml"):
        for result in (by_area, by_discs):
            assert getattr(result, f"simpson_{name}") == pytest.approx(getattr(by_discs, name))
            assert getattr(result, f"area_length_{name}") == pytest.approx(getattr(by_area, name))
    assert f"Simpson EF {by_discs.ef_percent:.0f}%" in format_secondary_values(by_area, None)
    assert "(Simpson)" in format_headline(by_discs)


@pytest.mark.parametrize("beats", [1, 2, 3])
def test_fewer_than_three_beats_get_a_note_and_stay_ok(beats):
    result = measure_volume_curve(*simulate_volume_curve([1] * (beats + 1), 30))
    assert (len(result.used_beats), result.status) == (beats, "ok")
    assert (FindingCode.FEW_BEATS in get_finding_codes(result)) == (beats < 3)
