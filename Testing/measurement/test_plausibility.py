import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, InputError, Overrides, measure
from LVEFEstimatorLib.core.clip import ClipSource
from LVEFEstimatorLib.core.ef_classes import classify_heart_failure
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import create_finding
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.measurement.overrides import ChosenBeat
from support.exams import get_reason_codes
from support.phantoms import PIXEL_SIZE_MM, make_ventricle_mask, measure_volume_curve, simulate_volume_curve

STILLS = np.array([make_ventricle_mask(120), make_ventricle_mask(50)])
ED_ES = Overrides.for_frames(0, 1)


@pytest.mark.parametrize(
    ("ef", "expected"), [(40.49, "reduced"), (40.5, "mildly reduced"), (49.49, "mildly reduced"), (49.5, "preserved")]
)
def test_the_class_follows_the_rounded_ef(ef, expected):
    assert classify_heart_failure(ef) == expected


@pytest.mark.parametrize(
    ("volumes", "code"),
    [
        ([np.nan] * 30, FindingCode.NO_VENTRICLE),
        ([100] * 30, FindingCode.NO_MOTION),
        ([100], FindingCode.SINGLE_STILL),
        ([100, 50] + [np.nan] * 20, FindingCode.TOO_FEW_OUTLINES),
        (np.random.default_rng(0).uniform(40, 120, 80), FindingCode.EXCESSIVE_JITTER),
    ],
)
def test_a_curve_without_a_heartbeat_gets_a_reason_and_no_number(volumes, code):
    result = measure_volume_curve(volumes)
    assert (result.status, result.ef_percent, result.edv_ml, result.beats) == ("withheld", None, None, ())
    assert get_reason_codes(result) == [code]


def test_too_few_outlines_are_reported_with_both_counts():
    assert "only 2 of 22 frames" in measure_volume_curve([100, 50] + [np.nan] * 20).reasons[0]


def test_a_still_has_a_volume():
    assert measure(STILLS[:1], Acquisition(PIXEL_SIZE_MM)).still_volume_ml == pytest.approx(120, rel=0.02)


def test_swapped_frames_give_no_negative_ef():
    result = measure(STILLS, Acquisition(PIXEL_SIZE_MM), Overrides.for_frames(1, 0))
    assert result.ef_percent is None
    assert get_reason_codes(result) == [FindingCode.NO_EJECTION]


@pytest.mark.parametrize("pixel_size_mm", [None, (0.08, 0.08), (8, 8)])
def test_an_unknown_or_impossible_pixel_size_gives_an_ef_without_millilitres(pixel_size_mm):
    result = measure(STILLS, Acquisition(pixel_size_mm), ED_ES)
    assert result.ef_percent == pytest.approx(58.3, abs=1)
    assert (result.edv_ml, result.beats[0].edv_ml, result.stroke_volume_ml) == (None, None, None)


def test_a_heart_rate_that_contradicts_the_header_is_withheld_with_both_named():
    result = measure_volume_curve(*simulate_volume_curve([2.0] * 4, 25), source=ClipSource(heart_rate_bpm=61))
    assert (result.status, result.heart_rate_bpm) == ("review", None)
    assert "30 bpm" in result.reasons[0]
    assert "61 bpm" in result.reasons[0]


def test_a_rejected_view_has_no_numbers_unless_it_is_measured_anyway():
    provenance = Provenance(findings=(create_finding(FindingCode.NOT_APICAL),))
    withheld = measure(STILLS, Acquisition(PIXEL_SIZE_MM), ED_ES, provenance)
    assert (withheld.ef_percent, withheld.beats[0].ef_percent, withheld.calibrated) == (None, None, False)
    overruled = measure(
        STILLS,
        Acquisition(PIXEL_SIZE_MM),
        Overrides(beats=ED_ES.beats, find_beats=False, measure_anyway=True),
        provenance,
    )
    assert (overruled.status, overruled.reasons) == (
        "review",
        [f"Measured despite this doubt: {FindingCode.NOT_APICAL.template}"],
    )


@pytest.mark.parametrize(
    "overrides", [Overrides.for_frames(0, 2), Overrides.for_frames(1, 1), Overrides(frame_rate_hz=np.nan)]
)
def test_impossible_overrides_are_refused(overrides):
    with pytest.raises(InputError):
        measure(STILLS, Acquisition(), overrides)


def test_a_frame_rate_from_the_user_gives_a_heart_rate_that_contradicts_the_header():
    volumes, _ = simulate_volume_curve([2.0] * 4, 25)
    result = measure_volume_curve(volumes, None, Overrides(frame_rate_hz=25), source=ClipSource(heart_rate_bpm=61))
    assert get_reason_codes(result) == [FindingCode.USER_RATE_CONFLICTS_WITH_HEADER]
    assert result.heart_rate_bpm == pytest.approx(30)


def test_a_beat_in_shadow_counts_if_the_only_other_beat_has_no_ef():
    masks = np.concatenate([STILLS, STILLS[::-1]])
    overrides = Overrides(beats=(ChosenBeat(0, 1, fixed=False), ChosenBeat(2, 3)), find_beats=False)
    result = measure(masks, Acquisition(PIXEL_SIZE_MM), overrides, Provenance(shadowed_frames=(0,)))
    assert [beat.is_counted for beat in result.beats] == [True, False]
    assert FindingCode.WALL_IN_SHADOW in get_reason_codes(result)
