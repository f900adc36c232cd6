import json

import highdicom
import pytest

from support.result_edits import widen_draft_mask


def test_the_boxes_write_their_files_and_a_correction_becomes_a_data_set(desktop, live_draft, tmp_path):
    live_draft.apply_edit(lambda draft: widen_draft_mask(draft, 3))
    for box in ("dicomSrBox", "figureBox", "gifBox"):
        getattr(desktop.ui, box).checked = True
    desktop.click_button("exportButton", tmp_path / "out")

    (report,) = (tmp_path / "out").glob("*/measurements.sr.dcm")
    (group,) = highdicom.sr.srread(report).content.get_image_measurement_groups()
    assert group.get_measurements()[0].value == pytest.approx(live_draft.draft.measurement.ef_percent, abs=0.006)
    assert all((report.parent / name).exists() for name in ("overview.svg", "overview.pdf", "overlay.gif"))

    (tmp_path / "raw" / "Dataset501_Liver").mkdir(parents=True)
    desktop.click_button("nnunetButton", tmp_path / "raw")
    assert json.loads((tmp_path / "raw" / "Dataset502_LV" / "dataset.json").read_text())["numTraining"] == 1
    assert "Dataset502_LV" in desktop.ui.exportLabel.text
