"""Follow the tutorial in a real Slicer, and save its screenshots in docs/. The argument is Slicer's path."""

import sys
import tempfile

from support.desktop import IN_SLICER, start_desktop
from support.desktop.launch import ROOT, run_in_slicer


def capture_tutorial_screenshots():
    import ctk
    from PIL import Image

    def save_screenshot(name):
        desktop.send_mouse_events("Red", [("move", (5, 5))])
        desktop.process_events_for(0.5)
        ctk.ctkWidgetsUtils.grabWidget(desktop.window).save(str(path := ROOT / "docs" / name))
        Image.open(path).convert("RGB").save(path, optimize=True)

    with tempfile.TemporaryDirectory() as directory:
        desktop = start_desktop(directory)
        desktop.reset()
        desktop.resize_window(1500, 900)
        desktop.ui.autoAnalyseBox.checked = True
        desktop.click_button("loadSampleButton")
        desktop.process_events_for(0.5)
        save_screenshot("analysed.png")
        desktop.drag_handle("LVEF_primary_ES", 9, (5, 0))
        desktop.press_key("D")
        save_screenshot("corrected.png")


if IN_SLICER:
    capture_tutorial_screenshots()
else:
    sys.exit(run_in_slicer(sys.argv[1], "import take_screenshots"))
