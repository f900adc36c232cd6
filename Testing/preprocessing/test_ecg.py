"""R waves are read from the trace and its cursor, or not at all."""

import json

import cv2
import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Clip, read_clip
from LVEFEstimatorLib.preprocessing.acquisition_metadata import detect_acquisition_metadata
from LVEFEstimatorLib.preprocessing.ecg import read_ecg

FRAME_COUNT, LEFT, CURSOR_SPEED, ROW = 60, 30, 4, 270


def draw_trace(r_waves, qrs=22, t_wave=7):
    frames = np.arange(-5, FRAME_COUNT + 5, 0.1)[:, None] - r_waves
    heights = (qrs * np.exp(-((frames / 0.5) ** 2)) + t_wave * np.exp(-(((frames - 8) / 2.5) ** 2))).sum(axis=1)
    points = np.stack([LEFT + CURSOR_SPEED * (frames[:, 0] + r_waves[0]), ROW - heights], axis=1)
    return cv2.polylines(np.zeros((300, 320), np.uint8), [points.round().astype(np.int32)], False, 170)


def add_ecg(sample, trace, previous_trace=None, cursor=True):
    """The cursor overwrites `previous_trace`, if one is given, with `trace`."""
    frames = np.pad(sample.frames[np.arange(FRAME_COUNT) % 30], ((0, 0), (0, 60), (0, 0)))
    for index, frame in enumerate(frames):
        column = LEFT + CURSOR_SPEED * index
        frame |= trace if previous_trace is None else np.hstack([trace[:, :column], previous_trace[:, column:]])
        frame[ROW - 12 : ROW + 12, column - 1 : column + 2] |= 200 * cursor
    return frames


@pytest.mark.parametrize("seed", range(6))
def test_r_waves_are_found_whichever_way_they_point_and_the_trace_is_drawn(sample, seed):
    rng = np.random.default_rng(seed)
    r_waves = np.cumsum([rng.uniform(0, 8), *rng.uniform(15, 23, 2)])
    previous_trace = draw_trace(r_waves + 7) if seed % 3 == 0 else None
    frames = add_ecg(sample, draw_trace(r_waves, qrs=(-1) ** seed * rng.uniform(15, 25)), previous_trace)
    assert read_ecg(frames, None)[1] == pytest.approx(r_waves, abs=0.5)
    assert read_ecg(frames[:, ::-1, ::-1], None)[1] == pytest.approx(r_waves, abs=0.5)


@pytest.mark.parametrize(("qrs", "cursor"), [(22, False), (0, True)], ids=["no cursor", "no complexes"])
def test_an_unclear_ecg_is_not_read(sample, qrs, cursor):
    assert read_ecg(add_ecg(sample, draw_trace(np.array([5, 25, 45]), qrs), cursor=cursor), None) is None


def test_the_headers_r_waves_come_first_and_the_trace_is_stored(sample):
    clip = Clip(add_ecg(sample, draw_trace(np.array([5, 25, 45]))), Acquisition(r_wave_frames=(4.0, 24.0)))
    acquisition = detect_acquisition_metadata(clip).acquisition
    stored = Acquisition.from_record(json.loads(json.dumps(acquisition.to_record())))
    assert (stored.r_wave_frames, stored.ecg) == ((4, 24), acquisition.ecg)
    assert np.interp([5, 20], stored.ecg.frames, stored.ecg.heights) == pytest.approx([1, 0], abs=0.1)


@pytest.mark.parametrize(
    ("name", "r_waves"), [("apical/acuson_a4c", (7, 60)), ("hard/toshiba_apical_colour.dcm", (1, 36))]
)
def test_real_traces(shared, name, r_waves):
    """The frames are model-labelled, from where the cursor crosses each peak."""
    clip = read_clip(shared / "cines" / name)
    assert read_ecg(clip.frames, clip.acquisition.frame_times_s)[1] == pytest.approx(r_waves, abs=1)
