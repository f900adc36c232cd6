"""Selecting a study's loops, and keeping its row current while its clips' results change."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from LVEFEstimatorLib import Analysis, InputError, Overrides, measure, read_clip, write_results
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.core.study_label import StudyLabel
from LVEFEstimatorLib.pipeline.publication import publish_results
from LVEFEstimatorLib.storage.record_codec import read_record, write_record
from LVEFEstimatorLib.storage.repository import ResultsRepository
from support.commands import read_csv_rows, read_result_json, read_summary_rows, run_lvef
from support.pacs import make_patient_header, write_jpeg_cine
from support.phantoms import PIXEL_SIZE_MM, make_half_ellipse_mask, simulate_volume_curve


def add_result(output_directory, name, view, length=80, radius=22, ef=60, bpm=60, key="one", **provenance_fields):
    """Write the result of a ventricle of constant length, as if the model had segmented it."""
    volumes, _ = simulate_volume_curve([1] * 3, 12, 1, 1 - ef / 100)
    masks = np.array([make_half_ellipse_mask(length, radius * volume**0.5) for volume in volumes])
    path = write_jpeg_cine(
        output_directory.parent / "in" / name,
        masks.view(np.uint8) * 99,
        make_patient_header(1),
        12 * bpm / 60,
        PIXEL_SIZE_MM[0],
    )
    acquisition, provenance = read_clip(path).acquisition, Provenance("phantom", view=view, **provenance_fields)
    analysis = Analysis(
        {LV_CAVITY: MaskSequence.from_array(masks)},
        acquisition,
        Overrides(),
        provenance,
        measure(masks, acquisition, None, provenance),
    )
    record = write_results(analysis, output_directory / name)
    write_record(record.with_identity(study=StudyLabel(key, key)), output_directory / name / "result.json")


def publish_study_rows(output_directory, *options):
    assert run_lvef("results", output_directory, *options) == 0
    return read_csv_rows(output_directory / "studies.csv")


@pytest.fixture
def output_directory(tmp_path):
    add_result(output_directory := tmp_path / "out", "four", "a4c")
    add_result(output_directory, "two", "a2c", radius=25)
    return output_directory


def test_the_biplane_volume_is_that_of_the_ellipsoid(output_directory):
    (row,) = publish_study_rows(output_directory)
    assert (row["status"], row["method"], row["folder"]) == ("ok", "biplane-simpson", "studies/one")
    assert float(row["edv_ml"]) == pytest.approx(2 / 3 * np.pi * 2.2 * 2.5 * 8, rel=0.03)
    assert float(row["ef_percent"]) == pytest.approx(60, abs=2)
    assert len(read_summary_rows(output_directory)) == 2
    assert "patient_id" not in row


def test_one_view_is_used_alone_rather_than_with_a_loop_under_stress_or_with_colour(tmp_path):
    for key, options in (("none", None), ("stress", {"bpm": 130}), ("colour", {"colour_flow": True})):
        add_result(tmp_path / "out", f"{key}4", "a4c", key=key)
        add_result(tmp_path / "out", f"{key}2", "a2c" if options else "a3c", radius=25, key=key, **options or {})
    rows_by_study = {row["study"]: row for row in publish_study_rows(tmp_path / "out")}
    for key, expected_text in (
        ("none", "no two-chamber loop gives"),
        ("stress", "like heart rate"),
        ("colour", "colour flow"),
    ):
        assert (rows_by_study[key]["method"], rows_by_study[key]["folder"], rows_by_study[key]["a2c_source"]) == (
            "area-length",
            f"{key}4",
            "",
        )
        assert "four-chamber view alone" in rows_by_study[key]["reasons"]
        assert expected_text in rows_by_study[key]["reasons"]


def test_a_loop_of_the_other_orientation_is_taken_for_a_three_chamber_view(output_directory):
    add_result(output_directory, "long axis", "a4c", length=90, ef=40, orientation="mirrored")
    (row,) = publish_study_rows(output_directory)
    assert (row["a4c_folder"], row["a4c_other_loops"], row["status"]) == ("four", "0", "ok")
    assert "three-chamber" in row["why_chosen"]


def test_loops_that_disagree_are_for_review_and_a_readers_choice_wins(output_directory):
    add_result(output_directory, "short", "a4c", length=74, ef=35)
    (row,) = publish_study_rows(output_directory)
    assert (row["a4c_folder"], row["status"], row["a4c_other_loops"]) == ("four", "review", "1")
    assert float(row["a4c_other_ef_min_percent"]) == pytest.approx(35, abs=2)
    for name in ("short", "four", "short"):
        ResultsRepository(output_directory).select_study_clip(output_directory / name, "a4c")
        (row,) = publish_study_rows(output_directory)
        assert row["a4c_folder"] == name
        assert "reader's choice" in row["why_chosen"]
        assert read_result_json(output_directory / row["folder"])["a4c"]["source"] == row["a4c_source"]


@pytest.mark.parametrize("mask_path", ["two/masks.seg.nrrd", "studies/one/a2c_masks.seg.nrrd"])
def test_the_study_follows_a_correction_wherever_it_is_saved(output_directory, mask_path):
    (before,) = publish_study_rows(output_directory)
    frame = read_result_json(output_directory / "two")["beats"][0]["es_frame"]
    image = sitk.ReadImage(output_directory / mask_path)
    masks = sitk.GetArrayFromImage(image)
    masks[frame] = make_half_ellipse_mask(80, 19)
    (edited := sitk.GetImageFromArray(masks)).CopyInformation(image)
    sitk.WriteImage(edited, output_directory / mask_path)
    (after,) = publish_study_rows(output_directory)
    assert float(after["ef_percent"]) < float(before["ef_percent"]) - 2
    assert after["reviewed"] == "corrected"
    assert read_result_json(output_directory / "two")["corrected"]
    assert not read_result_json(output_directory / "four")["corrected"]
    assert read_result_json(output_directory / "studies" / "one")["ef_percent"] == pytest.approx(
        float(after["ef_percent"]), abs=1e-3
    )
    assert publish_study_rows(output_directory, "--reader", "model")[0]["ef_percent"] == before["ef_percent"]


def test_a_result_of_an_earlier_release_is_paired_too(output_directory):
    (before,) = publish_study_rows(output_directory)
    path = output_directory / "two" / "result.json"
    write_record(read_record(path).with_measurement(plane=None), path)
    assert publish_study_rows(output_directory) == [before]


def test_the_users_cells_stay_and_a_deleted_clip_removes_the_pair(output_directory):
    publish_study_rows(output_directory)
    header, line = (output_directory / "studies.csv").read_text().splitlines()
    (output_directory / "studies.csv").write_text(f"outcome,{header}\nalive,{line}\n")
    shutil.rmtree(output_directory / "two")
    (row,) = publish_study_rows(output_directory)
    assert (row["outcome"], row["method"]) == ("alive", "area-length")
    assert not (output_directory / "studies").exists()


def test_a_pairs_file_that_is_open_elsewhere_stops_no_table(output_directory, monkeypatch):
    publish_study_rows(output_directory)
    add_result(output_directory, "longer", "a4c", length=86)
    replace_file = Path.replace

    def replace_or_fail(path, target):
        if Path(target).parent.name == "one":
            raise PermissionError
        return replace_file(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_or_fail)
        assert run_lvef("results", output_directory) == 1
    assert read_csv_rows(output_directory / "studies.csv")[0]["a4c_folder"] == "longer"
    assert len(read_summary_rows(output_directory)) == 3
    assert (
        publish_study_rows(output_directory)[0]["a4c_source"]
        == read_result_json(output_directory / "studies" / "one")["source"]
    )


def test_another_programs_table_is_not_overwritten(output_directory):
    (output_directory / "studies.csv").write_text("study,site\n1,2\n")
    with pytest.raises(InputError, match="another program's"):
        publish_results(ResultsRepository(output_directory))
    assert (output_directory / "studies.csv").read_text() == "study,site\n1,2\n"
    assert len(read_summary_rows(output_directory)) == 2
