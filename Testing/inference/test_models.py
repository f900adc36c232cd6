"""The bundled models besides the default one."""

from dataclasses import replace

import numpy as np
import pytest

from LVEFEstimatorLib import Clip, Estimator, InputError, Model, Overrides, analyze
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import get_worst_status, has_finding
from LVEFEstimatorLib.core.regions import compute_dice
from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.datasets.camus import CamusDataSet
from LVEFEstimatorLib.evaluation.cases import evaluate_estimator
from LVEFEstimatorLib.evaluation.scores import compute_jitter_percent, score_estimates
from LVEFEstimatorLib.inference.clip_segmentation import segment_clip
from LVEFEstimatorLib.inference.model_card import BUNDLED_MODEL_DIRECTORY, read_model_card
from support.commands import read_result_json, run_lvef, write_sample_copies
from support.exams import read_non_apical_frames
from support.phantoms import make_ping_pong_indices, measure_volume_curve, simulate_volume_curve


def test_the_papers_network_has_the_papers_size_and_all_models_fit():
    network = read_model_card("paper").get_network("segmenter")
    assert (network.parameters, network.multiply_adds) == pytest.approx((12.4e6, 2.06e9), rel=0.01)
    assert sum(path.stat().st_size for path in BUNDLED_MODEL_DIRECTORY.iterdir()) < 40e6


@pytest.mark.parametrize("name", ["paper", "masktrack"])
def test_a_model_agrees_with_the_default_and_is_invariant_to_mirroring(name, sample, sample_analysis):
    analysis = analyze(sample, name)
    assert analysis.provenance.model_name == name
    assert compute_dice(analysis.masks, sample_analysis.masks) > 0.9
    mirrored = analyze(replace(sample, frames=sample.frames[..., ::-1]), name)
    assert compute_dice(mirrored.masks[..., ::-1], analysis.masks) > 0.99


@pytest.fixture(scope="module")
def validation_clips(shared):
    return list(CamusDataSet(shared / "camus").iterate_clips("validation"))


@pytest.mark.parametrize("name", ["paper", "masktrack"])
def test_a_model_reaches_the_dice_on_its_card(name, validation_clips):
    model = Model(name)
    scores = [
        list(map(compute_dice, segment_clip(traced.clip, model).cavity, traced.labels == LV_CAVITY.label))
        for traced in validation_clips
    ]
    expected = [model.card.scores["validation"][f"Dice {phase}"]["mean"] for phase in ("ED", "ES")]
    assert np.mean(scores, axis=0) == pytest.approx(expected, abs=0.001)
    assert np.mean(scores, axis=0).min() >= 0.905


def test_both_models_withhold_other_views(shared):
    models = Model("paper"), Model("masktrack")
    for name, frames in read_non_apical_frames(shared).items():
        statuses = [get_worst_status(segment_clip(Clip(frames), model).provenance.findings) for model in models]
        assert statuses == ["withheld"] * 2, name


def test_masktrack_does_not_drift_over_ten_beats_and_is_smoother(sequences, model):
    tracker, metrics = Model("masktrack"), []
    for traced in sequences:
        order = make_ping_pong_indices(traced, 30, 10)
        clip, reference = (
            Clip(traced.clip.frames[order], traced.clip.acquisition),
            traced.labels[order] == LV_CAVITY.label,
        )
        for analysis in (analyze(clip, model), analyze(clip, tracker)):
            frame_dice = list(map(compute_dice, analysis.cavity, reference))
            metrics.append(
                (np.mean(frame_dice), np.mean(frame_dice[-30:]), compute_jitter_percent(analysis.measurement.volumes))
            )
    default, tracked = np.mean(metrics[::2], axis=0), np.mean(metrics[1::2], axis=0)
    print(f"Dice, Dice in the last beat, and jitter: default {default.round(3)}, masktrack {tracked.round(3)}")
    assert (tracked[:2] > default[:2] - 0.01).all()
    assert tracked[2] < default[2]


def test_the_papers_rules_pair_each_trough_with_the_peak_after_it_and_miss_fast_beats():
    def find_beats(bpm, rules):
        return measure_volume_curve(*simulate_volume_curve([60 / bpm] * 7, 30), Overrides(rules=rules)).beats

    assert [beat.es_frame < beat.ed_frame for beat in find_beats(60, "paper")] == [True] * 5
    assert find_beats(60, "paper")[0].ef_percent == pytest.approx(100 * 70 / 120, abs=1.5)
    assert len(find_beats(120, "paper")) <= 3 < len(find_beats(120, "ours"))
    two_beats = measure_volume_curve(*simulate_volume_curve([1, 1], 30), Overrides(rules="paper"))
    assert has_finding(two_beats.findings, FindingCode.NO_BEAT_BY_PAPER_RULES)


@pytest.mark.usefixtures("vgg16")
def test_the_visual_estimate_beats_the_mean(sequences):
    estimator = Estimator()
    comparisons = [comparison.without_view() for comparison in evaluate_estimator(estimator, sequences)]
    scores = score_estimates(comparisons, estimator.card.training_ef_percent).compute_scores()
    assert scores["EF MAE, points"].mean < scores["EF MAE of always the mean, points"].mean


@pytest.mark.usefixtures("vgg16")
def test_the_visual_estimate_never_changes_the_measured_ef(tmp_path, sample, sample_analysis):
    assert run_lvef("analyze", *write_sample_copies(tmp_path, "a.dcm"), "--out", tmp_path, "--visual-estimate") == 0
    result = read_result_json(tmp_path / "a")
    assert result["ef_percent"] == sample_analysis.measurement.ef_percent
    assert 40 < result["visual_estimate"]["ef_percent"] < 80
    assert "second opinion" in result["visual_estimate"]["label"]
    assert "does not move" in Estimator().estimate(Clip(sample.frames[[0] * 20])).reason


def test_the_visual_model_draws_no_outlines_and_downloads_only_when_allowed(tmp_path, monkeypatch, capsys):
    with pytest.raises(InputError, match="draws no outlines"):
        Model("visual")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("builtins.input", lambda question: "")
    assert run_lvef("analyze", *write_sample_copies(tmp_path, "a.dcm"), "--out", tmp_path, "--visual-estimate") == 1
    assert "--allow-download" in capsys.readouterr().err
