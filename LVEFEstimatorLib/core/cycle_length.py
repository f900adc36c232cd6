"""How many frames a beat lasts, from the curve alone, since frame times may be unknown or wrong."""

import numpy as np

from ..utils.arrays import FloatArray

# With fewer frames a beat than this, every true extremum is one frame wide, and any filter would erase it.
_MIN_FILTERED_PERIOD_FRAMES = 8.5
MIN_FILTERED_FRAME_COUNT = 5


def estimate_frames_per_beat(sizes: FloatArray) -> float | None:
    """Estimate the cycle length roughly. Return None if the frames are too few or too sparse to be filtered."""
    if len(sizes) < MIN_FILTERED_FRAME_COUNT:
        return None
    padded_length = 4 * len(sizes)
    frequencies = np.fft.rfftfreq(padded_length)[1:]
    power = abs(np.fft.rfft(sizes - sizes.mean(), padded_length)[1:]) ** 2
    # The weight keeps the slow drift of breathing from being taken for the heartbeat.
    beat_frequency = frequencies[(power * np.sqrt(frequencies)).argmax()]
    is_periodic = power[abs(frequencies / beat_frequency - 1) < 0.35].sum() > 0.55 * power.sum()
    return None if 1 / beat_frequency < _MIN_FILTERED_PERIOD_FRAMES and is_periodic else float(1 / beat_frequency)
