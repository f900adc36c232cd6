from LVEFEstimatorLib import Model
from support.commands import run_lvef
from support.echonet_files import make_echonet_masks, write_echonet


def test_a_tracker_is_fine_tuned_on_echonet(sample, sample_analysis, tmp_path, capsys):
    echonet = write_echonet(tmp_path / "echonet", sample, make_echonet_masks(sample_analysis))
    options = "--from", "default", "--masktrack", "--epochs", 0, "--close-up-epochs", 1
    assert run_lvef("train", "--data", echonet, "--out", tmp_path, *options) == 0
    card = Model(tmp_path / "model.onnx").card
    assert card.get_network("segmenter").tracking
    assert "2 training patients" in card.data
    assert "CC BY-NC-SA" in card.licence
    assert [network.structures for network in card.networks] == [("LeftAtrium",), ("LeftVentricle", "Myocardium")]
    assert card.scores["validation"]["Dice ED"]["mean"] > 0.88
    assert "Left out CORRUPT" in capsys.readouterr().out
