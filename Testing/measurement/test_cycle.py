"""The mean cycle and its peak rates, on curves whose slopes are known."""

from dataclasses import replace

import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Overrides
from LVEFEstimatorLib.core.clip import ClipSource
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.export.result_text import format_peak_rates
from LVEFEstimatorLib.export.tables import write_mean_cycle
from LVEFEstimatorLib.measurement.overrides import ChosenBeat
from LVEFEstimatorLib.measurement.ventricle import aggregate_frame_geometries
from support.commands import read_csv_rows
from support.exams import get_finding_codes
from support.phantoms import (
    make_phantom_analysis,
    measure_volume_curve,
    simulate_gated_volume_curve,
    simulate_volume_curve,
)


def compute_true_rates_ml_s(cycle_s):
    """A half cosine is pi / 2 times as steep as its chord. The simulated heart ejects 70 ml, and fills 52.5 early."""
    systole = 0.36 * cycle_s**0.5
    return np.pi / 2 * 70 / systole, np.pi / 2 * 52.5 / min(0.2, 0.55 * (cycle_s - systole))


def get_rates_ml_s(result):
    return result.peak_ejection_rate_ml_s, result.peak_filling_rate_ml_s


@pytest.mark.parametrize("fps", [20, 31, 80])
def test_straight_flanks_give_their_own_slopes(fps):
    times = np.arange(0, 4.2, 1 / fps)
    result = measure_volume_curve(np.interp((times + 0.8) % 1, [0, 0.3, 0.36, 0.6, 1], [120, 48, 48, 120, 120]), times)
    assert get_rates_ml_s(result) == pytest.approx((240, 300), rel=0.01)
    assert (result.peak_ejection_rate_edv_s, result.peak_filling_rate_edv_s) == pytest.approx((2, 2.5), rel=0.01)
    assert format_peak_rates(result) == [
        "The peak ejection rate is 240 ml/s (2.0 EDV/s), and the peak filling rate is 300 ml/s (2.5 EDV/s)."
    ]


@pytest.mark.parametrize(("bpm", "fps"), [(45, 20), (60, 20), (60, 30), (60, 60), (90, 30), (140, 50)])
def test_rounded_flanks_are_slightly_underestimated_and_jitter_adds_little(bpm, fps):
    volumes, times = simulate_volume_curve([60 / bpm] * 4, fps)
    ejection, filling = np.array(get_rates_ml_s(measure_volume_curve(volumes, times))) / compute_true_rates_ml_s(
        60 / bpm
    )
    assert 0.97 < ejection < 1
    assert 0.9 < filling < 1
    jitters = np.random.default_rng(0).normal(0, 1.2, (10, len(volumes)))
    ratios = np.array(
        [get_rates_ml_s(measure_volume_curve(volumes + jitter, times)) for jitter in jitters], float
    ) / compute_true_rates_ml_s(60 / bpm)
    ratios = ratios[~np.isnan(ratios[:, 0])]
    assert len(ratios) >= (10 if fps > 20 else 7)
    assert abs(ratios.mean(axis=0) - 1).max() < 0.11
    assert ratios.std(axis=0).max() < 0.06


def test_beats_of_unequal_length_do_not_blur_the_filling():
    result = measure_volume_curve(*simulate_volume_curve([1, 0.9, 1.1, 0.92, 1.08, 1], 50))
    assert get_rates_ml_s(result) == pytest.approx(compute_true_rates_ml_s(1), rel=0.08)
    assert result.mean_cycle.duration_s == pytest.approx(1, abs=0.01)


def test_one_outlier_and_uneven_frame_times_change_nothing():
    volumes, times = simulate_volume_curve([1] * 4, 90)
    frame_indices = np.cumsum(np.tile([1, 2, 3], len(times) // 6)) - 1
    volumes = volumes[frame_indices]
    volumes[48] += 25
    assert get_rates_ml_s(measure_volume_curve(volumes, times[frame_indices])) == pytest.approx(
        compute_true_rates_ml_s(1), rel=0.08
    )


@pytest.mark.parametrize(("cycles_s", "late_s", "cycle_count"), [([1], 0, 1), ([1, 1], 0, 2), ([1, 1, 1], 0.09, 2)])
def test_a_stored_loop_counts_each_complete_cycle(cycles_s, late_s, cycle_count):
    result = measure_volume_curve(*simulate_gated_volume_curve(cycles_s, 50, late_s))
    assert len(result.mean_cycle.edv_fractions) == cycle_count
    assert get_rates_ml_s(result) == pytest.approx(compute_true_rates_ml_s(1), rel=0.06)


def test_excluded_beats_are_not_in_the_cycle():
    volumes, times = simulate_volume_curve([1, 1, 1, 0.6, 1.4, 1, 1, 1], 50)
    result = measure_volume_curve(volumes, times)
    # The premature beat also cuts short the cycle before it.
    assert (len(result.used_beats), len(result.mean_cycle.edv_fractions)) == (5, 4)
    excluded = Overrides(beats=(ChosenBeat(*result.beats[0].span, included=False),))
    assert len(measure_volume_curve(volumes, times, excluded).mean_cycle.edv_fractions) == 3


def measure_truncated_curve(frame_count):
    volumes, times = simulate_volume_curve([1] * 3, 30, start=0.4)
    return measure_volume_curve(volumes[:frame_count], times[:frame_count])


def measure_jittery_curve():
    volumes, times = simulate_gated_volume_curve([1, 1, 1], 30)
    return measure_volume_curve(volumes + np.random.default_rng(0).normal(0, 5, len(volumes)), times)


def measure_curve_with_gap():
    volumes, times = simulate_volume_curve([1] * 3, 50)
    return measure_volume_curve(*(np.delete(values, range(50, 55)) for values in (volumes, times)))


@pytest.mark.parametrize(
    ("measure_curve", "reason"),
    [
        (lambda: measure_volume_curve(*simulate_volume_curve([1] * 4, 15)), "they need 20 frames a second"),
        (lambda: measure_volume_curve(*simulate_volume_curve([0.4] * 6, 30)), "15 frames a beat"),
        (
            lambda: measure_volume_curve(*simulate_volume_curve([0.8, 0.6, 1.1, 0.9, 0.65, 1.2, 0.7], 50)),
            "the rhythm is irregular",
        ),
        (lambda: measure_truncated_curve(39), FindingCode.NO_COMPLETE_CYCLE),
        (measure_jittery_curve, "too unsteady"),
        (measure_curve_with_gap, "skips frames"),
        (
            lambda: measure_volume_curve(*simulate_volume_curve([1] * 4, 30), source=ClipSource(heart_rate_bpm=120)),
            FindingCode.RATE_CONFLICTS_WITH_HEADER,
        ),
    ],
)
def test_rates_that_cannot_be_trusted_are_withheld_with_the_reason(measure_curve, reason):
    result = measure_curve()
    assert result.ef_percent
    assert result.peak_ejection_rate_edv_s is None
    assert get_rates_ml_s(result) == (None, None)
    assert not format_peak_rates(result)
    if isinstance(reason, FindingCode):
        assert reason in get_finding_codes(result)
    else:
        (finding,) = (finding for finding in result.findings if finding.code is FindingCode.NO_PEAK_RATES)
        assert reason in finding.parameters["cause"]


def test_the_file_has_what_is_known_and_no_more(tmp_path):
    analysis, path = make_phantom_analysis(), tmp_path / "mean_cycle.csv"

    def write_and_read(acquisition):
        measurement = aggregate_frame_geometries(analysis.measurement.frames, acquisition, Overrides())
        write_mean_cycle(replace(analysis, measurement=measurement), path)
        return measurement, read_csv_rows(path)

    _, calibrated_rows = write_and_read(analysis.acquisition)
    trough = min(calibrated_rows, key=lambda row: float(row["volume_ml"]))
    assert [float(calibrated_rows[-1][name]) for name in ("cycle_percent", "time_s", "beats")] == pytest.approx(
        [100, 1, 2]
    )
    assert (float(trough["time_s"]), float(trough["volume_ml"])) == pytest.approx((0.36, 50), rel=0.05)
    measurement, timed_rows = write_and_read(Acquisition(None, analysis.acquisition.frame_times_s))
    assert measurement.peak_ejection_rate_edv_s == pytest.approx(compute_true_rates_ml_s(1)[0] / 120, rel=0.05)
    assert get_rates_ml_s(measurement) == (None, None)
    assert timed_rows[50]["time_s"]
    assert not timed_rows[50]["volume_ml"]
    measurement, untimed_rows = write_and_read(Acquisition())
    assert measurement.peak_ejection_rate_edv_s is None
    assert not untimed_rows[50]["time_s"]
    assert untimed_rows[50]["volume_percent"] == calibrated_rows[50]["volume_percent"]
