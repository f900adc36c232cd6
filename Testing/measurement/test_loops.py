"""Beats of loops as scanners store them, and where in a beat its two frames lie."""

import numpy as np
import pytest

from LVEFEstimatorLib import Overrides, analyze
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.measurement.overrides import ChosenBeat
from support.exams import get_finding_codes
from support.phantoms import measure_volume_curve, simulate_gated_volume_curve, simulate_volume_curve

EXPECTED_EF = 100 * (1 - 50 / 120)


@pytest.mark.parametrize("beats", [1, 2, 4])
@pytest.mark.parametrize("bpm", [45, 70, 110])
def test_every_systole_of_a_loop_from_r_wave_to_r_wave_counts(beats, bpm):
    for seed in range(15):
        random = np.random.default_rng([beats, bpm, seed])
        volumes, times = simulate_gated_volume_curve(
            [60 / bpm] * beats, random.uniform(25, 80), kick=random.uniform(0, 0.35)
        )
        result = measure_volume_curve(volumes + random.normal(0, 0.4, len(volumes)), times)
        assert ([beat.kind for beat in result.used_beats], result.status) == (["systole"] * beats, "ok"), seed
        assert result.ef_percent == pytest.approx(EXPECTED_EF, abs=2), seed
        assert result.heart_rate_bpm == pytest.approx(bpm, rel=0.06), seed


@pytest.mark.parametrize("late_s", [0.14, 0.18, 0.22])
def test_a_truncated_systole_is_listed_and_excluded_unless_the_user_includes_it(late_s):
    volumes, times = simulate_gated_volume_curve([1.0] * 3, 50, late_s)
    result = measure_volume_curve(volumes, times)
    assert [beat.left_out for beat in result.beats] == ["cut short", None, None]
    assert (result.status, result.ef_percent) == ("ok", pytest.approx(EXPECTED_EF, abs=0.5))
    assert get_finding_codes(result)[0] is FindingCode.INCOMPLETE_BEAT_EXCLUDED
    span = result.beats[0].span
    included = measure_volume_curve(volumes, times, Overrides(beats=(ChosenBeat(*span, False, True),)))
    assert (included.status, len(included.used_beats)) == ("review", 3)
    assert len(measure_volume_curve(volumes, times, Overrides(beats=(ChosenBeat(*span),))).used_beats) == 3


def test_a_late_trigger_is_accepted_with_a_note_only_if_the_loop_ends_at_end_diastole():
    volumes, times = simulate_gated_volume_curve([1.0] * 2, 50, late_s=0.1)
    gated = measure_volume_curve(volumes, times)
    assert len(gated.used_beats) == 2
    assert FindingCode.LATE_START in get_finding_codes(gated)
    assert measure_volume_curve(volumes[:-12], times[:-12]).beats[0].left_out == "cut short"


def test_no_part_of_a_clip_is_ok_with_a_wrong_ef():
    volumes, times = simulate_volume_curve([1.0] * 5, 30, start=0)
    results = [
        measure_volume_curve(volumes[start : start + length], times[:length])
        for start in range(30)
        for length in range(8, 70, 4)
    ]
    accepted_efs = [result.ef_percent for result in results if result.status == "ok"]
    assert len(accepted_efs) > len(results) / 3
    assert accepted_efs == pytest.approx([EXPECTED_EF] * len(accepted_efs), abs=5)


def test_a_clip_that_ends_in_diastasis_has_no_heart_rate():
    volumes, times = simulate_gated_volume_curve([1.2], 40)
    result = measure_volume_curve(volumes[:36], times[:36])
    assert (result.status, result.heart_rate_bpm) == ("ok", None)


def test_a_corrected_filling_replaces_the_systole_of_its_cycle():
    volumes, times = simulate_gated_volume_curve([1.0], 30)
    volumes[29] = 140
    overrides = Overrides(beats=(ChosenBeat(29, 11, fixed=False),), corrected_frames=frozenset({29}))
    result = measure_volume_curve(volumes, times, overrides)
    assert ([beat.kind for beat in result.beats], result.edv_ml) == (["filling"], pytest.approx(140))


def make_piecewise_curve(phases, levels, frames_per_beat=50):
    """Return three beats whose ejection starts at frames 25, 75 and 125."""
    return np.interp((np.arange(170) / frames_per_beat + 0.5) % 1, phases, levels)


@pytest.mark.parametrize(("diastasis", "early_peak"), [(120, 125), (112, 130), (102, 122), (88, 108)])
def test_end_diastole_is_never_the_peak_of_early_filling(diastasis, early_peak):
    volumes = make_piecewise_curve(
        [0, 0.33, 0.4, 0.55, 0.68, 0.85, 1], [120, 50, 50, early_peak, diastasis, diastasis, 120]
    )
    assert [beat.ed_frame for beat in measure_volume_curve(volumes).beats] == [25, 75, 125]


def test_end_systole_is_the_end_of_ejection_and_not_the_dip_as_the_valve_opens():
    volumes = make_piecewise_curve([0, 0.3, 0.44, 0.48, 0.62, 0.85, 1], [120, 50, 50.5, 47, 105, 105, 120])
    assert [beat.es_frame for beat in measure_volume_curve(volumes).beats] == [40, 90, 140]


def test_a_spike_in_the_volume_is_no_beat():
    volumes = make_piecewise_curve([0, 0.25, 0.38, 0.42, 0.46, 0.55, 0.7, 1], [120, 50, 50, 95, 50, 50, 105, 120])
    assert [beat.ed_frame for beat in measure_volume_curve(volumes).beats] == [25, 75, 125]


@pytest.mark.parametrize(("name", "beats"), [("apical/philips_a4c_two_beats.dcm", 2), ("study/a4c", 2)])
def test_the_first_systole_of_real_loops_counts(shared, model, name, beats):
    assert len(analyze(shared / "cines" / name, model).measurement.used_beats) == beats
