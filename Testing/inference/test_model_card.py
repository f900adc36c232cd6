"""Model cards: every stored version loads, and an inconsistent card is rejected with its cause."""

import json
import shutil
from dataclasses import asdict

import pytest

from LVEFEstimatorLib import InputError, Model, analyze
from LVEFEstimatorLib.inference.model_card import BUNDLED_MODEL_DIRECTORY, read_model_card


@pytest.fixture
def stored(root):
    return root / "Testing" / "stored"


def write_model(directory, document):
    """Write `document` as mine.json, beside the default's networks under the names that version 3 implies."""
    for suffix in (".onnx", ".close-up.onnx"):
        shutil.copy(BUNDLED_MODEL_DIRECTORY / f"default{suffix}", directory / f"mine{suffix}")
    (directory / "mine.json").write_text(json.dumps(document))
    return directory / "mine.onnx"


@pytest.mark.parametrize("version", [1, 2])
def test_an_early_card_loads_with_its_networks(stored, model, tmp_path, version):
    path = stored / f"card-{version}.json"
    card = read_model_card(path)
    assert [(network.input_region, network.input_size, network.parameters) for network in card.networks] == [
        ("sector", 192, 1_595_815),
        ("roi", 160, 1_594_854),
    ]
    # The original weights are too large to store, so the current ones replace them.
    text = path.read_text()
    for original, current in zip(card.networks, model.card.networks, strict=True):
        text = text.replace(original.sha256, current.sha256)
    assert Model(write_model(tmp_path, json.loads(text))).card.ef_margin_per_blur == pytest.approx(76, abs=0.5)


@pytest.mark.parametrize("name", ["card-2.json", "card-3.json", "release-0.4.0/card.json"])
def test_migration_keeps_every_value(stored, name):
    document, card = json.loads((stored / name).read_text()), read_model_card(stored / name)
    for key, role in (("survey", "localizer"), ("main", "segmenter")):
        assert asdict(card.get_network(role)).items() >= document.pop(key).items()
    del document["kind"], document["survey_of"], document["format_version"]
    assert asdict(card).items() >= document.items()


def test_a_card_without_review_thresholds_gets_those_of_its_release(stored):
    card = read_model_card(stored / "card-2.json")
    assert (card.blur_to_review, card.agreement_to_review) == (0.23, 0.955)


def test_a_model_of_version_3_gives_the_same_analysis(stored, sample, sample_analysis, tmp_path):
    analysis = analyze(sample, write_model(tmp_path, json.loads((stored / "release-0.4.0/card.json").read_text())))
    assert analysis.cavity == sample_analysis.cavity
    assert analysis.provenance == sample_analysis.provenance


@pytest.mark.parametrize(
    ("kind", "role", "region"), [("whole-view", "segmenter", "sector"), ("estimator", "estimator", "sector")]
)
def test_migration_derives_roles_and_file_names(stored, tmp_path, kind, role, region):
    document = json.loads((stored / "card-3.json").read_text()) | {"kind": kind, "survey_of": "shared"}
    networks = read_model_card(write_model(tmp_path, document)).networks
    assert [(network.roles, network.file, network.input_region) for network in networks] == [
        (("localizer",), "shared.onnx", "sector"),
        ((role,), f"mine.{kind}.onnx", region),
    ]


@pytest.mark.parametrize(
    ("command", "expected"),
    [("lvef train", ["LeftVentricle"]), ("lvef train --from default", ["LeftAtrium", "LeftVentricle", "Myocardium"])],
)
def test_an_old_model_trained_on_cavities_has_only_the_structures_it_inherited(stored, tmp_path, command, expected):
    document = json.loads((stored / "card-3.json").read_text()) | {"data": "EchoNet-Dynamic", "command": command}
    card = read_model_card(write_model(tmp_path, document))
    assert [name for network in card.networks for name in network.structures] == expected


@pytest.mark.parametrize(
    ("index", "change", "cause"),
    [
        (0, {"input_size": "large"}, r"networks\[0\].input_size"),
        (0, {"input_size": 0}, "input_size must be positive"),
        (0, {"roles": ["detector"]}, "detector"),
        (0, {"roles": ["auxiliary"]}, "one localizer"),
        (0, {"file": "../default.onnx"}, "card's directory"),
        (0, {"input_region": "roi"}, "input_region must be sector"),
        (0, {"tracking": True}, "tracking needs"),
        (0, {"structures": ["Myocardium"]}, "each structure once"),
        (0, {"outputs": {"class_logits": ["background", "LeftVentricle", "LeftAtrium"]}}, "must list view_logits"),
        (1, {"structures": ["Myocardium"]}, "must list LeftVentricle"),
        (1, {"structures": ["LeftVentricle", "Aorta"]}, "Aorta"),
    ],
)
def test_an_inconsistent_card_is_rejected_with_its_cause(model, tmp_path, index, change, cause):
    document = asdict(model.card)
    document["networks"][index].update(change)
    (path := tmp_path / "mine.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"damaged.*{cause}"):
        read_model_card(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "damaged"), ("[]", "damaged"), ('{"format_version": 3}', "damaged"), ('{"format_version": 99}', "newer")],
)
def test_an_unreadable_card_is_rejected(tmp_path, text, cause):
    (path := tmp_path / "mine.json").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.json.*{cause}"):
        read_model_card(path)


def test_a_network_file_must_match_its_checksum(stored, tmp_path):
    path = write_model(tmp_path, json.loads((stored / "release-0.4.0/card.json").read_text()))
    (tmp_path / "mine.close-up.onnx").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"mine\.close-up\.onnx.*checksum"):
        Model(path)


def test_network_sizes_keep_their_labels_in_scores_csv(model):
    assert list(model.card.list_network_sizes().items()) == [
        ("Main network's parameters", 1_587_058),
        ("Main network's multiply-adds a frame", 120_855_680),
        ("Surveying network's parameters", 1_600_809),
        ("Surveying network's multiply-adds a frame", 345_953_984),
    ]
