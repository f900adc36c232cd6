"""Give the other bundled models the default's new localizer, and calibrate them again: share_localizer.py CAMUS"""

import sys
from dataclasses import replace
from pathlib import Path

import onnx

from LVEFEstimatorLib.datasets.camus import CamusDataSet
from LVEFEstimatorLib.inference.model_card import BUNDLED_MODEL_DIRECTORY, compute_weights_sha256, read_model_card
from LVEFEstimatorLib.training.calibration import calibrate_model
from LVEFEstimatorLib.training.onnx_export import serialise_model


def main(camus_directory):
    localizer = read_model_card("default").get_network("localizer")
    for card_path in sorted(BUNDLED_MODEL_DIRECTORY.glob("*.json")):
        card = read_model_card(card_path)
        if card.name != "default" and card.get_network("localizer").file == localizer.file:
            network = card.get_network("estimator" if card.is_estimator else "segmenter")
            network_path = card_path.with_name(network.file)
            weights = serialise_model(onnx.load(network_path), {"survey_sha256": localizer.sha256})
            network_path.write_bytes(weights)
            network = replace(network, sha256=compute_weights_sha256(weights))
            replace(card, sha256=network.sha256, networks=(localizer, network)).write_json(card_path)
            calibrate_model(card_path, CamusDataSet(Path(camus_directory)))


if __name__ == "__main__":
    main(*sys.argv[1:])
