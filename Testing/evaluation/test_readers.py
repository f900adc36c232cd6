"""`lvef evaluate --readers`, and the statistics behind it."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Analysis, Overrides, measure
from LVEFEstimatorLib.core.clip import ClipSource
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.evaluation.reliability import compute_intraclass_correlation, compute_reliability
from LVEFEstimatorLib.export.extras import Extras
from LVEFEstimatorLib.storage.repository import ResultsRepository
from LVEFEstimatorLib.storage.signatures import create_signature
from LVEFEstimatorLib.storage.staging import stage_result
from LVEFEstimatorLib.study.exam import Exam
from support.commands import read_csv_rows, run_lvef
from support.phantoms import PIXEL_SIZE_MM, make_ventricle_mask

# Six targets and four judges: Shrout and Fleiss, Psychol Bull 1979;86:420-428.
RATINGS = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
VOLUMES_ML = {"a": (120, 50), "b": (100, 55), "c": (140, 100), "d": (80, 28)}


def test_the_icc_is_that_of_shrout_and_fleiss_worked_example():
    """The interval is the one that R's package psych prints for it."""
    icc, low, high = compute_intraclass_correlation(RATINGS)
    assert (round(icc, 2), round(low, 3), round(high, 2)) == (0.29, 0.019, 0.76)


def test_the_iccs_interval_covers_the_true_value_19_times_in_20():
    random = np.random.default_rng(0)
    samples = (
        random.normal(55, 10, (25, 1)) + random.normal(0, 1, 2) + random.normal(0, 4, (25, 2)) for _ in range(1000)
    )
    covered = [low < 100 / 117 < high for _, low, high in map(compute_intraclass_correlation, samples)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_the_statistics_match_a_worked_example():
    reliability = compute_reliability(np.array([[52.0, 48], [40, 40], [61, 59]]), ["a", "b", "c"])
    assert (reliability.bias.mean, reliability.lower_limit.mean, reliability.upper_limit.mean) == pytest.approx(
        (2, -1.92, 5.92)
    )
    # Student's t for two degrees of freedom is 4.303.
    assert reliability.bias.high == pytest.approx(2 + 4.303 * 2 / 3**0.5, abs=0.01)
    assert reliability.upper_limit.high == pytest.approx(5.92 + 4.303 * 2, abs=0.01)
    assert reliability.variation_percent.mean == pytest.approx(100 * (20 / 6) ** 0.5 / 50)


@pytest.mark.filterwarnings("error")
def test_a_constant_offset_lowers_the_icc_and_too_few_cases_give_none():
    values = np.array([[30.0], [50], [70]])
    assert compute_intraclass_correlation(np.add(values, [0, 0])) == (1, 1, 1)
    assert compute_intraclass_correlation(np.add(values, [0, 20]))[0] == pytest.approx(2 / 3)
    assert np.isnan([compute_intraclass_correlation(ratings) for ratings in (RATINGS[:2], np.ones((5, 2)))]).all()


def add_revision(results, name, reader, edv_ml, esv_ml, pixel_size=PIXEL_SIZE_MM, method="area-length"):
    """Add a revision of a clip of two stills."""
    masks = np.array([make_ventricle_mask(edv_ml), make_ventricle_mask(esv_ml)])
    overrides = replace(Overrides.for_frames(0, 1), method=method)
    acquisition = Acquisition(pixel_size, source=ClipSource(f"{name}.dcm", checksums=(name * 64,)))
    segmentation, measurement = {LV_CAVITY: MaskSequence.from_array(masks)}, measure(masks, acquisition, overrides)
    exam = Exam({"single": Analysis(segmentation, acquisition, overrides, Provenance(), measurement)})
    repository = ResultsRepository(results)
    with repository.acquire_lock(), repository.create_staging_directory() as staging_directory:
        staged = stage_result(exam, {}, Extras(), staging_directory)
        repository.add_revision(results / name, staged, create_signature(reader))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Ann outlines every end-systole a tenth larger than the model, and Bob accepts the model's outlines."""
    results = tmp_path_factory.mktemp("readers") / "out"
    for name, (edv_ml, esv_ml) in VOLUMES_ML.items():
        for reader, factor in (("model", 1), ("Ann", 1.3), ("Bob", 1), ("Ann", 1.1)):
            add_revision(results, name, reader, edv_ml, factor * esv_ml, None if name == "d" else PIXEL_SIZE_MM)
    add_revision(results, "e", "Ann", 100, 50)
    add_revision(results, "f", "Ann", 100, 50)
    add_revision(results, "f", "Bob", 100, 50, method="simpson")
    add_revision(results, "g", "Ann", 100, 50)
    add_revision(results, "g", "Bob", 50, 100)
    return results


def evaluate_readers(tmp_path, *arguments):
    assert run_lvef("evaluate", *arguments, "--out", tmp_path / "scores") == 0
    rows = read_csv_rows(tmp_path / "scores" / "scores.csv")
    return {row["measure"]: (float(row["value"] or "nan"), int(row["cases"])) for row in rows}


def test_two_readers_are_compared_by_their_latest_revisions_and_every_other_clip_is_reported(results, tmp_path):
    scores = evaluate_readers(tmp_path, "--data", results, "--readers", "ann", "Bob")
    assert scores["EF bias, points"] == pytest.approx(
        (-np.mean([10 * b / a for a, b in VOLUMES_ML.values()]), 4), abs=0.3
    )
    assert scores["ESV bias, ml"] == pytest.approx((20.5 / 3, 3), abs=0.4)
    assert scores["EDV ICC(2,1)"] == (1, 3)
    # One mask contains the other, and an area is proportional to the volume to the power of 2/3.
    assert scores["Dice, ED"] == (1, 4)
    assert scores["Dice, ES"] == pytest.approx((2 / (1 + 1.1 ** (2 / 3)), 4), abs=0.005)
    assert sorted(row["note"] for row in read_csv_rows(tmp_path / "scores" / "left-out.csv")) == [
        "e.dcm is left out: Bob has no reading of it.",
        "f.dcm is left out: the two readings use different volume methods or rules.",
        "g.dcm is left out: Bob has no EF for it.",
    ]
    assert len(read_csv_rows(tmp_path / "scores" / "cases.csv")) == 4
    assert (tmp_path / "scores" / "readers.png").exists()


def test_a_reader_who_only_accepted_agrees_with_the_model_with_a_remark(results, capsys):
    assert run_lvef("evaluate", "--data", results, "--readers", "Bob", "model") == 0
    assert "In 4 of the 4 clips both readings have the very same outlines" in capsys.readouterr().out


def test_one_reader_twice_is_compared_with_their_previous_revision(results, tmp_path):
    scores = evaluate_readers(tmp_path, "--data", results, "--readers", "Ann", "Ann")
    assert scores["ESV bias, ml"] == pytest.approx((41 / 3, 3), abs=0.5)


def test_two_directories_are_matched_by_clip_and_a_missing_mask_file_omits_only_dice(results, tmp_path, capsys):
    add_revision(other_results := tmp_path / r"$\other$", "b", "Cy", 90, 55)
    (other_results / "b").rename(other_results / "renamed")
    scores = evaluate_readers(tmp_path, "--data", results, "--against", other_results)
    assert scores["EDV bias, ml"] == pytest.approx((10, 1), abs=1)
    assert np.isnan(scores["EF ICC(2,1)"][0])
    copy = shutil.copytree(results, tmp_path / "copy")
    (copy / "b" / "readings" / "1_masks.seg.nrrd").unlink()
    assert run_lvef("evaluate", "--data", copy, "--against", other_results, "--readers", "model", "Cy") == 0
    assert "b.dcm has no Dice" in capsys.readouterr().out


def test_the_error_for_an_unknown_reader_lists_the_known_readers(results, capsys):
    assert run_lvef("evaluate", "--data", results, "--readers", "Ann", "Bo") != 0
    assert "no reading by Bo. Its readers are: Ann, Bob, model." in capsys.readouterr().err
