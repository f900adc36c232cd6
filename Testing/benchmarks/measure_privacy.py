"""The figures of docs/privacy.md: measure_privacy.py clean CLIP..., or measure_privacy.py named COUNT CLIP..."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from LVEFEstimatorLib import Clip, Extras, Model, analyze, read_clip
from LVEFEstimatorLib.export.image_outputs import write_redacted_images
from LVEFEstimatorLib.preprocessing.panes import find_panes
from LVEFEstimatorLib.utils.errors import InputError
from support.burned_in_names import (
    BURNED_IN_NAME,
    CLIP_TRANSFORMS,
    FONTS,
    TEXT_POSITIONS,
    burn_in_text,
    compute_text_match_score,
    count_remaining_letters,
)

_TEXT_OPTIONS = {
    "flash": {"frame_range": slice(5, 7)},
    "clock": {"get_text": lambda frame: f"{BURNED_IN_NAME} {7919**frame % 10**frame}"},
}


def render_exported_images(analysis, frames):
    """Return the preview's red channel, the exported clip, and the messages about both."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        messages = " ".join(write_redacted_images(analysis, frames, Extras(images=True, preview=True), directory))
        preview, image = directory / "preview.jpg", directory / "image.nrrd"
        red = cv2.imread(str(preview))[..., 2] if preview.exists() and "without the picture" not in messages else None
        return red, read_clip(image) if image.exists() else None, messages


def evaluate_clips_without_text(paths, model):
    counts = Counter()
    for path in paths:
        try:
            clip = read_clip(path)
        except InputError:
            continue
        analysis = analyze(clip, model)
        preview, image, messages = render_exported_images(analysis, clip.frames)
        ef = analysis.measurement.ef_percent
        reanalysed_ef = image and ef and analyze(image, model).measurement.ef_percent
        has_ventricle = all(finding.severity != "withheld" for finding in analysis.provenance.findings)
        outcomes = {
            "preview has no picture": preview is None,
            "preview is blurred in part": "near the ventricle" in messages,
            "no image": image is None,
            "image is blurred in part": "blurred out on" in messages,
            "EF differs by over 1": bool(ef and not (reanalysed_ef and abs(reanalysed_ef - ef) <= 1)),
        }
        counts.update(
            (has_ventricle, outcome)
            for outcome, occurred in (outcomes | {"all": True, "with an EF": ef}).items()
            if occurred
        )
        if any(outcomes.values()):
            print(path, [outcome for outcome in outcomes if outcomes[outcome]], ef, reanalysed_ef)
    for (has_ventricle, outcome), count in sorted(counts.items()):
        print("ventricle found:" if has_ventricle else "view withheld:", outcome, count)


def evaluate_clips_with_text(count, paths, model):
    rng, counts, clips, kinds = np.random.default_rng(1), Counter(), [], [*CLIP_TRANSFORMS, *_TEXT_OPTIONS]
    for clip in map(read_clip, paths):
        frames = clip.frames[:: max(1, len(clip.frames) // 30)][:12].copy()
        clips.append((frames, analyze(Clip(frames), model).masks))
    for index in range(count):
        (frames, masks), kind = clips[rng.integers(len(clips))], kinds[index % len(kinds)]
        position, font = str(rng.choice(TEXT_POSITIONS)), str(rng.choice(FONTS))
        size = round(np.exp(rng.uniform(np.log(11), np.log(14 + frames.shape[1] / 14))))
        grey = rng.choice([255, 200, 170] if "banner" in position else [255, 255, 200, 170, 130, 76, 0])
        variant = burn_in_text(frames, masks, position, font, size, grey, **_TEXT_OPTIONS.get(kind, {}))
        variant = CLIP_TRANSFORMS.get(kind, CLIP_TRANSFORMS["plain"])(variant)
        pane = next((pane.name for pane in find_panes(Clip(variant.frames))), None)
        preview, image, _ = render_exported_images(analyze(Clip(variant.frames), model, pane=pane), variant.frames)
        # The preview is downsampled from a large clip, so the word is searched for at about the size that it has there.
        # So small a word sometimes matches tissue too.
        preview_size = max(8, round(size * min(1, 240 / frames.shape[1])))
        outcomes = {
            "preview has no picture": preview is None,
            "no image": image is None,
            "preview needs a look": preview is not None
            and compute_text_match_score(preview, font, preview_size) > 0.55,
            "image keeps 3 letters": image
            and max(map(count_remaining_letters, image.frames, variant.frames, variant.letters)) >= 3,
        }
        counts.update(outcome for outcome, occurred in outcomes.items() if occurred)
        if any(outcomes.values()):
            print(index, kind, position, font, size, grey, [outcome for outcome in outcomes if outcomes[outcome]])
    print(dict(counts), "of", count)


if __name__ == "__main__":
    if sys.argv[1] == "clean":
        evaluate_clips_without_text(sys.argv[2:], Model())
    else:
        evaluate_clips_with_text(int(sys.argv[2]), sys.argv[3:], Model())
