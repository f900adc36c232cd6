import shutil
from unittest.mock import ANY

import pytest

from LVEFEstimatorLib import analyze_masks
from support import file_variants
from support.commands import (
    read_csv_rows,
    read_result_json,
    read_result_without_provenance,
    read_summary_rows,
    run_lvef,
    write_sample_copies,
)
from support.desktop import actions
from support.phantoms import COMPLETE_BEAT_INDICES
from support.result_edits import SimulatedReaderSession, overwrite_masks_externally, rewrite_as_excel_csv

# The progress bar of the command that makes the cohort.
pytestmark = pytest.mark.slicer_logs("clip/s")


@pytest.fixture(scope="module")
def analyzed_cohort(tmp_path_factory, sample):
    """The directory in which the cohort was analysed, and a backup of it."""
    directory = tmp_path_factory.mktemp("cohort")
    write_sample_copies(directory, "clips/b.dcm")
    dataset = file_variants.make_cine_dataset(sample.frames[COMPLETE_BEAT_INDICES])
    file_variants.save_dicom_dataset(dataset, directory / "clips" / "a.dcm")
    (directory / "clips" / "c.avi").touch()
    run_lvef("analyze", directory / "clips", "--out", directory / "results" / "out", "--dicom-seg", "--workers", 1)
    return directory, shutil.copytree(directory, tmp_path_factory.mktemp("backup") / "cohort")


@pytest.fixture
def results_directory(analyzed_cohort):
    """A results directory whose review order is b, then a. It is restored in place, as results hold absolute paths."""
    directory, backup = analyzed_cohort
    shutil.rmtree(directory)
    return shutil.copytree(backup, directory) / "results" / "out"


def list_case_labels(desktop):
    return [desktop.ui.cohortBox.itemText(index) for index in range(desktop.ui.cohortBox.count)]


def paint_end_systole(desktop):
    live_draft = desktop.panel.context.live_draft
    live_draft.cine.go_to_frame(live_draft.draft.measurement.beats[0].es_frame)
    actions.paint_stroke(
        actions.create_segment_editor_logic(live_draft), actions.widen_mask(actions.export_displayed_mask(live_draft))
    )


def read_row(results_directory, name):
    return next(row for row in read_summary_rows(results_directory) if row["folder"] == name)


def test_accepting_and_correcting_update_the_files_and_the_row(desktop, results_directory):
    before, files = read_result_json(results_directory / "b"), set(results_directory.glob("*/*"))
    desktop.ui.readerEdit.text = "Ann"
    desktop.click_button("openCohortButton", results_directory)
    assert list_case_labels(desktop) == ["b.dcm: review", "a.dcm: ok"]
    assert desktop.panel.context.draft.measurement.ef_percent == before["ef_percent"]
    assert actions.export_displayed_mask(desktop.panel.context.live_draft).any()
    assert read_result_json(results_directory / "b") == before
    node_count = len(actions.get_node_ids())
    changed_fields = {"reviewed": "accepted", "mask_files": ANY}
    expected_result = read_result_without_provenance(results_directory / "b") | changed_fields

    desktop.click_button("acceptButton")
    assert read_result_json(results_directory / "b")["study"] == before["study"]
    assert read_result_without_provenance(results_directory / "b") == expected_result
    assert read_row(results_directory, "b")["reviewed"] == "accepted"
    assert desktop.ui.cohortBox.currentIndex == 1
    assert len(actions.get_node_ids()) < node_count

    automatic_ef_percent = read_result_json(results_directory / "a")["ef_percent"]
    paint_end_systole(desktop)
    desktop.wait_until_idle()
    corrected_ef_percent = desktop.panel.context.draft.measurement.ef_percent
    assert corrected_ef_percent < automatic_ef_percent
    assert float(read_row(results_directory, "a")["ef_percent"]) == pytest.approx(corrected_ef_percent, abs=1e-3)
    for name in ("masks.seg.nrrd", "masks.seg.dcm"):
        assert (
            analyze_masks(
                read_result_json(results_directory / "a")["source"], results_directory / "a" / name
            ).measurement.ef_percent
            == corrected_ef_percent
        )
    assert list_case_labels(desktop) == [
        "b.dcm: review, accepted by Ann",
        f"a.dcm: {read_row(results_directory, 'a')['status']}, corrected by Ann",
    ]
    assert f"{corrected_ef_percent:.1f}" in (results_directory / "report.html").read_text(encoding="utf-8")
    assert set(results_directory.glob("*/*")) == files | {results_directory / "a" / "model_masks.seg.nrrd"}

    run_lvef(
        "analyze", results_directory.parents[1] / "clips", "--out", results_directory, "--overwrite", "--workers", 1
    )
    assert (read_result_json(results_directory / "a")["ef_percent"], read_row(results_directory, "b")["reviewed"]) == (
        corrected_ef_percent,
        "accepted",
    )
    assert desktop.ui.messageLabel.text == ""
    desktop.click_button("openCohortButton", results_directory)
    assert len(desktop.logic.workspace.live_drafts) == 1


@pytest.mark.parametrize("leave_action", ["next clip", "close the scene", "quit"])
def test_a_stroke_just_before_leaving_is_saved(desktop, results_directory, leave_action):
    desktop.click_button("openCohortButton", results_directory)
    paint_end_systole(desktop)
    {
        "next clip": lambda: desktop.click_button("nextClipButton"),
        "close the scene": lambda: desktop.scene.Clear(0),
        "quit": desktop.reset,
    }[leave_action]()
    assert (read_result_json(results_directory / "b")["corrected"], read_row(results_directory, "b")["reviewed"]) == (
        True,
        "corrected",
    )


def list_revisions(results_directory):
    return [
        (row["read_by"], row["reviewed"])
        for row in read_csv_rows(results_directory / "readings.csv")
        if row["folder"] == "b"
    ]


def test_what_others_save_meanwhile_stays_beside_the_readers_revision(desktop, results_directory):
    desktop.ui.readerEdit.text = "Ann"
    desktop.click_button("openCohortButton", results_directory)
    run_lvef(
        "analyze",
        results_directory.parents[1] / "clips" / "b.dcm",
        "--out",
        results_directory,
        "--overwrite",
        "--method",
        "simpson",
    )
    SimulatedReaderSession(results_directory / "b", "Bob").correct().save()
    for _ in range(2):
        paint_end_systole(desktop)
        desktop.wait_until_idle()
    assert list_revisions(results_directory) == [
        ("model", ""),
        ("model", ""),
        ("Bob", "corrected"),
        ("Ann", "corrected"),
    ]
    assert read_result_json(results_directory / "b")["ef_percent"] == desktop.panel.context.draft.measurement.ef_percent


def test_a_second_reader_can_revert_what_was_changed_before_and_the_first_revision_stays(desktop, results_directory):
    automatic_result = read_result_json(results_directory / "b")
    overwrite_masks_externally(results_directory / "b")
    rewrite_as_excel_csv(results_directory / "results.csv")
    desktop.ui.readerEdit.text = "Bob"
    desktop.click_button("openCohortButton", results_directory)
    assert list_case_labels(desktop) == ["a.dcm: ok", "b.dcm: review, corrected by another program"]
    desktop.click_button("nextClipButton")
    desktop.panel.context.live_draft.cine.go_to_frame(automatic_result["beats"][0]["es_frame"])
    desktop.click_button("revertButton")
    assert read_result_json(results_directory / "b")["ef_percent"] == automatic_result["ef_percent"]
    assert [reader for reader, _ in list_revisions(results_directory)] == ["model", "another program", "Bob"]


@pytest.mark.parametrize("slicer_restarts", [False, True])
def test_a_review_resumes_in_a_reopened_scene(desktop, results_directory, tmp_path, slicer_restarts):
    desktop.click_button("openCohortButton", results_directory)
    before = read_result_json(results_directory / "b")
    actions.save_scene(tmp_path / "scene.mrb")
    if slicer_restarts:
        desktop.reset()
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    assert "saved as you work" in desktop.ui.cohortLabel.text
    assert read_result_json(results_directory / "b") == before
    paint_end_systole(desktop)
    desktop.wait_until_idle()
    assert (
        read_result_json(results_directory / "b")["ef_percent"]
        == desktop.panel.context.draft.measurement.ef_percent
        < before["ef_percent"]
    )


def test_the_panel_says_when_changes_to_the_displayed_clip_are_not_saved(desktop, results_directory, tmp_path):
    desktop.click_button("openCohortButton", results_directory)
    actions.save_scene(tmp_path / "scene.mrb")
    shutil.rmtree(results_directory / "b")
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    assert "no longer saved" in desktop.ui.messageLabel.text
    assert "are not saved" in desktop.ui.cohortLabel.text
    desktop.click_button("nextClipButton")
    assert "saved as you work" in desktop.ui.cohortLabel.text
    desktop.click_button("loadSampleButton")
    assert "are not saved" in desktop.ui.cohortLabel.text


def test_moved_clips_are_asked_for_and_another_clip_of_the_same_name_is_not_taken(
    desktop, results_directory, sample, tmp_path
):
    shutil.move(clips_directory := results_directory.parents[1] / "clips", tmp_path / "moved")
    clips_directory.mkdir()
    file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames), clips_directory / "b.dcm")
    desktop.click_button("openCohortButton", results_directory, "")
    assert "moved or changed" in desktop.ui.messageLabel.text
    assert desktop.panel.context.live_draft is None
    desktop.click_button("openCohortButton", results_directory, tmp_path / "moved")
    desktop.click_button("acceptButton")
    assert (len(read_summary_rows(results_directory)), read_row(results_directory, "b")["reviewed"]) == (3, "accepted")


def test_a_biplane_result_opens_with_its_partner(desktop, tmp_path, sample):
    four_chamber, two_chamber = (
        file_variants.save_dicom_dataset(file_variants.make_cine_dataset(frames), tmp_path / name)
        for name, frames in (("four.dcm", sample.frames), ("two.dcm", sample.frames[1:, :, 8:]))
    )
    run_lvef("analyze", four_chamber, "--a2c", two_chamber, "--out", tmp_path / "out")
    before = read_result_json(tmp_path / "out" / "four")
    desktop.click_button("openCohortButton", tmp_path / "out")
    assert desktop.ui.efLabel.text.startswith(f"Biplane EF {before['ef_percent']:.0f}%")
    desktop.ui.clipSelector.setCurrentNode(desktop.ui.partnerSelector.currentNode())
    paint_end_systole(desktop)
    desktop.wait_until_idle()
    after = read_result_json(tmp_path / "out" / "four")
    assert after["a4c"] == before["a4c"]
    assert after["a2c"]["corrected"]
    assert after["ef_percent"] < before["ef_percent"]


def test_accepting_a_withheld_clip_gives_it_no_number(desktop, shared, tmp_path):
    run_lvef("analyze", shared / "cines" / "not_apical" / "acuson_long_axis.dcm", "--out", tmp_path)
    desktop.click_button("openCohortButton", tmp_path)
    desktop.click_button("acceptButton")
    (row,) = read_summary_rows(tmp_path)
    assert desktop.ui.efLabel.text == "No EF"
    assert (row["status"], row["ef_percent"], row["reviewed"]) == ("withheld", "", "accepted")


def test_a_directory_without_results_gets_a_message(desktop, tmp_path):
    desktop.click_button("openCohortButton", tmp_path)
    assert "holds no results" in desktop.ui.messageLabel.text


@pytest.mark.usefixtures("vgg16")
def test_a_visual_estimate_is_saved_and_is_no_review(desktop, results_directory):
    desktop.click_button("openCohortButton", results_directory)
    desktop.click_button("visualButton")
    assert read_row(results_directory, "b")["visual_estimate_ef_percent"]
    assert read_result_json(results_directory / "b")["reviewed"] is None


def test_a_row_that_could_not_be_written_is_written_later(desktop, results_directory):
    desktop.click_button("openCohortButton", results_directory)
    table_content = (results_directory / "results.csv").read_bytes()
    (results_directory / "results.csv").write_text("name,value")
    paint_end_systole(desktop)
    desktop.wait_until_idle()
    assert "another program" in desktop.ui.messageLabel.text
    assert read_result_json(results_directory / "b")["corrected"]
    (results_directory / "results.csv").write_bytes(table_content)
    desktop.click_button("nextClipButton")
    assert (read_row(results_directory, "b")["reviewed"], desktop.ui.messageLabel.text) == ("corrected", "")


def test_the_next_clip_is_preloaded_and_one_key_accepts_and_shows_it_before_anything_is_saved(
    desktop, results_directory
):
    desktop.click_button("openCohortButton", results_directory)
    first, preloaded = desktop.logic.workspace.live_drafts
    assert desktop.panel.context.live_draft is first
    assert not preloaded.segmentation.GetDisplayNode().GetVisibility2D()
    desktop.ui.acceptButton.click()
    desktop.wait_until(lambda: desktop.panel.context.live_draft is preloaded)
    assert read_result_json(results_directory / "b")["reviewed"] is None
    desktop.wait_until_idle()
    desktop.drag_handle("LVEF_primary_ES", 3, (-6, 0))
    desktop.press_key("A")
    assert [read_result_json(results_directory / name)["reviewed"] for name in "ab"] == ["accepted"] * 2
    assert read_result_json(results_directory / "a")["corrected"]
    assert "2 reviewed" in desktop.ui.cohortLabel.text


def test_a_clip_that_changed_after_it_was_preloaded_is_loaded_again(desktop, results_directory):
    desktop.click_button("openCohortButton", results_directory)
    SimulatedReaderSession(results_directory / "a", "Bob").correct().save()
    desktop.press_key("PgDown")
    assert desktop.panel.context.draft.measurement.ef_percent == read_result_json(results_directory / "a")["ef_percent"]
    assert desktop.panel.context.draft.has_corrections


def test_the_readers_name_is_asked_once(desktop, results_directory):
    desktop.ui.readerEdit.text = ""
    desktop.click_button("openCohortButton", results_directory, "Ann")
    desktop.reload_module()
    desktop.click_button("openCohortButton", results_directory)
    assert "Reading as Ann" in desktop.ui.cohortLabel.text


def test_a_blind_reader_sees_the_models_outlines_and_their_own_and_never_the_first_readers(desktop, results_directory):
    automatic_ef_percent = read_result_json(results_directory / "b")["ef_percent"]
    SimulatedReaderSession(results_directory / "b", "Ann").correct().save()
    first_ef_percent = read_result_json(results_directory / "b")["ef_percent"]
    desktop.click_button("openCohortButton", results_directory)
    assert "by Ann" in list_case_labels(desktop)[1]
    desktop.click_button("blindBox", "Bob")
    draft = desktop.panel.context.draft
    assert list_case_labels(desktop) == ["b.dcm: review", "a.dcm: ok"]
    assert "0 reviewed" in desktop.ui.cohortLabel.text
    assert draft.measurement.ef_percent == automatic_ef_percent != first_ef_percent
    assert not draft.has_corrections
    desktop.drag_handle("LVEF_primary_ED", 3, (-6, 0))
    blind_ef_percent = desktop.panel.context.draft.measurement.ef_percent
    desktop.click_button("acceptButton")
    assert list_revisions(results_directory) == [("model", ""), ("Ann", "corrected"), ("Bob", "accepted")]

    SimulatedReaderSession(results_directory / "b", "Ann").correct().save()
    desktop.click_button("openCohortButton", results_directory)
    desktop.click_button("nextClipButton")
    assert list_case_labels(desktop)[1].endswith("accepted by Bob")
    assert desktop.panel.context.draft.measurement.ef_percent == blind_ef_percent
