"""`lvef bench`, whose baseline needs torch."""

from LVEFEstimatorLib.cli.main import main
from LVEFEstimatorLib.evaluation.benchmark import STAGE_RATIOS


def test_the_benchmark_runs(capsys, root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setattr("LVEFEstimatorLib.evaluation.benchmark._REPEAT_COUNT", 1)
    monkeypatch.setattr("LVEFEstimatorLib.evaluation.benchmark_clips.STUDY_FILE_COUNT", 10)
    assert main(["bench", "--frames", "12"]) == 0
    ratios = capsys.readouterr().out.partition("Ratios")[2]
    assert all(name in ratios for name in STAGE_RATIOS)
