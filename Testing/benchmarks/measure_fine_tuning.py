"""Analyse, correct in the panel, fine-tune and evaluate, as a laboratory would: measure_fine_tuning.py CAMUS DIR

The clips are CAMUS with a strong reverberation, and CAMUS's tracings serve as the corrections.
"""

import sys
from itertools import islice
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from LVEFEstimatorLib.datasets.camus import CamusDataSet
from LVEFEstimatorLib.datasets.traced_clips import CAVITY_LABEL
from support.commands import run_lvef
from support.desktop import actions, start_desktop

_PATIENT_COUNT, _REVERBERATION_OFFSET_MM = 40, 14


def write_fine_tuning_clips(clips, directory):
    """Return each clip's masks by its ID."""
    directory.mkdir(parents=True)
    masks = {}
    for traced in clips:
        name, frames = f"{traced.patient}_{traced.view}", traced.clip.frames
        pixel_size = traced.clip.acquisition.pixel_shape
        reverberation = np.roll(frames, round(_REVERBERATION_OFFSET_MM / pixel_size[1]), axis=1)
        masks[name] = traced.labels == CAVITY_LABEL
        for suffix, pixels in (
            ("", (0.5 * frames + 0.5 * reverberation) * frames.any(axis=0)),
            ("_masks", masks[name]),
        ):
            image = sitk.GetImageFromArray(pixels.astype(np.uint8))
            image.SetSpacing((*pixel_size, 1))
            sitk.WriteImage(image, directory / f"{name}{suffix}.nii.gz")
    return masks


def analyze_fine_tuning_clips(names, directory, with_masks):
    rows = (f"{name},{name}.nii.gz,0,1,yes,{f'{name}_masks.nii.gz' * with_masks}" for name in names)
    (directory / "list.csv").write_text("\n".join(["id,clip,ed,es,measure_anyway,masks", *rows]))
    run_lvef("analyze", directory / "list.csv", "--out", directory / "results")
    return directory / "results"


def correct_masks_in_panel(results, masks):
    desktop = start_desktop(results.parent)
    desktop.reset()
    desktop.click_button("openCohortButton", results)
    for _ in range(desktop.ui.cohortBox.count):
        for frame, mask in enumerate(masks[desktop.ui.cohortBox.currentText.partition(":")[0]]):
            editor = actions.create_segment_editor_logic(live_draft := desktop.panel.context.live_draft)
            live_draft.cine.go_to_frame(frame)
            actions.paint_stroke(editor, mask)
            actions.paint_stroke(editor, ~mask, erase=True)
        desktop.click_button("acceptButton")


if __name__ == "__main__":
    camus, output_directory = CamusDataSet(Path(sys.argv[1])), Path(sys.argv[2])
    corrections = write_fine_tuning_clips(
        islice(camus.iterate_clips("training"), 2 * _PATIENT_COUNT), output_directory / "lab"
    )
    corrected = analyze_fine_tuning_clips(corrections, output_directory / "lab", with_masks=False)
    correct_masks_in_panel(corrected, corrections)
    run_lvef("train", "--data", corrected, "--from", "default", "--out", output_directory / "model", "--name", "lab")
    validation_masks = write_fine_tuning_clips(camus.iterate_clips("validation"), output_directory / "others")
    validation_results = analyze_fine_tuning_clips(validation_masks, output_directory / "others", with_masks=True)
    for model in ("default", output_directory / "model" / "lab.onnx"):
        run_lvef("evaluate", "--data", validation_results, "--split", "all", "--model", model)
