"""Which beats count in an irregular rhythm, and what the header's R waves and trim decide."""

import numpy as np
import pytest

from LVEFEstimatorLib import read_clip
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import create_finding
from support.exams import get_finding_codes, get_reason_codes
from support.file_variants import FPS, make_cine_dataset, save_dicom_dataset
from support.phantoms import measure_volume_curve, simulate_gated_volume_curve, simulate_volume_curve

EXPECTED_EF = 100 * (1 - 50 / 120)


@pytest.mark.parametrize("seed", range(20))
def test_all_beats_count_in_atrial_fibrillation(seed):
    random = np.random.default_rng(seed)
    volumes, times = simulate_volume_curve(random.uniform(0.45, 1.3, 9), 40, kick=0, start=0.6)
    result = measure_volume_curve(volumes, times)
    assert (result.status, len(result.used_beats)) == ("ok", 8)
    assert get_finding_codes(result)[0] is FindingCode.IRREGULAR_RHYTHM


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("beats", [4, 5, 6, 7, 8])
def test_bigeminy_gives_one_ef_wherever_the_clip_starts_and_ends(first, beats):
    cycles = ([1.1, 0.6] * 6)[first : first + beats + 1]
    volumes, times = simulate_volume_curve(cycles, 50, kick=0)
    cycle_of_frame = np.searchsorted(np.cumsum(cycles), times + 0.7 * cycles[0], side="right")
    volumes = np.where(np.array(cycles)[cycle_of_frame] > 1, 120 - 0.5 * (120 - volumes), volumes)
    result = measure_volume_curve(volumes, times)
    assert (result.status, result.ef_percent) == ("review", pytest.approx(EXPECTED_EF, abs=0.5))
    assert result.heart_rate_bpm == pytest.approx(60 / 0.85, abs=1)
    assert get_reason_codes(result)[0] is FindingCode.BIGEMINY


@pytest.mark.parametrize(("refilled_ml", "status"), [(3, "ok"), (20, "review")])
def test_two_systoles_that_run_into_each_other_are_for_review(refilled_ml, status):
    beat = [(0, 120), (14, 50), (18, 50), (30, 115)]
    doubled = [(0, 120), (7, 78), (11, 78 + refilled_ml), (13, 78 + refilled_ml), (20, 50), (22, 50), (30, 115)]
    corners = [
        (50 * index + frame, ml) for index, knots in enumerate((beat, beat, doubled, beat)) for frame, ml in knots
    ]
    volumes = np.interp(np.arange(-15, 195), *zip((-20, 100), *corners, strict=True))
    result = measure_volume_curve(volumes, np.arange(len(volumes)) / 50)
    assert (result.status, len(result.used_beats)) == (status, 4)
    assert (FindingCode.SYSTOLIC_REFILLING in get_reason_codes(result)) == (status == "review")


@pytest.mark.parametrize("fps", [15, 30, 100])
def test_end_diastole_lies_within_50_ms_of_the_r_wave(fps):
    volumes, times = simulate_volume_curve([1.0] * 4, fps, start=0.6)
    r_waves_s = np.array([0.4, 1.4, 2.4]) - 0.1
    result = measure_volume_curve(volumes, times, r_wave_frames=tuple(fps * r_waves_s))
    assert times[[beat.ed_frame for beat in result.beats]] == pytest.approx(r_waves_s, abs=0.051)


def test_r_waves_give_the_heart_rate_of_a_clip_with_one_systole():
    volumes, times = simulate_gated_volume_curve([1.2], 40)
    assert measure_volume_curve(volumes[:36], times[:36], r_wave_frames=(0, 48)).heart_rate_bpm == pytest.approx(50)


def test_r_waves_that_come_when_the_ventricle_is_empty_are_not_used():
    volumes, times = simulate_volume_curve([1.0] * 4, 30)
    result = measure_volume_curve(volumes, times, r_wave_frames=(20, 51, 82))
    assert result.beats == measure_volume_curve(volumes, times).beats
    assert result.heart_rate_bpm == pytest.approx(60)
    assert get_finding_codes(result)[0] is FindingCode.R_WAVES_UNUSED


def test_beats_outside_the_trim_do_not_count_and_frames_keep_their_indices():
    volumes, times = simulate_gated_volume_curve([1.0] * 4, 30)
    volumes[:30] = volumes[90:] = np.maximum(volumes[:30], 90)
    result = measure_volume_curve(volumes, times, trim=(30, 89))
    assert ([beat.ed_frame for beat in result.beats], result.status) == ([30, 60], "ok")
    assert result.findings[0] == create_finding(FindingCode.TRIMMED, frame_list="frames 30-89")


@pytest.mark.parametrize(
    ("elements", "r_waves", "trim"),
    [
        ({"RWaveTimeVector": [-20, 600, 1400], "StartTrim": 3, "StopTrim": 20}, (-0.02, 0.6, 1.4), (2, 19)),
        ({"RWaveTimeVector": 0, "StartTrim": 1, "StopTrim": 30}, (0,), None),
        ({"RWaveTimeVector": [0, 0, 0], "StartTrim": 0, "StopTrim": 0}, (), None),
        ({"RWaveTimeVector": [0, 600], "FrameTime": None, "StartTrim": 20, "StopTrim": 3}, (), None),
        ({"StartTrim": 11, "StopTrim": 99}, (), (10, 29)),
    ],
)
def test_r_waves_and_trim_are_read_from_the_header(elements, r_waves, trim, tmp_path):
    acquisition = read_clip(
        save_dicom_dataset(make_cine_dataset(np.zeros((30, 40, 40), np.uint8), **elements), tmp_path / "clip")
    ).acquisition
    assert acquisition.r_wave_frames == pytest.approx([FPS * time_s for time_s in r_waves])
    assert acquisition.trim == trim
