"""Complete a clip's header metadata with what only its frames show. No network is needed."""

from dataclasses import replace

from ..core.clip import Clip
from .discontinuities import find_discontinuities
from .ecg import read_ecg


def detect_acquisition_metadata(clip: Clip) -> Clip:
    """Add discontinuities and the ECG. The header's discontinuities and R waves take precedence."""
    acquisition = clip.acquisition
    declared = {item.frame: item for item in acquisition.breaks if item.frame < len(clip.frames)}
    discontinuities = {item.frame: item for item in find_discontinuities(clip.frames)} | declared
    acquisition = replace(acquisition, breaks=tuple(discontinuities[frame] for frame in sorted(discontinuities)))
    if not discontinuities and (ecg := read_ecg(clip.frames, acquisition.frame_times_s)):
        acquisition = replace(acquisition, ecg=ecg[0], r_wave_frames=acquisition.r_wave_frames or ecg[1])
    return clip.with_acquisition(acquisition)
