import json
import os
import shutil
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
import SimpleITK as sitk
import torch

from LVEFEstimatorLib import Estimator, InputError, Model
from LVEFEstimatorLib.cli.main import main
from LVEFEstimatorLib.core.regions import compute_dice
from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.datasets.camus import CAMUS_VIEWS, CamusDataSet
from LVEFEstimatorLib.datasets.labelled_views import list_view_labeled_clips
from LVEFEstimatorLib.datasets.traced_clips import CAVITY_LABEL
from LVEFEstimatorLib.inference.model_card import BUNDLED_MODEL_DIRECTORY, read_model_files
from LVEFEstimatorLib.inference.roi import find_sector_crop
from LVEFEstimatorLib.training import segmenter
from LVEFEstimatorLib.training.batches import generate_batches
from LVEFEstimatorLib.training.distillation import DistillationTeacher
from LVEFEstimatorLib.training.estimator import EstimatorHead
from LVEFEstimatorLib.training.examples import make_example_pairs
from LVEFEstimatorLib.training.initial_weights import import_onnx_probe, import_onnx_weights
from LVEFEstimatorLib.training.network import MobileUNet
from LVEFEstimatorLib.training.previous_mask import deform_mask
from LVEFEstimatorLib.training.run import HELD_OUT_VIEWS_KEY, train_model
from LVEFEstimatorLib.training.synthetic_motion import interpolate_phases
from LVEFEstimatorLib.training.training_config import TrainingConfig, TrainingPlan
from LVEFEstimatorLib.training.view_classifier import ViewClassifierNetwork
from LVEFEstimatorLib.training.view_fitting import fit_view_classifier
from support.phantoms import make_ventricle_mask

SPLITS = {"training": ("patient0001", "patient0002"), "validation": ("patient0003",)}


def read_default_weights(role):
    card, weights = read_model_files("default")
    return weights[card.get_network(role).file]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Phantoms in CAMUS's layout."""
    root, random = tmp_path_factory.mktemp("camus"), np.random.default_rng(0)
    sector = cv2.ellipse(np.zeros((160, 150), np.uint8), (75, 0), (158, 158), 90, -45, 45, 1, cv2.FILLED)
    (root / "database_split").mkdir()
    for split, patients in SPLITS.items():
        (root / "database_split" / f"subgroup_{split}.txt").write_text("\n".join(patients))
        for patient in patients:
            (directory := root / "database_nifti" / patient).mkdir(parents=True)
            for name in (f"{view}_{phase}" for view in CAMUS_VIEWS for phase in ("ED", "ES")):
                labels = make_ventricle_mask(random.uniform(70, 90) if name.endswith("ED") else 40).astype(np.uint8)
                image = (np.where(labels, 20, 140) + random.integers(60, size=labels.shape)).astype(np.uint8) * sector
                for suffix, pixels in (("", image), ("_gt", labels)):
                    itk_image = sitk.GetImageFromArray(pixels)
                    itk_image.SetSpacing((0.8, 0.8))
                    sitk.WriteImage(itk_image, directory / f"{patient}_{name}{suffix}.nii.gz")
    return root


@pytest.fixture(scope="module")
def pairs(data):
    return make_example_pairs(CamusDataSet(data).iterate_clips("training"), 64)


@pytest.mark.parametrize("close_up", [False, True])
def test_labels_move_with_their_images(pairs, close_up):
    for batch in generate_batches(pairs * 5, TrainingConfig(1, 64, close_up=close_up), 0):
        images, cavity = batch.images[: len(batch.labels), 0], batch.labels == CAVITY_LABEL
        rim = torch.max_pool2d(cavity.float(), 7, 1, 3).bool() & ~cavity
        assert images[cavity].mean() < 0.5 * images[rim].mean()


def test_a_resumed_run_ends_as_an_uninterrupted_one_would(pairs, tmp_path, monkeypatch):
    config = TrainingConfig(2, 64, pairs_per_batch=2, pretrained=False)
    uninterrupted = segmenter.fit_segmenter(pairs, config, tmp_path / "uninterrupted.pt").state_dict()

    def interrupt_second_epoch(pairs, config, epoch, untraced_pairs):
        if epoch == 1:
            raise KeyboardInterrupt
        return generate_batches(pairs, config, epoch, untraced_pairs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(segmenter, "generate_batches", interrupt_second_epoch)
        segmenter.fit_segmenter(pairs, config, tmp_path / "interrupted.pt")
    torch.testing.assert_close(
        segmenter.fit_segmenter(pairs, config, tmp_path / "interrupted.pt").state_dict(), uninterrupted
    )
    with pytest.raises(InputError, match="other settings"):
        segmenter.fit_segmenter(pairs, TrainingConfig(3, 64, pretrained=False), tmp_path / "interrupted.pt")


def test_training_learns_and_ends_with_a_model_and_its_card(data, tmp_path, capsys):
    sizes = (
        "--epochs 50 --close-up-epochs 50 --input-size 64 --close-up-size 64 --pairs-per-batch 4 --learning-rate 0.01"
    )
    frame = CamusDataSet(data).read_traced_clip("patient0001_4CH").clip.frames[0]
    for source in ("here", "there"):
        for view, image in (("a4c", frame), ("other", frame[::-1])):
            (directory := tmp_path / "views" / source / view).mkdir(parents=True)
            cv2.imwrite(str(directory / "still.png"), image)
    options = ["--no-pretrained", "--views", str(tmp_path / "views"), *sizes.split()]
    assert main(["train", "--data", str(data), "--out", str(tmp_path), *options]) == 0
    card = Model(tmp_path / "model.onnx").card
    assert card.scores["validation"]["Dice ED"]["mean"] > 0.8
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == 4
    # The phantoms have no tracings of the other structures.
    assert [network.structures for network in card.networks] == [(), ("LeftVentricle",)]
    assert card.scores[HELD_OUT_VIEWS_KEY]["there, other"][1] == 1
    assert "from here, there" in card.data
    assert "--epochs 50" in card.command
    assert "2 training patients" in card.data
    for path in tmp_path.glob("model.*"):
        assert str(tmp_path).encode() not in path.read_bytes()
        assert b"network.py" not in path.read_bytes()

    options = ["--from", str(tmp_path / "model.onnx"), "--slim", "--views", str(tmp_path / "views")]
    options += ["--epochs", "0", "--close-up-epochs", "5", "--close-up-size", "64"]
    assert main(["train", "--data", str(data), "--out", str(tmp_path / "student"), *options]) == 0
    student = Model(tmp_path / "student" / "model.onnx").card
    assert student.get_network("segmenter").multiply_adds < 0.85 * card.get_network("segmenter").multiply_adds
    assert student.get_network("localizer") == card.get_network("localizer")
    assert student.scores["validation"]["Dice ED"]["mean"] > 0.8
    assert "--slim" in student.command

    assert main(["evaluate", "--data", str(data), "--model", str(tmp_path / "model.onnx")]) == 0
    assert f"{card.scores['validation']['Dice ED']['mean']:.4f}" in capsys.readouterr().out


def test_fine_tuning_keeps_an_auxiliary_network(data, model, tmp_path):
    auxiliary = replace(model.localizer.card, roles=("auxiliary",))
    networks = replace(model.localizer.card, structures=()), model.segmenter.card, auxiliary
    for network in networks:
        shutil.copy(BUNDLED_MODEL_DIRECTORY / network.file, tmp_path)
    replace(model.card, networks=networks).write_json(initial_path := tmp_path / "initial.json")
    plan = TrainingPlan("close-up", TrainingConfig(0, 192), TrainingConfig(0, 128), str(initial_path), "")
    card = Model(train_model(CamusDataSet(data), tmp_path / "out", "tuned", plan)).card
    assert [(network.file, network.structures) for network in card.networks] == [
        ("tuned.onnx", ()),
        ("tuned.auxiliary-1.onnx", ("LeftAtrium",)),
        ("tuned.close-up.onnx", ("LeftVentricle", "Myocardium")),
    ]


def test_the_names_in_checkpoints_are_those_of_release_0_4():
    def list_attribute_names(module):
        return {part for key in module.state_dict() for part in key.split(".")[:-1] if not part.isdecimal()}

    expected_settings = (
        "epochs input_size pairs_per_batch learning_rate seed pretrained close_up final_rate_share averaging_share "
        "layout tracking start_sha256 frozen_stages taught"
    )
    expected_attributes = "network probe stem stages units top view_head decoder class_head"
    assert asdict(TrainingConfig(1, 64)).keys() >= set(expected_settings.split())
    assert list_attribute_names(ViewClassifierNetwork(MobileUNet("paper"), 64)) == set(expected_attributes.split())
    assert list_attribute_names(EstimatorHead()) == {"places", "shares", "lstm", "fraction"}


def test_a_published_network_is_imported_into_torch_unchanged(sample, model):
    images = find_sector_crop(sample.frames, None).build_network_input(sample.frames[::4], 192)[:, None]
    classifier, weights = ViewClassifierNetwork(MobileUNet(), 192), read_default_weights("localizer")
    import_onnx_weights(classifier.network, weights, torch.from_numpy(images))
    import_onnx_probe(classifier.probe, weights)
    with torch.no_grad():
        class_logits, view = classifier(torch.from_numpy(images))
    margins, published_view = model.localizer.predict_batch(images)
    assert compute_dice(class_logits.argmax(dim=1).numpy() == CAVITY_LABEL, margins[LV_CAVITY] > 0) > 0.98
    assert view.numpy().mean(axis=0) == pytest.approx(np.mean(list(published_view.values()), axis=1), abs=1.5)


def test_a_student_gets_untraced_apical_clips_and_its_loss_is_lowest_at_the_teachers_logits(
    pairs, sample, model, tmp_path
):
    for view, frame in (("a4c", sample.frames[0]), ("other", sample.frames[9])):
        (directory := tmp_path / "here" / view).mkdir(parents=True)
        cv2.imwrite(str(directory / "still.png"), frame)
    teacher, size = DistillationTeacher(model, list_view_labeled_clips(tmp_path)), model.segmenter.card.input_size
    batch = next(generate_batches(pairs, TrainingConfig(1, size, close_up=True), 0, teacher.untraced_pairs))
    assert len(teacher.untraced_pairs) == 1
    assert (len(batch.labels), len(batch.images)) == (8, 12)
    teacher_logits = torch.from_numpy(
        model.segmenter.predictor.predict({"images": batch.images.numpy()})["class_logits"]
    )
    assert (
        teacher.compute_loss(batch.images, teacher_logits)
        < teacher.compute_loss(batch.images, teacher_logits.roll(3, dims=3)) / 3
    )


@pytest.mark.parametrize("start_options", [[], ["--from", "paper"], ["--from", "masktrack"]])
def test_only_a_model_that_segments_the_roi_without_tracking_can_be_distilled(data, tmp_path, capsys, start_options):
    assert main(["train", "--data", str(data), "--out", str(tmp_path), "--slim", *start_options]) == 1
    assert "--slim needs --from" in capsys.readouterr().err


def test_frozen_stages_keep_their_weights_while_the_rest_learns(pairs, tmp_path):
    def fine_tune(epochs):
        config = TrainingConfig(epochs, 64, close_up=True, layout="slim", start_sha256="0", frozen_stages=2)
        return segmenter.fit_segmenter(
            pairs, config, tmp_path / f"{epochs}.pt", read_default_weights("segmenter")
        ).state_dict()

    before, after = fine_tune(0), fine_tune(1)
    changed = {name.split(".units")[0] for name in before if not torch.allclose(before[name], after[name])}
    assert "stages.2.0" in changed
    assert not any(name.startswith(("stem", "stages.0", "stages.1")) for name in changed)


def test_a_real_view_is_learned_and_its_score_is_held_out(data, sample, tmp_path):
    (directory := tmp_path / "here" / "other").mkdir(parents=True)
    cv2.imwrite(str(directory / "apical-in-truth.png"), sample.frames[0])
    pairs, config = make_example_pairs(CamusDataSet(data).iterate_clips("training"), 192), TrainingConfig(0, 192)
    classifier = segmenter.fit_segmenter(pairs, config, tmp_path / "none.pt", read_default_weights("localizer"))
    image = torch.from_numpy(find_sector_crop(sample.frames[:1], None).build_network_input(sample.frames[:1], 192))[
        :, None
    ]
    before = classifier(image)[1][0, 0].item()
    assert fit_view_classifier(classifier, pairs, list_view_labeled_clips(tmp_path), config) == {"here, other": [0, 1]}
    assert classifier(image)[1][0, 0].item() < before - 4


def test_a_directory_that_names_no_view_is_refused_before_training(data, tmp_path, capsys):
    (tmp_path / "views" / "here" / "plax").mkdir(parents=True)
    assert main(["train", "--data", str(data), "--out", str(tmp_path), "--views", str(tmp_path / "views")]) == 1
    assert "a4c, a2c, a3c, other" in capsys.readouterr().err


def test_a_checkpoint_that_holds_code_is_not_run(pairs, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"run": Payload()}, tmp_path / "foreign.pt")
    with pytest.raises(InputError, match="no checkpoint"):
        segmenter.fit_segmenter(pairs, TrainingConfig(1, 64, pretrained=False), tmp_path / "foreign.pt")
    assert not (tmp_path / "ran").exists()


def test_simulated_previous_masks_stay_within_the_papers_limits():
    mask, random = make_ventricle_mask(100, shape=(160, 160)), np.random.default_rng(0)
    deformed_masks = [deform_mask(mask, 1, random) > 0 for _ in range(200)]
    shifts = np.array(
        [np.argwhere(deformed).mean(axis=0) - np.argwhere(mask).mean(axis=0) for deformed in deformed_masks]
    )
    assert 0.08 < abs(shifts).max() / 160 < 0.16
    assert 0.6 < np.mean([compute_dice(deformed, mask) for deformed in deformed_masks]) < 0.9


def test_warped_phases_shrink_evenly_from_one_still_to_the_other(pairs):
    areas = [np.count_nonzero(phase.labels == CAVITY_LABEL) for phase in interpolate_phases(pairs[0], 5)]
    assert areas == pytest.approx(np.linspace(areas[0], areas[-1], 5), rel=0.08)
    assert areas[0] > 1.3 * areas[-1]


@pytest.mark.usefixtures("vgg16")
def test_a_visual_model_is_trained_and_holds_none_of_the_encoders_weights(data, tmp_path):
    options = "--network visual --epochs 2 --input-size 64"
    assert main(["train", "--data", str(data), "--out", str(tmp_path), *options.split()]) == 0
    assert 30 < Estimator(tmp_path / "model.onnx").card.training_ef_percent < 65
    assert (tmp_path / "model.estimator.onnx").stat().st_size < 2e6
