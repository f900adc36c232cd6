import shutil

import pytest

from LVEFEstimatorLib import read_clip
from support.commands import read_csv_rows, read_result_json, run_lvef
from support.desktop import actions
from support.pacs import make_patient_header, write_jpeg_cine, write_stub_structured_report

pytestmark = pytest.mark.slicer_logs("clip/s", "s/clip")


@pytest.fixture(scope="module")
def study(shared, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pacs") / "P1"
    for name, view, frame_slice in (
        ("IM1", "psax_mitral", slice(8)),
        ("IM2", "a4c", slice(28)),
        ("IM3", "a4c", slice(None)),
        ("IM4", "a2c", slice(None)),
    ):
        frames = read_clip(shared / "cines" / "study" / view).frames[::2, ::2, ::2]
        write_jpeg_cine(directory / name, frames[frame_slice], make_patient_header(1), 25, 0.618)
    write_stub_structured_report(directory / "SR", make_patient_header(1))
    return directory


def get_tile_buttons(desktop):
    return desktop.panel._cohort_section._study_section._buttons


def get_tile_labels(desktop):
    return {directory.name: button.text.rpartition(" ")[0] for directory, button in get_tile_buttons(desktop).items()}


def load_study(desktop, action_index, *answers):
    desktop.dialog_answers += answers
    desktop.ui.loadStudyButton.menu().actions()[action_index].trigger()
    desktop.wait_until_idle()


def get_displayed_ef_percent(desktop):
    workspace = desktop.logic.workspace
    return workspace.get_exam(workspace.primary_cine).measurement.ef_percent


def paint_end_systole(desktop, role):
    live_draft = desktop.logic.workspace.live_drafts_by_role[role]
    live_draft.cine.pause_playback()
    live_draft.cine.go_to_frame(live_draft.draft.measurement.used_beats[0].es_frame)
    actions.paint_stroke(
        actions.create_segment_editor_logic(live_draft), actions.widen_mask(actions.export_displayed_mask(live_draft))
    )
    desktop.wait_until_idle()


def check_study_row(desktop, results_directory):
    (row,) = read_csv_rows(results_directory / "studies.csv")
    assert float(row["ef_percent"]) == pytest.approx(get_displayed_ef_percent(desktop), abs=1e-3)
    assert desktop.ui.messageLabel.text == ""
    assert desktop.ui.efLabel.text.startswith("Biplane EF")
    return row


def test_a_study_opens_with_its_pair_and_its_row_follows_clicks_corrections_and_scenes(desktop, study, tmp_path):
    desktop.ui.readerEdit.text, desktop.ui.exportPath.currentPath, results_directory = "Ann", "", tmp_path / "out"
    load_study(desktop, 0, study, results_directory)
    assert get_tile_labels(desktop) == {"IM2": "A4C", "IM3": "✓ A4C", "IM4": "✓ A2C", "IM1": "Other"}
    assert check_study_row(desktop, results_directory)["a4c_folder"] == "IM3"
    assert desktop.ui.cohortBox.count == 1

    before = get_displayed_ef_percent(desktop)
    paint_end_systole(desktop, "a2c")
    assert check_study_row(desktop, results_directory)["reviewed"] == "corrected"
    assert get_displayed_ef_percent(desktop) < before
    get_tile_buttons(desktop)[results_directory / "IM2"].click()
    desktop.wait_until_idle()
    assert check_study_row(desktop, results_directory)["a4c_folder"] == "IM2"
    assert get_tile_labels(desktop)["IM2"] == "✓ A4C"
    assert desktop.logic.workspace.live_drafts_by_role["a2c"].draft.has_corrections
    assert len(desktop.logic.workspace.live_drafts) == 2
    for tag in ("LVEF_primary_ED", "LVEF_a2c_ES"):
        # The handles are drawn where a click finds them, though the views have just changed their size.
        view, pixels = desktop.views[tag], desktop.grab_pixels(tag)
        x, y = view.to_screen(view.outline.handles[3]).round().astype(int)
        assert pixels[-1 - y, x].min() > 240

    actions.save_scene(tmp_path / "scene.mrb")
    desktop.reload_module()
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_until_idle()
    paint_end_systole(desktop, "a4c")
    assert check_study_row(desktop, results_directory)
    assert read_result_json(results_directory / "IM2")["corrected"]
    assert read_result_json(results_directory / "IM2")["a2c"] is None
    desktop.click_button("acceptButton")
    assert [read_result_json(results_directory / name)["reviewed"] for name in ("IM2", "IM3", "IM4")] == [
        "accepted",
        None,
        "accepted",
    ]
    get_tile_buttons(desktop)[results_directory / "IM1"].click()
    assert "Parasternal" in desktop.ui.messageLabel.text
    desktop.scene.Clear(0)
    desktop.click_button("openCohortButton", results_directory)
    assert check_study_row(desktop, results_directory)["reviewed"] == "accepted"


def test_a_cohort_is_reviewed_study_by_study_or_clip_by_clip(desktop, study, tmp_path):
    archive = shutil.make_archive(tmp_path / "P1", "zip", study)
    run_lvef("analyze", archive, "--out", tmp_path / "out", "--workers", 1)
    desktop.ui.readerEdit.text = "Ann"
    desktop.click_button("openCohortButton", tmp_path / "out")
    assert desktop.ui.cohortBox.count == 1
    assert desktop.ui.cohortBox.currentText.startswith("P1: ")
    assert check_study_row(desktop, tmp_path / "out")
    assert len(get_tile_buttons(desktop)) == 4
    desktop.click_button("everyClipBox")
    assert desktop.ui.cohortBox.count == 3
    assert not desktop.ui.studyBox.visible
    desktop.click_button("everyClipBox")


@pytest.mark.real_desktop
@pytest.mark.slicer_logs("DcmElement: PixelData")  # The database says so of any compressed file.
def test_a_study_is_loaded_from_the_dicom_database(desktop, study, tmp_path, monkeypatch):
    for path in study.iterdir():
        desktop.add_to_database(path)
    offered_labels = []
    monkeypatch.setattr(
        desktop.panel._cohort_section._study_loader,
        "_prompt_for_study",
        lambda labels: offered_labels.extend(labels) or labels[0],
    )
    desktop.ui.readerEdit.text, desktop.ui.exportPath.currentPath = "Ann", str(tmp_path / "out")
    load_study(desktop, 2)
    assert len(offered_labels) == 1
    assert make_patient_header(1)["PatientID"] in offered_labels[0]
    assert check_study_row(desktop, tmp_path / "out")["a4c_source"] == str(study / "IM3")
