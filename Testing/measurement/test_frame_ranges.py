"""Beats are measured only between frames that can be compared."""

import numpy as np
import pytest

from LVEFEstimatorLib import Overrides
from LVEFEstimatorLib.core.discontinuities import Discontinuity
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from support.exams import get_finding_codes, get_reason_codes
from support.phantoms import measure_volume_curve, simulate_volume_curve

EXPECTED_EF = 100 * (1 - 50 / 120)


@pytest.mark.parametrize("scale", [0.8, 1.15])
def test_a_change_of_scale_on_any_frame_changes_neither_the_ef_nor_the_heart_rate(scale):
    volumes, times = simulate_volume_curve([0.9] * 5, 30)
    for frame in range(1, len(volumes)):
        zoomed_volumes = np.concatenate([volumes[:frame], volumes[frame:] * scale**3])
        result = measure_volume_curve(zoomed_volumes, times, breaks=(Discontinuity(frame, "zoom"),))
        assert (result.ef_percent, result.heart_rate_bpm) == pytest.approx((EXPECTED_EF, 60 / 0.9), abs=2), frame
        assert (result.status, result.edv_ml, len(result.used_beats) >= 3) == ("review", None, True), frame


def test_a_known_change_of_pixel_size_keeps_the_millilitres():
    volumes, times = simulate_volume_curve([0.9] * 4, 30)
    volumes[40:] *= 0.8**3
    result = measure_volume_curve(volumes, times, breaks=(Discontinuity(40, "pixel size", 1 / 0.8),))
    assert (result.status, len(result.beats)) == ("ok", 3)
    assert (result.edv_ml, result.esv_ml) == pytest.approx((120, 50), abs=1)


def test_two_views_are_not_averaged():
    short_view, long_view = simulate_volume_curve([1.0] * 3, 30, esv=90)[0], simulate_volume_curve([1.0] * 4, 30)[0]
    result = measure_volume_curve([*short_view, *long_view], breaks=(Discontinuity(len(short_view), "cut"),))
    assert (result.status, len(result.beats), result.ef_percent) == ("review", 3, pytest.approx(EXPECTED_EF, abs=1))


def test_named_frames_on_two_sides_of_a_discontinuity_get_no_ef():
    result = measure_volume_curve(
        [120, 120, 40, 40], None, Overrides.for_frames(0, 3), breaks=(Discontinuity(2, "zoom"),)
    )
    assert (result.status, result.ef_percent, result.beats[0].left_out) == ("withheld", None, "across a break")


@pytest.mark.parametrize(("final_scale", "status"), [(0.93, "ok"), (0.78, "review"), (1.28, "review")])
def test_an_end_diastolic_volume_that_drifts_is_for_review(final_scale, status):
    volumes, times = simulate_volume_curve([0.9] * 6, 30)
    result = measure_volume_curve(volumes * np.linspace(1, final_scale, len(volumes)), times)
    assert result.status == status
    assert get_reason_codes(result) == [FindingCode.EDV_DRIFT] * (status == "review")


@pytest.mark.parametrize(("final_scale", "status"), [(0.8, "ok"), (0.6, "review")])
def test_an_irregular_rhythm_explains_only_so_much_of_a_drift(final_scale, status):
    volumes, times = simulate_volume_curve([0.9, 0.6, 1.1, 0.7, 1.2, 0.65, 0.95, 0.8], 30)
    result = measure_volume_curve(volumes * np.linspace(1, final_scale, len(volumes)), times)
    assert result.status == status
    assert FindingCode.IRREGULAR_RHYTHM in get_finding_codes(result)
