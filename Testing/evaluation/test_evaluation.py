import numpy as np
import pytest
from scipy import stats

from LVEFEstimatorLib.core.regions import compute_dice
from LVEFEstimatorLib.datasets.camus import CamusDataSet
from LVEFEstimatorLib.evaluation.cases import ReferenceComparison, evaluate_clips
from LVEFEstimatorLib.evaluation.metrics import (
    compute_agreement_statistics,
    compute_classification_metrics,
    compute_confusion_matrices,
    compute_hausdorff_distance,
    compute_mean_score,
)
from LVEFEstimatorLib.evaluation.perturbations import ACQUISITION_PERTURBATIONS, ANATOMY_PERTURBATIONS
from LVEFEstimatorLib.evaluation.plots import write_scorecard_plots
from LVEFEstimatorLib.evaluation.scores import (
    compute_challenge_ef_percent,
    score_clips,
    score_comparisons,
    score_perturbations,
    score_sequences,
)
from support.phantoms import make_ventricle_mask


def test_dice_and_hausdorff_of_a_shifted_square():
    square = np.zeros((40, 40), bool)
    square[5:25, 5:25] = True
    shifted = np.roll(square, 5, axis=1)
    assert compute_dice(square, shifted) == 0.75
    assert compute_hausdorff_distance(square, shifted, (0.3, 0.9)) == pytest.approx(1.5)
    assert np.isnan(compute_hausdorff_distance(make_ventricle_mask(50), make_ventricle_mask(50) & False, (1, 1)))


def test_the_bootstrap_resamples_patients_so_that_a_repeated_view_does_not_narrow_it():
    values = np.random.default_rng(0).normal(5, 2, 50)
    score = compute_mean_score(np.repeat(values, 4), np.repeat(np.arange(50), 4))
    assert score.mean == pytest.approx(values.mean())
    assert score.high - score.low == pytest.approx(3.92 * values.std() / 50**0.5, rel=0.1)


def test_the_papers_confusion_matrix_gives_the_papers_scores():
    counts, classes = np.array([[932, 6, 53], [28, 86, 46], [76, 11, 38]]).ravel(), (60.0, 30.0, 45.0)
    reference, predicted = np.repeat(np.repeat(classes, 3), counts), np.repeat(np.tile(classes, 3), counts)
    matrices = compute_confusion_matrices(predicted, reference, np.ones((1, len(predicted))))
    scores = compute_classification_metrics(matrices)[:, 0]
    assert scores == pytest.approx([0.828, 0.621, 0.671, 0.593], abs=0.001)


def test_agreement_matches_scipy():
    random = np.random.default_rng(0)
    reference = random.uniform(20, 70, 40)
    errors = random.normal(2, 5, 40)
    limits = errors.mean() + np.array([-1.96, 1.96]) * stats.tstd(errors)
    line = stats.linregress(reference, reference + errors)
    expected = [np.sqrt(np.mean(errors**2)), line.rvalue, line.slope, *limits]
    statistics = compute_agreement_statistics(reference + errors, reference, np.ones((1, 40)))
    assert statistics[:, 0] == pytest.approx(expected)


@pytest.fixture(scope="module")
def stills(shared):
    return list(CamusDataSet(shared / "camus").iterate_clips("validation"))


@pytest.fixture(scope="module")
def cases(stills, model):
    return evaluate_clips(model, stills)


def get_tolerance(metric_name):
    """Processors round differently, and a single case may cross a threshold."""
    tolerances = {
        "Dice where": 0.005,
        "Dice": 0.001,
        "correlation": 0.005,
        "slope": 0.01,
        "class": 0.03,
        "coverage": 4,
        "where": 0.5,
        "%, points": 0.5,
    }
    return next((tolerance for substring, tolerance in tolerances.items() if substring in metric_name), 0.2)


def test_the_model_reproduces_the_scores_on_its_card(cases, model, tmp_path):
    card = score_clips(cases)
    scores = card.compute_scores()
    assert scores["Dice ED"].mean >= 0.950
    assert scores["Dice ES"].mean >= 0.920
    for name, expected in model.card.scores["validation"].items():
        assert scores[name].mean == pytest.approx(expected["mean"], abs=get_tolerance(name)), name
    assert card.status_counts["withheld"] <= 4
    assert scores["EF MAE where review, points"].mean > scores["EF MAE where ok, points"].mean
    write_scorecard_plots(card, tmp_path / "plots.png")
    assert (tmp_path / "plots.png").stat().st_size > 20_000


def test_the_challenges_convention_reproduces_the_ef_in_its_files(shared, cases):
    differences = []
    for patient in {case.patient for case in cases}:
        text = (shared / "camus" / "database_nifti" / patient / "Info_4CH.cfg").read_text()
        listed_ef = float(dict(line.split(": ") for line in text.splitlines())["EF"])
        differences.append(
            compute_challenge_ef_percent(case.reference for case in cases if case.patient == patient) - listed_ef
        )
    assert np.median(np.abs(differences)) < 1.5


def test_acquisition_perturbations_change_dice_and_ef_little(stills, cases, model):
    perturbed = {
        name: evaluate_clips(model, map(perturb_clip, stills))
        for name, perturb_clip in ACQUISITION_PERTURBATIONS.items()
    }
    for name, score in score_perturbations(cases, perturbed).compute_scores().items():
        assert score.mean < (0.01 if name.startswith("Dice") else 2), name


def test_simulated_anatomies_are_segmented_and_contrast_is_never_ok(stills, cases, model):
    perturbed = {
        name: evaluate_clips(model, map(perturb_clip, stills[::8]))
        for name, perturb_clip in ANATOMY_PERTURBATIONS.items()
    }
    assert all(case.predicted.status != "ok" for case in perturbed["contrast"])
    scores = score_perturbations(cases[::8], perturbed).compute_scores()
    for name in perturbed:
        assert scores[f"Dice lost: {name}"].mean < 0.05, name
        assert scores[f"Withheld, %: {name}"].mean < 16, name


def test_the_bias_at_low_and_high_ef_selects_cases_by_their_reference():
    efs = [(36, 30), (24, 20), (34, 40), (66, 60), (62, 70)]
    rows = [
        ReferenceComparison("", str(predicted), "", "ok", {"ef_percent": predicted}, {"ef_percent": reference})
        for predicted, reference in efs
    ]
    scores = score_comparisons(rows).compute_scores()
    assert (scores["EF bias under 35%, points"].mean, scores["EF bias over 65%, points"].mean) == (5, -8)


def test_sequences_have_an_accurate_ef_and_little_jitter(sequences, model):
    scores = score_sequences(evaluate_clips(model, sequences)).compute_scores()
    # The masks between end-diastole and end-systole are no reference, so only the EF is held to the expert's.
    assert scores["EF MAE, points"].mean < 6
    assert scores["EF MAE, points"].cases == 12
    assert scores["Jitter, % of EDV"].mean < 0.8
