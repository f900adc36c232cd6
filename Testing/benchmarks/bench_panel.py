"""Times the panel and the scene, on Slicer's own libraries or in a real Slicer."""

import sys
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from LVEFEstimatorLib import Model, analyze, read_clip
from LVEFEstimatorLib.cli.bench import print_stage_durations
from LVEFEstimatorLib.evaluation.benchmark import time_call
from LVEFEstimatorLib.evaluation.benchmark_clips import write_benchmark_clips
from LVEFEstimatorLib.inference.model_card import resolve_card_path
from LVEFEstimatorLib.pipeline.worker.client import stop_idle_children
from LVEFEstimatorLib.pipeline.worker.steps import run_to_completion
from support.desktop import actions, start_desktop
from support.desktop.launch import run_in_slicer

LIBRARY_LABEL, ANALYSIS_LABEL = "File to EF in the library", "Of that, analysing"
WARM_START_LABEL, COLD_START_LABEL = (
    "Button to EF, background process ready",
    "Button to EF, background process not started",
)
DRAG_TO_EF_LABEL, DRAG_TOTAL_LABEL = (
    "Letting go of a handle to the new EF",
    "Letting go of a handle to the end of all work",
)
RATIOS = {
    "Button to EF over the library, ready": (WARM_START_LABEL, LIBRARY_LABEL),
    "Button to EF over the library, not started": (COLD_START_LABEL, LIBRARY_LABEL),
    "Analysing over a drag's new EF": (ANALYSIS_LABEL, DRAG_TO_EF_LABEL),
    "Analysing over a drag's whole work": (ANALYSIS_LABEL, DRAG_TOTAL_LABEL),
    "Frame change over the bare one": ("Frame change", "Bare frame change"),
    "The same, rendered": ("Frame change, rendered", "Bare frame change, rendered"),
}
ES_VIEW_TAG, REPEAT_COUNT = "LVEF_primary_ES", 3


def time_button_click(desktop, name, *answers, until=None):
    """Return the time until the panel is idle or `until` holds, and the longest delay of Qt's events."""
    desktop.dialog_answers += answers
    tick_times_s = [time.perf_counter()]
    getattr(desktop.ui, name).click()
    desktop.wait_until(lambda: tick_times_s.append(time.perf_counter()) or desktop.panel.is_idle or (until and until()))
    desktop.wait_until_idle()
    assert not desktop.ui.messageLabel.text, desktop.ui.messageLabel.text
    return tick_times_s[-1] - tick_times_s[0], np.diff(tick_times_s).max()


def open_panel(desktop, model, analyse_on_loading):
    desktop.reset()
    desktop.ui.modelBox.setCurrentIndex(desktop.ui.modelBox.count - 1)
    desktop.ui.modelPath.setCurrentPath(str(resolve_card_path(model)))
    desktop.ui.autoAnalyseBox.checked = analyse_on_loading
    # Painting the new panel and the emptied views is no part of what is timed next.
    desktop.process_events_for(0.5)


def time_button_to_ef(desktop, path, model, is_child_ready):
    """Time loading and analysing. The dialog is answered at once; the outlines and the chart appear with the EF."""
    open_panel(desktop, model, analyse_on_loading=True)
    if not is_child_ready:
        stop_idle_children()
    return time_button_click(desktop, "loadFileButton", path, until=lambda: desktop.ui.efLabel.text)


def time_frame_changes(desktop, name):
    """Each frame is the next one, as in playback.

    In a real Slicer the bare clip fills the window, so its view is larger than the playback view, and Slicer
    sometimes renders without being asked. Slicer's libraries alone give views of one size, and paint no chart.
    """
    browser = desktop.logic.workspace.displayed_cine.browser
    rate_fps = browser.GetPlaybackRateFps()
    # So slow that Slicer's own timer changes no frame meanwhile.
    browser.SetPlaybackRateFps(0.001)
    browser.SetPlaybackActive(True)
    times_s = {name: np.median([time_call(browser.SelectNextItem)[1] for _ in range(200)])}
    view = desktop.get_view("Red")
    times_s[f"{name}, rendered"] = np.median(
        [time_call(lambda: (browser.SelectNextItem(), view.render()))[1] for _ in range(40)]
    )
    view.detach_managers()
    browser.SetPlaybackActive(False)
    browser.SetPlaybackRateFps(rate_fps)
    return times_s


def time_handle_drag(desktop, column_offset):
    """Return the times from the release to the new EF, and to the end of propagating and drawing the correction."""
    view, slice_view, before = desktop.views[ES_VIEW_TAG], desktop.get_view(ES_VIEW_TAG), desktop.panel.context.draft
    start, end = (view.to_screen(np.add(view.outline.handles[3], (offset, 0))) for offset in (0, column_offset))
    for action, position in (("move", start), ("press", start), ("move", end)):
        slice_view.send_event(action, position, False)
    desktop.process_events_for(0.2)
    desktop.ui.efLabel.clear()
    to_ef_s = time_call(lambda: slice_view.send_event("release", end, False))[1]
    assert desktop.ui.efLabel.text
    remaining_s = time_call(desktop.wait_until_idle)[1]
    assert desktop.panel.context.draft.measurement.ef_percent != before.measurement.ef_percent
    return to_ef_s, to_ef_s + remaining_s


def time_library_analysis(path, model):
    clip, reading_s = time_call(lambda: read_clip(path))
    analysis_s = time_call(lambda: analyze(clip, model))[1]
    return reading_s + analysis_s, analysis_s


def run_panel_benchmarks(desktop, path, model):
    loaded_model, times_s = Model(model), {}
    times_s[LIBRARY_LABEL], times_s[ANALYSIS_LABEL] = np.median(
        [time_library_analysis(path, loaded_model) for _ in range(REPEAT_COUNT)], axis=0
    )
    times_s[COLD_START_LABEL] = np.median(
        [time_button_to_ef(desktop, path, model, is_child_ready=False)[0] for _ in range(REPEAT_COUNT)]
    )
    times_s[WARM_START_LABEL], times_s["Longest wait for events"] = np.median(
        [time_button_to_ef(desktop, path, model, is_child_ready=True) for _ in range(REPEAT_COUNT)], axis=0
    )
    open_panel(desktop, model, analyse_on_loading=False)
    times_s["Load alone"] = time_button_click(desktop, "loadFileButton", path)[0]
    times_s |= time_frame_changes(desktop, "Bare frame change")
    times_s["Analyse, afterwards"] = time_button_click(desktop, "analyseButton")[0]
    times_s |= time_frame_changes(desktop, "Frame change")
    live_draft, stroke_times_s = desktop.panel.context.live_draft, []
    times_s["Frame step, with handles"] = np.median(
        [time_call(live_draft.cine.browser.SelectNextItem)[1] for _ in range(200)]
    )
    times_s["Filling the scene with the results"] = time_call(
        lambda: run_to_completion(live_draft.replace_draft(live_draft.draft, lambda draft: draft))
    )[1]
    times_s[DRAG_TO_EF_LABEL], times_s[DRAG_TOTAL_LABEL] = np.median(
        [time_handle_drag(desktop, -live_draft.draft.cavity.frame_shape[1] / 100) for _ in range(5)], axis=0
    )
    editor = actions.create_segment_editor_logic(live_draft)
    for frame in range(9):
        live_draft.cine.go_to_frame(frame)
        actions.paint_stroke(editor, actions.widen_mask(live_draft.draft.mask(frame)))
        stroke_times_s.append(time_call(lambda: run_to_completion(live_draft.sync_from_scene()))[1])
    desktop.wait_until_idle()
    times_s["Recompute after a stroke"] = np.median(stroke_times_s)
    times_s["Export"] = time_button_click(desktop, "exportButton", path.parent / "exported")[0]
    return times_s


def main(frames, model):
    with tempfile.TemporaryDirectory() as directory:
        desktop, clips = start_desktop(directory), write_benchmark_clips(Path(directory), frames)
        print_stage_durations(
            {name: run_panel_benchmarks(desktop, path, model) for name, path in clips.items()}, RATIOS
        )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("frames", nargs="?", type=int, default=200, help="of the usual clip (default: 200)")
    parser.add_argument("model", nargs="?", default="default")
    parser.add_argument("--slicer", metavar="PATH", help="time inside this Slicer; needs X11")
    options = parser.parse_args()
    if options.slicer:
        code = f"import bench_panel; bench_panel.main({options.frames}, {options.model!r})"
        sys.exit(run_in_slicer(options.slicer, code))
    main(options.frames, options.model)
