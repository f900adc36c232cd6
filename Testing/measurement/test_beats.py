import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Clip, Overrides, analyze, measure
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.datasets.traced_clips import CAVITY_LABEL
from support.exams import get_finding_codes, get_reason_codes
from support.phantoms import make_ping_pong_indices, measure_volume_curve, simulate_volume_curve

EXPECTED_EF = 100 * (1 - 50 / 120)


@pytest.mark.parametrize("bpm", [30, 45, 60, 100, 150, 200])
@pytest.mark.parametrize("fps", [15, 30, 60, 120])
def test_every_beat_is_found_at_any_rate_with_or_without_frame_times(bpm, fps):
    for seed in range(12):
        random = np.random.default_rng([bpm, fps, seed])
        true_volumes, times = simulate_volume_curve(
            [60 / bpm] * 7, fps, kick=random.uniform(0, 0.35), start=random.uniform(0.5, 0.6)
        )
        volumes = true_volumes + random.normal(0, random.uniform(0, 1.5), len(true_volumes))
        result = measure_volume_curve(volumes, times if seed % 2 else None)

        assert len(result.beats) == 6, seed
        assert all(beat.ed_frame < beat.es_frame and beat.is_counted for beat in result.beats), seed
        # The EF of the sampled frames, which at 4.5 frames per beat is below the true EF.
        sampled_ef = np.mean(
            [100 * (1 - true_volumes[beat.es_frame] / true_volumes[beat.ed_frame]) for beat in result.beats]
        )
        assert result.ef_percent == pytest.approx(sampled_ef, abs=3), seed
        assert result.ef_percent == pytest.approx(EXPECTED_EF, abs=3.5 if fps * 60 / bpm >= 15 else 11), seed
        assert result.heart_rate_bpm == (pytest.approx(bpm, rel=0.04) if seed % 2 else None), seed


def test_the_filter_finds_frames_but_does_not_flatten_the_extrema():
    volumes, times = simulate_volume_curve([0.6] * 5, 20, start=0.5)
    result = measure_volume_curve(volumes, times)
    assert (result.edv_ml, result.esv_ml) == pytest.approx((volumes.max(), volumes.min()))
    assert result.stroke_volume_ml == pytest.approx(np.ptp(volumes))


@pytest.mark.parametrize("factor", [0.3, 1.8, np.nan])
def test_one_outlier_anywhere_changes_neither_the_beats_nor_the_ef(factor):
    volumes, times = simulate_volume_curve([0.9] * 4, 40)
    for frame in range(len(volumes)):
        corrupted = volumes.copy()
        corrupted[frame] *= factor
        result = measure_volume_curve(corrupted, times)
        assert (len(result.beats), result.ef_percent) == (3, pytest.approx(EXPECTED_EF, abs=2)), frame


@pytest.mark.parametrize("seed", range(30))
def test_every_beat_of_an_irregular_rhythm_is_found(seed):
    random = np.random.default_rng(seed)
    volumes, times = simulate_volume_curve(
        random.uniform(0.45, 1.3, 12), random.choice([20, 30, 50, 90]), kick=0, start=0.5
    )
    result = measure_volume_curve(volumes + random.normal(0, 1, len(volumes)), times)
    assert len(result.beats) == 11
    assert result.ef_percent == pytest.approx(EXPECTED_EF, abs=3)
    assert FindingCode.IRREGULAR_RHYTHM in get_finding_codes(result)


def test_a_premature_beat_and_the_next_are_listed_but_excluded():
    cycles = [0.9, 0.9, 0.9, 0.55, 1.25, 0.9, 0.9, 0.9, 0.9]
    volumes, times = simulate_volume_curve(cycles, 50)
    elapsed_s = times + 0.7 * 0.9 - sum(cycles[:4])
    volumes = np.where((elapsed_s > 0) & (elapsed_s < 1.25), np.maximum(volumes, 85), volumes)
    result = measure_volume_curve(volumes, times)
    assert [beat.left_out for beat in result.beats] == [*[None] * 3, "premature", "after a premature beat", *[None] * 3]
    assert result.beats[3].ef_percent < 35
    assert (result.status, result.ef_percent) == ("ok", pytest.approx(EXPECTED_EF, abs=1))


@pytest.mark.parametrize(
    ("cycles_s", "code"),
    [
        ([0.8, 0.8, 1.2, 0.85, 0.9], FindingCode.BIGEMINY),
        ([0.8, 0.6, 0.9, 1.2, 0.9], FindingCode.TOO_FEW_IRREGULAR_BEATS),
    ],
)
def test_an_irregular_rhythm_with_under_five_beats_is_for_review(cycles_s, code):
    result = measure_volume_curve(*simulate_volume_curve(cycles_s, 40))
    assert result.status == "review"
    assert get_reason_codes(result) == [code]


@pytest.mark.parametrize(
    ("start_s", "stop_s", "kind", "status"),
    [(0.7, 1.6, "systole", "ok"), (1.15, 2.2, "filling", "review"), (1.0, 1.3, "cut systole", "review")],
)
def test_a_short_clip_falls_back_to_a_filling_and_then_to_a_truncated_systole(start_s, stop_s, kind, status):
    volumes, _ = simulate_volume_curve([1.0] * 4, 50, start=0)
    clip_volumes = volumes[round(start_s * 50) : round(stop_s * 50)]
    result = measure_volume_curve(clip_volumes)
    assert ([beat.kind for beat in result.beats], result.status) == ([kind], status)
    assert result.ef_percent == pytest.approx(100 * (1 - clip_volumes.min() / clip_volumes.max()), abs=0.5)


def test_two_named_stills_are_not_smoothed_into_each_other():
    result = measure_volume_curve([120, 50], overrides=Overrides.for_frames(0, 1))
    assert (result.status, result.ef_percent) == ("ok", pytest.approx(EXPECTED_EF))


@pytest.mark.parametrize(("bpm", "fps"), [(30, 15), (60, 50), (75, 120), (100, 30), (200, 60), (150, 25)])
def test_real_tracings_played_forwards_and_backwards_give_their_own_ef(sequences, bpm, fps):
    for traced in sequences:
        frame_indices, masks = make_ping_pong_indices(traced, fps * 60 / bpm, 3), traced.labels == CAVITY_LABEL
        acquisition = Acquisition(traced.clip.acquisition.pixel_size_mm, np.arange(len(frame_indices)) / fps)
        result = measure(masks[frame_indices], acquisition)
        expected = measure(masks, traced.clip.acquisition, Overrides.for_frames(*traced.ed_es_pairs[0])).ef_percent
        assert [beat.kind for beat in result.beats] == ["systole"] * 3, traced.patient
        assert result.ef_percent == pytest.approx(expected, abs=2), traced.patient
        assert result.heart_rate_bpm == pytest.approx(bpm, rel=0.03)


@pytest.mark.parametrize(("bpm", "fps"), [(60, 40), (120, 30)])
def test_the_model_finds_the_beats_of_real_clips_played_forwards_and_backwards(sequences, model, bpm, fps):
    for traced in sequences:
        frame_indices = make_ping_pong_indices(traced, fps * 60 / bpm, 2)
        acquisition = Acquisition(traced.clip.acquisition.pixel_size_mm, np.arange(len(frame_indices)) / fps)
        result = analyze(Clip(traced.clip.frames[frame_indices], acquisition), model).measurement
        assert len(result.beats) == 2, (traced.patient, traced.view, result.reasons)
        assert result.heart_rate_bpm == pytest.approx(bpm, rel=0.05)
