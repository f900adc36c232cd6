"""The whole workflow through the panel, for Slicer's "Reload and Test" and its self-tests."""

import tempfile
import time
from pathlib import Path
from unittest import TestCase

import slicer

from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFScene import operations

from .panel import ModulePanel

_TIMEOUT_S = 300


def run_self_test(test: TestCase, panel: ModulePanel) -> None:
    ui, context = panel.ui, panel.context

    def wait_until_idle() -> None:
        deadline_s = time.monotonic() + _TIMEOUT_S
        while not panel.is_idle:
            test.assertLess(time.monotonic(), deadline_s, "The panel did not finish.")
            # A test has no other way to wait.
            slicer.app.processEvents()
            time.sleep(0.005)
        test.assertEqual(ui.messageLabel.text, "")

    def click_button(name: str) -> None:
        getattr(ui, name).click()
        wait_until_idle()

    def get_ef_percent() -> float:
        assert context.draft and context.draft.measurement.ef_percent, ui.reasonLabel.text
        return context.draft.measurement.ef_percent

    click_button("loadSampleButton")
    if context.draft is None:
        click_button("analyseButton")
    automatic_ef_percent, live_draft = get_ef_percent(), context.live_draft
    test.assertTrue(50 < automatic_ef_percent < 85, f"The sample's EF is {automatic_ef_percent}.")
    assert live_draft and live_draft.draft and live_draft.segmentation

    node, volume = live_draft.segmentation, live_draft.cine.volume
    live_draft.cine.go_to_frame(live_draft.draft.measurement.beats[0].es_frame)
    click_button("editButton")
    mask = slicer.util.arrayFromSegmentBinaryLabelmap(node, LV_CAVITY.segment_id, volume).copy()
    mask[:, :, :-5] |= mask[:, :, 5:].copy()
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, node, LV_CAVITY.segment_id, volume)
    wait_until_idle()
    test.assertLess(get_ef_percent(), automatic_ef_percent - 3, "A larger end-systole did not lower the EF.")
    click_button("editButton")
    click_button("undoButton")
    test.assertEqual(get_ef_percent(), automatic_ef_percent)
    click_button("redoButton")
    corrected_ef_percent = get_ef_percent()

    with tempfile.TemporaryDirectory() as directory:
        ui.exportPath.currentPath = directory
        ui.dicomSegBox.checked = True
        click_button("exportButton")
        ui.exportPath.currentPath = ""
        click_button("revertButton")
        test.assertEqual(get_ef_percent(), automatic_ef_percent)
        (path,) = Path(directory).glob("*/masks.seg.dcm")
        context.run_operation(lambda workspace: operations.analysis.import_masks(workspace, volume, path, False))
        wait_until_idle()
    test.assertAlmostEqual(get_ef_percent(), corrected_ef_percent)
