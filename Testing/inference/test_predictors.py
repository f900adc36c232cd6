"""Models with any number of networks, and predictors that are not ONNX files."""

import shutil
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Clip, InputError, Model, analyze
from LVEFEstimatorLib.core.regions import compute_dice
from LVEFEstimatorLib.core.structures import LEFT_ATRIUM, LV_CAVITY, MYOCARDIUM
from LVEFEstimatorLib.inference.model_card import BUNDLED_MODEL_DIRECTORY, NetworkCard
from support.commands import read_result_json, run_lvef, write_sample_copies

RIGHT_ATRIUM = replace(LEFT_ATRIUM, segment_id="RightAtrium", label=4, name="Right atrium")
INPUT_SIZE = 96
CAVITY_BOX, ATRIUM_BOX = np.s_[:, 20:72, 36:60], np.s_[:, 68:88, 18:36]


class ThresholdPredictor:
    """Labels the dark pixels in a box of the input. The structure is channel 0, unlike in the bundled networks."""

    def __init__(self, box):
        self.box, self.call_count = box, 0

    def predict(self, inputs):
        self.call_count += 1
        images = inputs["images"][:, 0]
        logits = np.full(images.shape, -10.0)
        # The input may be mirrored, so the box applies on both sides.
        for direction in (1, -1):
            logits[..., ::direction][self.box] = 20 * (0.5 - images[..., ::direction][self.box])
        view_logits = np.tile([-10.0, 10.0], (len(images), 1))
        return {"class_logits": np.stack([logits, np.zeros_like(logits)], axis=1), "view_logits": view_logits}


def make_network_card(roles, structure):
    return NetworkCard(
        roles=roles,
        file=structure.segment_id,
        sha256="",
        input_region="sector",
        input_size=INPUT_SIZE,
        outputs={"class_logits": (structure.segment_id, "background"), "view_logits": ("mirrored", "apical")},
        structures=(structure.segment_id,),
        parameters=0,
        multiply_adds=0,
    )


@pytest.fixture
def python_model(model):
    networks = make_network_card(("localizer", "segmenter"), LV_CAVITY), make_network_card(("auxiliary",), RIGHT_ATRIUM)
    return Model(replace(model.card, networks=networks), map(ThresholdPredictor, (CAVITY_BOX, ATRIUM_BOX)))


def make_phantom(frame_count, scale=1):
    """Return a clip of 20 frames per beat, and the true masks of its cavity and its atrium."""

    def draw_ellipse(centre, radii, angles=(0, 360)):
        canvas = np.zeros((200 * scale, 240 * scale), np.uint8)
        centre, radii = (np.round(scale * np.array(point)).astype(int).tolist() for point in (centre, radii))
        return cv2.ellipse(canvas, centre, radii, 0, *angles, 1, cv2.FILLED) > 0

    sizes = 0.875 + 0.125 * np.cos(2 * np.pi * np.arange(20) / 20)
    cavities = np.array([draw_ellipse((120, 95), (20 * size, 45 * size)) for size in sizes])
    atrium, sector = draw_ellipse((77, 162), (11, 11)), draw_ellipse((120, 0), (199, 199), (55, 125))
    # The sector is detected by its changing pixels.
    noise = np.random.default_rng(0).integers(30, size=cavities.shape, dtype=np.uint8)
    frames = (np.where(cavities | atrium, np.uint8(20), np.uint8(180)) + noise) * sector
    indices = np.arange(frame_count) % 20
    return Clip(frames[indices], Acquisition((0.8, 0.8), np.arange(frame_count) / 20)), cavities, atrium


def test_plain_python_predictors_give_an_ef_and_a_new_structure(python_model):
    clip, cavities, atrium = make_phantom(50)
    analysis = analyze(clip, python_model, structures=[RIGHT_ATRIUM])
    assert compute_dice(analysis.masks[:20], cavities) > 0.95
    assert analysis.measurement.ef_percent == pytest.approx(100 * (1 - 0.75**3), abs=3)
    assert min(compute_dice(mask, atrium) for mask in analysis.segmentation[RIGHT_ATRIUM]) > 0.9


def test_a_network_runs_only_if_its_structure_is_requested(python_model):
    assert list(analyze(make_phantom(8)[0], python_model).segmentation) == [LV_CAVITY]
    assert python_model.networks[1].predictor.call_count == 0


def test_analysis_never_holds_the_masks_of_all_frames_expanded(python_model):
    clip, _, _ = make_phantom(300, scale=3)
    tracemalloc.start()
    try:
        analysis = analyze(clip, python_model, orientation="mirrored")
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert analysis.cavity[299].any()
    assert peak_bytes < clip.frames.size / 2


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [({"class_logits": ("LeftVentricle", "a", "b")}, "gives 2 classes, not 3"), ({"flow": ()}, "has no output flow")],
)
def test_outputs_that_contradict_the_card_are_rejected(python_model, outputs, cause):
    network = python_model.card.get_network("segmenter")
    card = replace(python_model.card, networks=(replace(network, outputs=network.outputs | outputs),))
    with pytest.raises(InputError, match=cause):
        analyze(make_phantom(2)[0], Model(card, [ThresholdPredictor(CAVITY_BOX)]))


@pytest.mark.parametrize(
    ("structures", "cause"),
    [([MYOCARDIUM], "does not outline Myocardium"), (["LeftAtrium"], "such as LVEFEstimatorLib.MYOCARDIUM")],
)
def test_a_structure_that_the_model_lacks_is_rejected(python_model, structures, cause):
    with pytest.raises(InputError, match=cause):
        analyze(make_phantom(2)[0], python_model, structures=structures)


def write_model(directory, card, networks):
    for network in networks:
        shutil.copy(BUNDLED_MODEL_DIRECTORY / network.file, directory)
    replace(card, name="mine", networks=networks).write_json(path := directory / "mine.json")
    return path


def test_one_network_in_both_roles_runs_from_the_command_line(model, sample_analysis, tmp_path):
    network = replace(model.localizer.card, roles=("localizer", "segmenter"), structures=(LV_CAVITY.segment_id,))
    path = write_model(tmp_path, model.card, (network,))
    assert run_lvef("analyze", *write_sample_copies(tmp_path, "a.dcm"), "--model", path, "--out", tmp_path / "out") == 0
    result = read_result_json(tmp_path / "out" / "a")
    assert result["model"]["name"] == "mine"
    assert result["ef_percent"] == pytest.approx(sample_analysis.measurement.ef_percent, abs=8)
    assert len(Model(path).card.list_network_sizes()) == 2


def test_a_third_network_gives_another_structure(model, sample, tmp_path):
    third = replace(Model("paper").segmenter.card, roles=("auxiliary",), structures=(LEFT_ATRIUM.segment_id,))
    networks = third, replace(model.localizer.card, structures=()), model.segmenter.card
    clip, three_networks = Clip(sample.frames[::8]), Model(write_model(tmp_path, model.card, networks))
    actual, default = (analyze(clip, each, structures=[LEFT_ATRIUM]).segmentation for each in (three_networks, model))
    assert actual[LV_CAVITY] == default[LV_CAVITY]
    assert 0.7 < compute_dice(actual[LEFT_ATRIUM].to_array(), default[LEFT_ATRIUM].to_array()) < 1
    assert len(three_networks.card.list_network_sizes()) == 6


def test_frame_times_of_the_wrong_length_are_rejected_before_inference(python_model):
    clip, _, _ = make_phantom(8)
    with pytest.raises(InputError, match="frame_times_s"):
        analyze(replace(clip, frames=clip.frames[:5]), python_model)
    assert python_model.segmenter.predictor.call_count == 0
