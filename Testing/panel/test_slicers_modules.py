"""What other modules of a real Slicer do with ours."""

import os

import pydicom
import pytest
import slicer

from LVEFEstimatorLib import analyze
from support import file_variants
from support.commands import read_result_json, run_lvef
from support.desktop import actions
from support.desktop.launch import run_in_slicer

pytestmark = pytest.mark.real_desktop

_PROGRAM_WITHOUT_EXTENSION = """
import slicer
assert not hasattr(slicer.modules, "lvefestimator")
slicer.util.loadScene({path!r})
slicer.app.processEvents()
red = slicer.app.layoutManager().sliceWidget("Red")
assert red.visible and red.sliceLogic().GetBackgroundLayer().GetVolumeNode()
assert slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSegmentationNode").GetDisplayNode().GetVisibility2D()
"""


def load_series(desktop, *paths):
    from DICOMLib import DICOMUtils

    DICOMUtils.loadSeriesByUID([pydicom.dcmread(path).SeriesInstanceUID for path in paths])
    desktop.wait_until_idle()


@pytest.mark.slicer_logs("Patient ID is empty", "PatientsName", "DcmElement")  # Slicer's indexer, on this file.
def test_the_dicom_module_loads_a_cine_through_our_reader(desktop, shared):
    desktop.add_to_database(path := shared / "cines" / "apical" / "philips_a4c_two_beats.dcm")
    desktop.ui.autoAnalyseBox.checked = True
    load_series(desktop, path)
    live_draft, expected = desktop.panel.context.live_draft, analyze(path).measurement
    assert (live_draft.draft.measurement.heart_rate_bpm, live_draft.draft.measurement.beats) == (
        expected.heart_rate_bpm,
        expected.beats,
    )
    assert live_draft.cine.browser.GetPlaybackRateFps() == pytest.approx(expected.acquisition.frame_rate_hz)


@pytest.mark.parametrize("with_its_series", [False, True])
def test_our_segmentation_loads_with_its_clip_and_can_be_corrected(desktop, sample, tmp_path, with_its_series):
    clip = file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames), tmp_path / "clip.dcm")
    run_lvef("analyze", clip, "--out", tmp_path / "out", "--dicom-seg")
    for path in (clip, segmentation := tmp_path / "out" / "clip" / "masks.seg.dcm"):
        desktop.add_to_database(path)
    load_series(desktop, segmentation, *[clip] * with_its_series)
    stored_ef_percent = read_result_json(segmentation.parent)["ef_percent"]
    assert desktop.panel.context.draft.measurement.ef_percent == stored_ef_percent
    assert desktop.scene.GetNumberOfNodesByClass("vtkMRMLSequenceBrowserNode") == 1
    desktop.process_events_for(0.3)
    desktop.drag_handle("LVEF_primary_ES", 3, (-6, 0))
    assert desktop.panel.context.draft.measurement.ef_percent != stored_ef_percent


def test_the_stills_of_a_series_with_a_cine_are_loaded_too(desktop, sample, tmp_path):
    cine = file_variants.make_cine_dataset(sample.frames, InstanceNumber=1)
    series_tags = {name: cine[name].value for name in ("SeriesInstanceUID", "StudyInstanceUID")}
    for name, dataset in (
        ("cine", cine),
        ("still", file_variants.make_cine_dataset(sample.frames[:1], InstanceNumber=2, **series_tags)),
    ):
        desktop.add_to_database(path := file_variants.save_dicom_dataset(dataset, tmp_path / f"{name}.dcm"))
    load_series(desktop, path)
    assert sorted(node.GetNumberOfDataNodes() for node in slicer.util.getNodesByClass("vtkMRMLSequenceNode")) == [1, 30]


def test_the_sample_data_module_offers_the_sample(desktop):
    desktop.leave_module()
    (source,) = slicer.modules.sampleDataSources["Cardiac"]
    source.customDownloader(source)
    desktop.wait_until_idle()
    assert desktop.logic.workspace.displayed_cine.frame_count == 30
    assert slicer.util.selectedModule() == "LVEFEstimator"


def test_the_segment_editor_module_paints_only_the_displayed_clip(desktop, live_draft, sample, tmp_path):
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.modules.SegmentEditorWidget.editor
    editor.setSegmentationNode(live_draft.segmentation)
    editor.setSourceVolumeNode(live_draft.cine.volume)
    desktop.enter_module()
    desktop.click_button(
        "loadFileButton",
        file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames[:12]), tmp_path / "other.dcm"),
    )
    desktop.click_button("analyseButton")
    other = desktop.panel.context.live_draft
    slicer.util.selectModule("SegmentEditor")
    editor.setActiveEffectByName("Paint")
    desktop.drag_mouse("Red", (300, 400), (700, 400))
    desktop.process_events_for(0.3)
    desktop.wait_until_idle()
    editor.setActiveEffect(None)
    assert other.draft.has_corrections
    assert not live_draft.get_synced_draft().has_corrections


def test_a_saved_scene_shows_the_loop_in_a_slicer_without_the_extension(desktop, live_draft, tmp_path):
    actions.save_scene(path := tmp_path / "scene.mrb")
    code = _PROGRAM_WITHOUT_EXTENSION.format(path=str(path))
    with (log := tmp_path / "log").open("w") as file:
        status = run_in_slicer(os.environ["LVEF_SLICER"], code, with_module=False, stdout=file, stderr=file)
    assert status == 0, log.read_text()
