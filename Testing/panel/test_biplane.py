import json

import numpy as np
import pytest

from LVEFEstimatorLib.cli.main import main
from support import file_variants
from support.commands import read_result_without_provenance
from support.desktop import actions


def load_dicom_clip(desktop, frames, path, **changes):
    desktop.click_button(
        "loadFileButton", file_variants.save_dicom_dataset(file_variants.make_cine_dataset(frames, **changes), path)
    )
    return desktop.ui.clipSelector.currentNode()


def test_a_pair_matches_the_command_line_follows_corrections_and_survives_saving(desktop, sample, tmp_path):
    two_chamber = load_dicom_clip(desktop, sample.frames[1:, :, 8:], tmp_path / "two.dcm")
    load_dicom_clip(desktop, sample.frames, tmp_path / "four.dcm")
    desktop.click_button("analyseButton")
    desktop.select_partner(two_chamber)
    desktop.click_button("exportButton", tmp_path / "panel")
    main(
        ["analyze", str(tmp_path / "four.dcm"), "--a2c", str(tmp_path / "two.dcm"), "--out", str(tmp_path / "command")]
    )
    panel_result, command_result = (
        read_result_without_provenance(tmp_path / name / "four") for name in ("panel", "command")
    )
    assert panel_result == command_result
    assert desktop.ui.efLabel.text.startswith(f"Biplane EF {panel_result['ef_percent']:.0f}%")

    partner, before = desktop.logic.get_live_draft(two_chamber), desktop.ui.efLabel.text
    partner.cine.go_to_frame(partner.draft.measurement.beats[0].es_frame)
    actions.paint_stroke(
        actions.create_segment_editor_logic(partner), actions.widen_mask(actions.export_displayed_mask(partner))
    )
    desktop.wait_until_idle()
    corrected_ef_text = desktop.ui.efLabel.text
    assert corrected_ef_text != before
    actions.save_scene(tmp_path / "scene.mrb")
    # The verdict is in the scene, so the files are no longer needed.
    (tmp_path / "two.dcm").unlink()
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    assert desktop.ui.efLabel.text == corrected_ef_text
    desktop.select_partner(None)
    assert desktop.ui.efLabel.text.startswith("EF ")


def test_another_patients_clip_is_refused(desktop, sample, tmp_path):
    two_chamber = load_dicom_clip(desktop, sample.frames, tmp_path / "two.dcm", PatientID="other")
    load_dicom_clip(desktop, sample.frames, tmp_path / "four.dcm")
    (tmp_path / "two.dcm").rename(tmp_path / "renamed.dcm")
    desktop.click_button("analyseButton")
    desktop.select_partner(two_chamber)
    assert "different patients" in desktop.ui.messageLabel.text
    assert desktop.ui.partnerSelector.currentNode() is None
    assert desktop.ui.efLabel.text.startswith("EF ")


@pytest.mark.parametrize(
    ("patient", "headline"), [(file_variants.PATIENT_ID, "Biplane EF"), ("other", "No biplane EF")]
)
def test_a_pair_in_a_scene_of_release_0_2_is_checked_when_it_opens(desktop, sample, tmp_path, patient, headline):
    two_chamber = load_dicom_clip(desktop, sample.frames[1:, :, 8:], tmp_path / "two.dcm", PatientID=patient)
    desktop.click_button("analyseButton")
    load_dicom_clip(desktop, sample.frames, tmp_path / "four.dcm")
    desktop.click_button("analyseButton")
    partner = desktop.logic.get_live_draft(two_chamber).cine.images
    desktop.panel.context.live_draft.cine.record_node.SetNodeReferenceID("Partner", partner.GetID())
    actions.save_scene(tmp_path / "scene.mrb")
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    assert desktop.ui.efLabel.text.startswith(headline)


def test_doubtful_frames_are_marked_and_one_click_away(desktop, sample, sample_analysis, tmp_path):
    frames = file_variants.to_tinted_rgb(sample.frames)
    frames[11][np.roll(sample_analysis.masks[4], 4, axis=0)] = (20, 20, 190)
    desktop.click_button(
        "loadFileButton",
        file_variants.save_dicom_dataset(file_variants.make_cine_dataset(frames, "RGB"), tmp_path / "clip.dcm"),
    )
    desktop.click_button("analyseButton")
    desktop.click_button("doubtfulButton")
    cine = desktop.panel.context.live_draft.cine
    assert "colour flow" in desktop.findings_text
    assert cine.current_frame in (10, 11)
    assert "doubtful" in desktop.ui.frameLabel.text
    assert cine.record_node.GetNodeReference("Chart").HasPlotSeriesNodeID(
        cine.record_node.GetNodeReferenceID("Doubtful-series")
    )


def test_a_withheld_clip_keeps_its_masks_and_can_be_measured_anyway(desktop, shared, tmp_path):
    desktop.click_button("loadFileButton", shared / "cines" / "not_apical" / "acuson_long_axis.dcm")
    desktop.click_button("analyseButton")
    assert desktop.ui.efLabel.text == "No EF"
    assert actions.export_displayed_mask(desktop.panel.context.live_draft).any()
    desktop.click_button("anywayBox")
    desktop.click_button("exportButton", tmp_path)
    result = json.loads(next(tmp_path.glob("*/result.json")).read_text())
    assert (result["status"], result["overrides"]["measure_anyway"]) == ("review", True)
    assert "despite" in result["reasons"][0]
