import pytest

from LVEFEstimatorLib.core.regions import compute_dice
from LVEFEstimatorLib.datasets.detection import open_data_set
from support.commands import read_csv_rows, run_lvef
from support.echonet_files import TRACED_FRAMES, make_echonet_masks, write_echonet


@pytest.fixture(scope="module")
def masks(sample_analysis):
    return make_echonet_masks(sample_analysis)


@pytest.fixture(scope="module")
def echonet(tmp_path_factory, sample, masks):
    return write_echonet(tmp_path_factory.mktemp("echonet"), sample, masks)


def test_tracings_become_masks_and_each_invalid_row_is_reported(echonet, masks):
    data = open_data_set(echonet)
    first, second = data.iterate_clips("training")
    assert (first.patient, second.patient) == ("A", "B")
    assert first.traced_frame_indices == TRACED_FRAMES
    assert first.listed_values == {"ef_percent": 61.5}
    assert min(map(compute_dice, first.labels > 0, masks)) > 0.96
    expected = ("line 10 of FileList", "UNLISTED", "UNTRACED: it has 0", "CORRUPT", "LATE: frame 102", "TYPO: line")
    for substring, note in zip(expected, data.notes, strict=True):
        assert substring in note


def test_the_reference_is_the_listed_ef(echonet, tmp_path):
    assert run_lvef("evaluate", "--data", echonet, "--split", "test", "--out", tmp_path / "scores") == 0
    (case,) = read_csv_rows(tmp_path / "scores" / "cases.csv")
    scores = {row["measure"]: float(row["value"]) for row in read_csv_rows(tmp_path / "scores" / "scores.csv")}
    assert (case["name"], case["reference_ef_percent"]) == ("D", "61.5")
    assert scores["Dice ED"] > 0.9
    assert scores["4CH EF MAE, points"] == pytest.approx(abs(float(case["ef_percent"]) - 61.5), abs=1e-3)
