"""Shapes and heartbeats whose volumes are known."""

from dataclasses import replace

import cv2
import numpy as np

from LVEFEstimatorLib import Acquisition, Analysis, Overrides, measure
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.measurement.geometry.frame import measure_frame
from LVEFEstimatorLib.measurement.ventricle import aggregate_frame_geometries

PIXEL_SIZE_MM = (0.8, 0.8)


def make_half_ellipse_mask(length, radius, shape=(160, 150), pixel_size_mm=PIXEL_SIZE_MM, degrees=0.0):
    """Draw half a prolate spheroid, apex up at 0 `degrees`. Its volume is 2/3 pi radius² length, in mm³."""
    rows, columns = np.indices(shape)
    points = ((columns - shape[1] / 2) * pixel_size_mm[0] + 1j * (rows - shape[0] / 2) * pixel_size_mm[1]) / np.exp(
        1j * np.radians(degrees)
    )
    height = length / 2 - points.imag
    return (height >= 0) & ((height / length) ** 2 + (points.real / radius) ** 2 <= 1)


def make_ventricle_mask(volume_ml, **options):
    """Draw a ventricle whose apex, as in a heart, is at the same position for any volume."""
    radius = (volume_ml * 1000 / (2 / 3 * np.pi * 3.2)) ** (1 / 3)
    return np.roll(
        make_half_ellipse_mask(3.2 * radius, radius, **options), round((1.6 * radius - 42) / PIXEL_SIZE_MM[1]), axis=0
    )


def simulate_volume_curve(cycles_s, fps, edv=120.0, esv=50.0, kick=0.25, start=0.7):
    """Return volumes and their times, from the fraction `start` of the first cycle to 0.9 of the last.

    Each cycle is a systole, a rapid filling, a diastasis for the remaining time, and an atrial kick.
    """
    knots, levels, time_s = [], [], 0.0
    for cycle in cycles_s:
        systole = min(0.36 * np.sqrt(cycle), 0.55 * cycle)
        filling, atrial = min(0.2, (cycle - systole) * 0.55), min(0.12, (cycle - systole) * 0.4)
        knots += [time_s, time_s + systole, time_s + systole + filling, time_s + cycle - atrial]
        levels += [edv, esv, *[edv - kick * (edv - esv)] * 2]
        time_s += cycle
    times = np.arange(start * cycles_s[0], time_s - 0.1 * cycles_s[-1], 1 / fps)
    position = np.interp(times, [*knots, time_s], np.arange(len(knots) + 1))
    eased = np.floor(position) + (1 - np.cos(np.pi * (position % 1))) / 2
    return np.interp(eased, np.arange(len(knots) + 1), [*levels, edv]), times - times[0]


def make_ping_pong_indices(traced, frames_per_beat, beats):
    """Return frame indices that play a half cycle forwards and backwards, from late filling, for `beats` systoles."""
    phase = np.arange(round(0.6 * frames_per_beat), round((beats + 0.9) * frames_per_beat)) / frames_per_beat
    end_diastole, end_systole = traced.ed_es_pairs[0]
    return np.round(end_systole + (end_diastole - end_systole) * abs(1 - 2 * (phase % 1))).astype(int)


COMPLETE_BEAT_INDICES = np.tile(np.r_[4:20, 20:4:-2], 3)
"""Frame indices that play the filling of pydicom's sample forwards and backwards, without a discontinuity."""
_UNIT_GEOMETRY = measure_frame(make_ventricle_mask(100), PIXEL_SIZE_MM)


def measure_volume_curve(volumes, times=None, overrides=None, **acquisition):
    """Measure a curve without drawing it: each frame is one shape, scaled to its volume."""
    scales = (np.asarray(volumes, float) * 1000 / _UNIT_GEOMETRY.compute_volume("area-length")) ** (1 / 3)
    frames = [
        replace(_UNIT_GEOMETRY, area=_UNIT_GEOMETRY.area * scale**2, long_axis=_UNIT_GEOMETRY.long_axis * scale)
        if scale > 0
        else None
        for scale in scales
    ]
    return aggregate_frame_geometries(
        frames, Acquisition(PIXEL_SIZE_MM, times, **acquisition), overrides or Overrides()
    )


def make_phantom_analysis(beats=3, shape=(160, 150)):
    """Return the analysis of a ventricle at 60 bpm and 20 frames per second, as if a model had segmented it."""
    volumes, times = simulate_volume_curve([1.0] * (beats + 1), 20)
    masks = np.array([make_ventricle_mask(volume, shape=shape) for volume in volumes])
    acquisition = Acquisition(PIXEL_SIZE_MM, times)
    return Analysis(
        {LV_CAVITY: MaskSequence.from_array(masks)},
        acquisition,
        Overrides(),
        Provenance("phantom", "0" * 64, "upright"),
        measure(masks, acquisition),
    )


def zoom_frames(frames, scale):
    """Scale the frames about the centre of their top edge, as a change of depth does."""
    rows, columns = frames.shape[1:]
    matrix = np.array([[scale, 0, (1 - scale) * columns / 2], [0, scale, 0]])
    return np.array([cv2.warpAffine(frame, matrix, (columns, rows)) for frame in frames])


def simulate_gated_volume_curve(cycles_s, fps, late_s=0.0, **options):
    """Return a curve from an R wave, or `late_s` after it, up to the R wave that ends the last cycle."""
    volumes, times = simulate_volume_curve([*cycles_s, 1.0], fps, start=late_s / cycles_s[0], **options)
    frame_count = round((sum(cycles_s) - late_s) * fps)
    return volumes[:frame_count], times[:frame_count]
