"""Read a few frames of a clip, enough to classify its view, at a fraction of the cost of reading them all."""

from dataclasses import replace
from pathlib import Path

from ..core.clip import Clip
from ..utils.files import to_absolute_path
from ..utils.progress import ignore_progress
from .reader import decode_clip, translate_read_errors


def sample_frames(path: Path, count: int) -> tuple[Clip, int]:
    """Return at most `count` frames from all over the clip, in order and without times, and the clip's frame count.

    A video is sampled in its first part only. Raises as read_clip does, but does not detect damage to other frames.
    """
    path = to_absolute_path(path)
    with translate_read_errors(path):
        clip, frame_count = decode_clip(path, ignore_progress, count)
    acquisition = replace(clip.acquisition, frame_times_s=None, r_wave_frames=(), trim=None, breaks=(), ecg=None)
    return clip.with_acquisition(acquisition), frame_count
