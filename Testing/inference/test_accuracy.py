"""The default model's Dice against CAMUS's tracings."""

import numpy as np
import pytest

from LVEFEstimatorLib.core.regions import compute_dice
from LVEFEstimatorLib.core.structures import LEFT_ATRIUM, LV_CAVITY, MYOCARDIUM
from LVEFEstimatorLib.datasets.camus import CamusDataSet
from LVEFEstimatorLib.inference.clip_segmentation import segment_clip

MIN_DICE = {MYOCARDIUM: 0.90, LEFT_ATRIUM: 0.905}


def compute_mean_dice(model, clips, structures):
    """Return each structure's Dice, averaged over each clip's frames and then over the clips."""
    scores = []
    for traced in clips:
        masks = segment_clip(traced.clip, model, structures=structures).segmentation
        scores.append(
            [np.mean(list(map(compute_dice, masks[each], traced.labels == each.label))) for each in structures]
        )
    return dict(zip(structures, np.mean(scores, axis=0), strict=True))


@pytest.fixture(scope="module")
def validation_dice(shared, model):
    data = CamusDataSet(shared / "camus")
    # Both views of the first twelve patients.
    scores = compute_mean_dice(model, map(data.read_traced_clip, data.list_clip_names("validation")[:24]), [*MIN_DICE])
    print({structure.name: f"{dice:.3f}" for structure, dice in scores.items()})
    return scores


@pytest.mark.parametrize("structure", MIN_DICE, ids=lambda structure: structure.segment_id)
def test_further_structures_match_the_tracings(validation_dice, structure):
    assert validation_dice[structure] > MIN_DICE[structure]


def test_the_cavity_matches_the_tracings_on_every_frame_of_the_sequences(sequences, model):
    assert len(sequences) == 12
    # The score is 0.9207, and rounding on another processor may move a Dice by 0.001.
    assert compute_mean_dice(model, sequences, [LV_CAVITY])[LV_CAVITY] > 0.919
