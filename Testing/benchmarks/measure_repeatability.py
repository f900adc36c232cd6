"""Measure how much the EF of real loops changes under minimal perturbations: measure_repeatability.py DIR [MODEL]"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from LVEFEstimatorLib import Clip, Model, analyze, read_clip


def recompress_frames(frames):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "again.mp4"
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, frames.shape[:0:-1], False)
        for frame in frames:
            writer.write(frame)
        writer.release()
        return read_clip(path).frames


CLIP_PERTURBATIONS = {
    "shifted by a pixel": lambda frames: frames[:, 1:, 1:],
    "without its first frame": lambda frames: frames[1:],
    "compressed again": recompress_frames,
}


def main(directory, model="default"):
    model, ef_changes, beat_sds = Model(model), [], []
    for path in sorted(Path(directory).iterdir()):
        frames = read_clip(path).frames
        original = analyze(Clip(frames), model).measurement
        if original.ef_percent is None:
            print(f"{path.name}: no EF")
            continue
        perturbed_efs = [
            analyze(Clip(perturb(frames)), model).measurement.ef_percent for perturb in CLIP_PERTURBATIONS.values()
        ]
        ef_changes.append(np.array(perturbed_efs, float) - original.ef_percent)
        beat_efs = [beat.ef_percent for beat in original.used_beats]
        beat_sds += [np.std(beat_efs, ddof=1)] if len(beat_efs) > 1 else []
        print(f"{path.name}: {original.ef_percent:.1f}, moved by {ef_changes[-1].round(1)}, beats {np.round(beat_efs)}")
    for name, changes in zip((*CLIP_PERTURBATIONS, "all"), (*np.abs(ef_changes).T, np.abs(ef_changes)), strict=True):
        print(f"{name}: {changes.mean():.2f} points on average, {changes.max():.1f} at most")
    print(f"The standard deviation between a loop's beats: {np.mean(beat_sds):.2f} points on average")


if __name__ == "__main__":
    main(*sys.argv[1:])
