"""The scene that release 0.4.0 saved during a review opens with nothing lost."""

import numpy as np
import pytest

from LVEFEstimatorLib import Overrides
from support.commands import read_csv_rows, read_result_json
from support.desktop import actions
from support.result_edits import read_mask_array
from support.stored_release import STORED_DIRECTORY, copy_results, copy_scene

STORED_RESULTS = STORED_DIRECTORY / "results"


def test_the_scene_alone_restores_both_views_and_their_biplane_ef(desktop, tmp_path):
    actions.open_scene(copy_scene(tmp_path))
    desktop.wait_for_result()
    workspace = desktop.logic.workspace
    expected_ef_percent = read_result_json(STORED_RESULTS / "studies" / "P1")["ef_percent"]
    assert workspace.get_exam(workspace.primary_cine).measurement.ef_percent == pytest.approx(expected_ef_percent)
    for role, name in (("a4c", "IM1"), ("a2c", "IM2")):
        draft, directory = workspace.live_drafts_by_role[role].draft, STORED_RESULTS / name
        assert draft.overrides == Overrides.from_record(read_result_json(directory)["overrides"])
        assert np.array_equal(draft.analysis().masks, read_mask_array(directory / "masks.seg.nrrd"))
        model_masks = read_mask_array(directory / "model_masks.seg.nrrd")
        assert np.array_equal(draft.without_corrections().analysis().masks, model_masks)


def test_the_review_continues_in_the_stored_results_directory(desktop, tmp_path):
    results_directory = copy_results(tmp_path)
    desktop.ui.readerEdit.text = "Reader C"
    actions.open_scene(copy_scene(tmp_path))
    desktop.wait_for_result()
    desktop.drag_handle("LVEF_primary_ES", 9, (3, 0))
    readers = [row["read_by"] for row in read_csv_rows(results_directory / "readings.csv") if row["folder"] == "IM1"]
    assert readers == ["model", "Reader A", "Reader B", "Reader C"]


def test_opening_the_scene_of_a_saved_review_adds_no_revision(desktop, tmp_path):
    results_directory = copy_results(tmp_path)
    expected_rows = read_csv_rows(results_directory / "readings.csv")
    actions.open_scene(copy_scene(tmp_path))
    desktop.wait_for_result()
    assert "saved as you work" in desktop.ui.cohortLabel.text
    assert len(read_csv_rows(results_directory / "readings.csv")) == len(expected_rows)
    assert read_result_json(results_directory / "IM1")["reading"]["reader"] == "Reader B"


def test_the_toolbar_and_the_still_views_belong_to_the_displayed_exam(desktop, tmp_path):
    actions.open_scene(copy_scene(tmp_path))
    displayed_cine = desktop.wait_for_result().cine
    desktop.process_events_for(0.05)
    assert desktop.toolbar_browser is displayed_cine.browser
    assert desktop.views.keys() == {"Red", "LVEF_primary_ED", "LVEF_primary_ES", "LVEF_a2c_ED", "LVEF_a2c_ES"}
