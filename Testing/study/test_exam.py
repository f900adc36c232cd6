import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import SimpleITK as sitk

from LVEFEstimatorLib import Acquisition, Analysis, Draft, Overrides, analyze, analyze_masks, measure, measure_pair
from LVEFEstimatorLib.cli.main import main
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.datasets.camus import CAMUS_VIEWS, CamusDataSet
from support.exams import get_reason_codes
from support.file_variants import PATIENT_ID, make_cine_dataset, save_dicom_dataset
from support.phantoms import PIXEL_SIZE_MM, make_half_ellipse_mask

ED_ES = Overrides.for_frames(0, 1)


def make_view(radii, lengths=(90, 76), pixel_size_mm=PIXEL_SIZE_MM, is_calibrated=True):
    masks = np.array(
        [make_half_ellipse_mask(*sizes, (300, 260), pixel_size_mm) for sizes in zip(lengths, radii, strict=True)]
    )
    acquisition = Acquisition(pixel_size_mm if is_calibrated else None)
    return Analysis(
        {LV_CAVITY: MaskSequence.from_array(masks)},
        acquisition,
        ED_ES,
        Provenance(),
        measure(masks, acquisition, ED_ES),
    )


def test_half_an_ellipsoid_with_three_axes_has_its_known_volumes():
    result = measure_pair(make_view((28, 20)), make_view((22, 17), pixel_size_mm=(0.4, 0.5)))
    volumes = 2 / 3 * np.pi * np.array([28 * 22 * 90, 20 * 17 * 76]) / 1000
    assert (result.status, (result.edv_ml, result.esv_ml)) == ("ok", pytest.approx(volumes, rel=0.02))
    assert result.ef_percent == pytest.approx(100 * (1 - volumes[1] / volumes[0]), abs=0.7)
    unknown = measure_pair(make_view((28, 20)), make_view((22, 17), pixel_size_mm=(0.4, 0.4), is_calibrated=False))
    assert (unknown.ef_percent, unknown.edv_ml) == (pytest.approx(result.ef_percent, abs=0.7), None)


def test_strain_is_the_change_in_the_borders_length():
    assert make_view((28, 28 * 0.8), (90, 72)).measurement.endocardial_strain_percent == pytest.approx(-20, abs=0.7)
    angles = np.linspace(0, np.pi, 2000)
    lengths = [
        abs(np.diff(radius * np.cos(angles) + 1j * length * np.sin(angles))).sum()
        for length, radius in ((90, 28), (84, 16))
    ]
    (beat,) = make_view((28, 16), (90, 84)).measurement.beats
    assert beat.endocardial_strain_percent == pytest.approx(100 * (lengths[1] / lengths[0] - 1), abs=0.8)


@pytest.mark.parametrize(
    ("other", "code"), [(((22, 17), (78, 66)), FindingCode.LONG_AXES_DIFFER), (((28, 20),), FindingCode.SAME_VIEW)]
)
def test_a_mismatched_pair_is_for_review(other, code):
    result = measure_pair(make_view((28, 20)), make_view(*other))
    assert result.status == "review"
    assert get_reason_codes(result)[0] is code


def test_a_pair_has_no_number_if_one_view_has_none():
    result = measure_pair(make_view((28, 20)), make_view((17, 22), (76, 90)))
    assert (result.status, result.ef_percent, result.edv_ml) == ("withheld", None, None)
    assert result.findings[0].parameters["view"] == "Two-chamber"


def test_the_model_tells_two_four_chamber_clips_from_a_true_pair(shared, model):
    stills = list(islice(CamusDataSet(shared / "camus").iterate_clips("validation"), 40))
    views = [analyze(traced.clip, model, ED_ES) for traced in stills]

    def compute_flagged_fraction(offset):
        return np.mean(
            [
                FindingCode.SAME_VIEW in get_reason_codes(measure_pair(first, other))
                for first, other in zip(views[::2], views[offset::2], strict=False)
            ]
        )

    assert compute_flagged_fraction(1) <= 0.05
    assert compute_flagged_fraction(2) >= 0.85


def run_analyze(*arguments):
    return main(["analyze", *map(str, arguments)])


def test_expert_masks_give_the_clinical_values(shared, tmp_path):
    patients = sorted((shared / "camus" / "release_2019").iterdir())
    for directory in patients:
        four_chamber, two_chamber = (tmp_path / f"{directory.name}_{name}.nii.gz" for name in CAMUS_VIEWS)
        for name, path in zip(CAMUS_VIEWS, (four_chamber, two_chamber), strict=True):
            stills = [
                sitk.ReadImage(directory / f"{directory.name}_{name}_{phase}_gt.mhd")[:, :, 0] for phase in ("ED", "ES")
            ]
            sitk.WriteImage(sitk.JoinSeries(stills), path)
        # Given masks are measured whatever the image shows, so they can stand in for it.
        assert (
            run_analyze(
                four_chamber,
                "--masks",
                four_chamber,
                "--a2c",
                two_chamber,
                "--a2c-masks",
                two_chamber,
                "--ed",
                0,
                "--es",
                1,
                "--out",
                tmp_path,
            )
            == 0
        )
        result = json.loads((tmp_path / f"{directory.name}_4CH" / "result.json").read_text())
        clinical = dict(line.split(": ") for line in (directory / "Info_4CH.cfg").read_text().splitlines())
        assert result["ef_percent"] == pytest.approx(float(clinical["LVef"]), abs=1)
        assert (result["edv_ml"], result["esv_ml"]) == pytest.approx(
            (float(clinical["LVedv"]), float(clinical["LVesv"])), rel=0.03
        )
    assert len(patients) == 3


def test_each_clip_has_its_own_beats_and_files(sample, tmp_path):
    four_chamber = save_dicom_dataset(make_cine_dataset(sample.frames), tmp_path / "four.dcm")
    two_chamber = save_dicom_dataset(make_cine_dataset(sample.frames[:-2]), tmp_path / "two.dcm")
    assert run_analyze(four_chamber, "--a2c", two_chamber, "--ed", 18, "--es", 5, "--dicom-seg", "--out", tmp_path) == 0
    result = json.loads((tmp_path / "four" / "result.json").read_text())
    assert [result[name]["beats"][0]["kind"] for name in ("a4c", "a2c")] == ["chosen", "filling"]
    assert result["method"] == "biplane-simpson"
    assert "same_view" in result["reason_codes"]
    assert (
        analyze_masks(two_chamber, tmp_path / "four" / "a2c_masks.seg.dcm").measurement.ef_percent
        == result["a2c"]["ef_percent"]
    )


@pytest.mark.parametrize("elements", [{"PatientID": "other"}, {"PatientID": "", "PatientName": "Other^One"}])
def test_clips_of_two_patients_are_refused_without_naming_either(sample, tmp_path, elements):
    four_chamber = save_dicom_dataset(make_cine_dataset(sample.frames), tmp_path / "four.dcm")
    run_analyze(
        four_chamber,
        "--a2c",
        save_dicom_dataset(make_cine_dataset(sample.frames, **elements), tmp_path / "two.dcm"),
        "--out",
        tmp_path,
    )
    text = (tmp_path / "four" / "result.json").read_text()
    assert json.loads(text)["ef_percent"] is None
    assert "different patients" in " ".join(json.loads(text)["reasons"])
    assert PATIENT_ID not in text


def test_two_patients_stay_apart_when_a_file_is_renamed(sample, model, tmp_path):
    paths = [
        save_dicom_dataset(make_cine_dataset(sample.frames, PatientID=name, StudyInstanceUID="2.25.1"), tmp_path / name)
        for name in "ab"
    ]
    four_chamber, two_chamber = (analyze(path, model) for path in paths)
    paths[1].rename(tmp_path / "renamed")
    assert get_reason_codes(result := measure_pair(four_chamber, two_chamber))[0] is FindingCode.DIFFERENT_PATIENTS
    assert result.ef_percent is None


@pytest.mark.parametrize(("study", "status"), [("2.25.1", "review"), ("2.25.2", "withheld")])
def test_clips_whose_patients_are_no_longer_known_pair_only_within_one_study(sample, model, tmp_path, study, status):
    def restore_draft(uid):
        draft = Draft.of(
            analyze(
                save_dicom_dataset(make_cine_dataset(sample.frames, StudyInstanceUID=uid), tmp_path / "a"),
                model,
            )
        )
        return Draft.from_record(json.loads(json.dumps(draft.to_record())))

    assert measure_pair(restore_draft("2.25.1"), restore_draft(study)).status == status


def test_views_whose_efs_are_far_apart_are_for_review():
    weak = make_view((22, 19.5), (90, 84))
    assert measure_pair(make_view((28, 22), (90, 80)), weak).status == "ok"
    assert get_reason_codes(measure_pair(make_view((28, 17)), weak))[0] is FindingCode.VIEW_EFS_DIFFER


@pytest.mark.parametrize(("rate", "status"), [(70, "ok"), (85, "review"), (150, "withheld")])
def test_rest_is_not_paired_with_stress(rate, status):
    views = zip((make_view((28, 20)), make_view((22, 17))), (60, rate), strict=True)
    four_chamber, two_chamber = (
        replace(first, measurement=replace(first.measurement, heart_rate_bpm=bpm)) for first, bpm in views
    )
    assert measure_pair(four_chamber, two_chamber).status == status


def test_swapped_views_are_named(shared, model):
    views = [
        analyze(traced.clip, model, ED_ES)
        for traced in islice(CamusDataSet(shared / "camus").iterate_clips("validation"), 20)
    ]
    pairs = list(zip(views[::2], views[1::2], strict=True))
    assert not any(
        FindingCode.SWAPPED_VIEWS in get_reason_codes(measure_pair(four_chamber, two_chamber))
        for four_chamber, two_chamber in pairs
    )
    assert (
        sum(
            FindingCode.SWAPPED_VIEWS in get_reason_codes(measure_pair(two_chamber, four_chamber))
            for four_chamber, two_chamber in pairs
        )
        >= 8
    )
