"""The myocardium and the left atrium, beside the cavity."""

from dataclasses import replace

import numpy as np
import pytest

from LVEFEstimatorLib import LEFT_ATRIUM, LV_CAVITY, MYOCARDIUM, Clip, analyze
from LVEFEstimatorLib.inference.rasterization import rasterize_structures
from LVEFEstimatorLib.inference.roi import ImageCrop

STRUCTURES = [LV_CAVITY, MYOCARDIUM, LEFT_ATRIUM]


def expand_structures(analysis):
    return np.array([analysis.segmentation[structure].to_array() for structure in STRUCTURES])


@pytest.fixture(scope="module")
def stills(sample):
    return sample.frames[[3, 21]]


def test_further_structures_change_nothing_about_the_cavity(sample, sample_analysis, model):
    analysis = analyze(sample, model, structures=[MYOCARDIUM, LEFT_ATRIUM])
    assert list(sample_analysis.segmentation) == [LV_CAVITY]
    assert list(analysis.segmentation) == STRUCTURES
    assert analysis.cavity == sample_analysis.cavity
    assert analysis.provenance == sample_analysis.provenance
    assert expand_structures(analysis).any(axis=(2, 3)).all()
    assert expand_structures(analysis).sum(axis=0).max() == 1


def test_a_tracker_gives_the_myocardium_around_its_cavity(stills):
    cavity, myocardium, _ = expand_structures(analyze(Clip(stills), "masktrack", structures=STRUCTURES))[:, 1]
    row = round(np.nonzero(cavity)[0].mean())
    first, last = np.flatnonzero(cavity[row])[[0, -1]]
    assert myocardium[row, [first - 2, last + 2]].all()


def test_every_structure_follows_the_clips_orientation(stills, model):
    upright = analyze(Clip(stills), model, structures=STRUCTURES)
    flipped = analyze(Clip(stills[:, ::-1, ::-1]), model, orientation="apex-down-mirrored", structures=STRUCTURES)
    assert np.array_equal(expand_structures(flipped)[..., ::-1, ::-1], expand_structures(upright))


def test_every_structure_of_a_pane_is_on_the_grid_of_the_whole_screen(sample, model):
    frames = sample.frames[::4]
    masks = expand_structures(analyze(Clip(np.dstack([frames] * 2)), model, pane="right", structures=STRUCTURES))
    left, right = np.split(masks, 2, axis=-1)
    assert not left.any()
    assert right.any(axis=(2, 3)).all()


def test_a_blank_clip_has_empty_masks_of_every_structure(stills, model):
    masks = expand_structures(analyze(Clip(np.zeros_like(stills)), model, structures=STRUCTURES))
    assert masks.shape == (3, *stills.shape)
    assert not masks.any()


@pytest.mark.parametrize("wall", [MYOCARDIUM, replace(MYOCARDIUM, segment_id="AnotherWall")], ids=["bundled", "added"])
def test_a_wall_keeps_every_part_at_the_cavity_and_yields_to_the_chambers(wall):
    boxes = {
        wall: [np.s_[10:35, 10:16], np.s_[10:30, 25:30], np.s_[:3, :3]],
        LEFT_ATRIUM: [np.s_[28:38, 12:25], np.s_[:2, 38:]],
        LV_CAVITY: [np.s_[10:30, 15:25]],
    }
    crop, predictions = ImageCrop(np.ones((40, 40), bool), 0, 0, 40, 40), {}
    for structure, parts in boxes.items():
        predictions[structure] = np.full((1, 40, 40), -1, np.float32), crop
        for part in parts:
            predictions[structure][0][0][part] = 1
    expected = np.zeros((40, 40), int)
    expected[10:35, 10:16] = expected[10:30, 25:30] = wall.label
    expected[28:38, 12:25], expected[10:30, 15:25] = LEFT_ATRIUM.label, LV_CAVITY.label
    masks = rasterize_structures(predictions, 0)
    assert np.array_equal(sum(structure.label * masks[structure][0] for structure in masks), expected)
