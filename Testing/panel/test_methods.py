import tomllib
from dataclasses import asdict

import pytest

from LVEFEstimatorLib import Estimator, Overrides, analyze
from LVEFEstimatorLib.inference.model_card import BUNDLED_MODEL_DIRECTORY
from support.commands import read_result_json
from support.desktop import actions


def test_each_model_and_the_papers_rules_can_be_chosen(desktop, live_draft, sample):
    box = desktop.ui.modelBox
    assert [box.itemText(index) for index in range(box.count)] == ["default", "masktrack", "paper", "Your own..."]
    desktop.select_item("modelBox", 2)
    desktop.click_button("analyseButton")
    assert live_draft.draft.measurement.ef_percent == analyze(sample, "paper").measurement.ef_percent
    desktop.select_item("rulesBox", 1)
    assert live_draft.draft.measurement.frames == analyze(sample, "paper", Overrides(rules="paper")).measurement.frames

    desktop.select_item("modelBox", 3)
    desktop.click_button("analyseButton")
    assert "Choose your model" in desktop.ui.messageLabel.text
    desktop.ui.modelPath.setCurrentPath(str(BUNDLED_MODEL_DIRECTORY / "default.onnx"))
    desktop.click_button("analyseButton")
    assert live_draft.draft.provenance.model_name == "default"


def test_masktrack_restarts_from_a_corrected_frame(desktop, live_draft):
    desktop.select_item("modelBox", 1)
    desktop.click_button("analyseButton")
    before = live_draft.draft.analysis().masks
    live_draft.cine.go_to_frame(12)
    actions.paint_stroke(
        actions.create_segment_editor_logic(live_draft), actions.widen_mask(actions.export_displayed_mask(live_draft))
    )
    desktop.wait_until_idle()
    desktop.click_button("analyseButton")
    assert live_draft.draft.overrides.corrected_frames == {12}
    assert (live_draft.draft.analysis().masks[11:14].sum(axis=(1, 2)) > before[11:14].sum(axis=(1, 2))).all()


@pytest.mark.usefixtures("vgg16")
def test_the_visual_estimate_is_shown_beside_the_ef_and_is_exported_and_saved(desktop, live_draft, sample, tmp_path):
    ef_text = desktop.ui.efLabel.text
    desktop.click_button("visualButton")
    estimate_text = desktop.ui.visualLabel.text
    assert "second opinion" in estimate_text
    assert desktop.ui.efLabel.text == ef_text
    desktop.click_button("exportButton", tmp_path)
    assert read_result_json(next(tmp_path.glob("*/")))["visual_estimate"] == asdict(Estimator().estimate(sample))
    actions.save_scene(tmp_path / "scene.mrb")
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    assert desktop.ui.visualLabel.text == estimate_text


def test_nothing_is_downloaded_without_consent(desktop, live_draft, monkeypatch, tmp_path):
    pytest.importorskip("huggingface_hub")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    desktop.confirmations.append(False)
    desktop.click_button("visualButton")
    assert "not downloaded" in desktop.ui.messageLabel.text
    assert not desktop.confirmations


def test_slicer_installs_what_the_extra_names(root):
    extras = tomllib.loads((root / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert (root / "Resources" / "requirements-visual.txt").read_text().split() == extras["visual"]


@pytest.mark.stand_in
def test_matplotlib_is_installed_only_for_the_first_figure(desktop, live_draft, tmp_path):
    desktop.packaging.installed = False
    desktop.logic.export(live_draft.cine.volume, tmp_path, gif=True)
    assert desktop.packaging.install_requests == []
    assert (desktop.logic.export(live_draft.cine.volume, tmp_path, figure=True) / "overview.svg").exists()
    assert desktop.packaging.install_requests == [["matplotlib>=3.8"]]
