from LVEFEstimatorLib import analyze
from support.commands import read_result_json
from support.quad_screens import make_pane_clips, write_quad_with_regions


def test_the_panel_asks_for_the_pane(desktop, sample, model, tmp_path):
    desktop.click_button(
        "loadFileButton", path := write_quad_with_regions(make_pane_clips(sample), tmp_path / "quad.dcm")
    )
    desktop.click_button("analyseButton")
    assert "shows 4 pictures" in desktop.ui.messageLabel.text
    desktop.ui.paneBox.currentText = "Bottom-left"
    desktop.click_button("analyseButton")
    desktop.click_button("exportButton", tmp_path)
    assert (
        read_result_json(tmp_path / "quad_bottom-left")["edv_ml"]
        == analyze(path, model, pane="bottom-left").measurement.edv_ml
    )
    desktop.ui.paneBox.currentText = "Top-left"
    desktop.click_button("analyseButton")
    assert "Load it again" in desktop.ui.messageLabel.text
