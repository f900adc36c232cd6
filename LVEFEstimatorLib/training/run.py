"""Train a model on a data set, and write its networks and its card."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from torch import nn

from ..core.structures import LEFT_ATRIUM, LV_CAVITY, MYOCARDIUM, Structure
from ..datasets.labelled_views import list_view_labeled_clips
from ..datasets.traced_clips import DataSet
from ..evaluation.cases import EvaluationCase, evaluate_clips
from ..inference import model_card
from ..inference.model import Model
from ..inference.model_card import CLASS_LOGITS, VIEW_LOGITS, ModelCard, NetworkCard, NetworkRole
from ..inference.roi import PREPROCESSING
from ..utils.atomic_write import write_atomically
from ..utils.errors import InputError
from ..utils.model_hub import VGG16_REPOSITORY
from .architectures import ARCHITECTURES
from .batches import sample_images
from .calibration import calibrate_model
from .distillation import DistillationTeacher
from .estimator import compute_pair_ef_percent, fit_estimator
from .examples import ExamplePair, make_example_pairs
from .initial_weights import ENCODER_REPOSITORY_ID
from .network import CLASS_NAMES
from .onnx_export import count_multiply_adds, export_onnx, quantise_model, serialise_model
from .segmenter import fit_segmenter
from .training_config import TrainingConfig, TrainingPlan
from .view_classifier import VIEW_CHANNEL_NAMES, ViewClassifierNetwork
from .view_fitting import fit_view_classifier

HELD_OUT_VIEWS_KEY = "views named rightly, of how many, with their source held out"
_MAX_QUANTIZATION_DICE_LOSS, _MAX_QUANTIZATION_EF_LOSS_POINTS = 0.002, 0.2
_LAYOUT_DESCRIPTIONS = {"light": "a light", "slim": "a slim", "paper": "the paper's"}


@dataclass(frozen=True)
class _TrainedNetwork:
    card: NetworkCard
    serialise_weights: Callable[[bool, dict[str, str]], bytes]
    """Return the file's contents, given whether to quantize and the metadata to embed."""

    def with_role(self, role: NetworkRole, file: str, structures: tuple[str, ...]) -> "_TrainedNetwork":
        return replace(self, card=replace(self.card, roles=(role,), file=file, structures=structures))


def train_model(data: DataSet, output_directory: Path, name: str, plan: TrainingPlan) -> Path:
    """Train on the `training` patients and score on the `validation` ones. Return the card's path."""
    initial_card, initial_weights = model_card.read_model_files(plan.initial_model or "default")
    if not (data.list_clip_names("training") and data.list_clip_names("validation")):
        raise InputError("Training needs clips of at least two patients, since some are kept for validation.")
    view_clips = list_view_labeled_clips(plan.views_directory) if plan.views_directory else []
    pairs, patient_count = _read_pairs(data, plan)

    def get_initial_weights(role: NetworkRole) -> bytes | None:
        return initial_weights[initial_card.get_network(role).file] if plan.initial_model else None

    def reuse_network(card: NetworkCard) -> _TrainedNetwork:
        graph = onnx.load_from_string(weights := initial_weights[card.file])
        return _TrainedNetwork(card, lambda _, metadata: serialise_model(graph, metadata) if metadata else weights)

    def list_if_learned(structure: Structure, role: NetworkRole, config: TrainingConfig) -> tuple[str, ...]:
        """A class has a meaning only if this run's data or the initial network's had tracings of it."""
        if plan.kind == "estimator" or any(structure.segment_id in card.structures for card in auxiliary_cards):
            return ()
        initial_structures = initial_card.get_network(role).structures
        is_traced = config.epochs and any(structure.label in example.labels for pair in pairs for example in pair)
        is_inherited = (plan.initial_model or not config.epochs) and structure.segment_id in initial_structures
        return (structure.segment_id,) if is_traced or is_inherited else ()

    auxiliary_cards = [card for card in initial_card.networks if card.roles == ("auxiliary",)]
    networks = [
        reuse_network(card).with_role("auxiliary", f"{name}.auxiliary-{number}.onnx", card.structures)
        for number, card in enumerate(auxiliary_cards, start=1)
    ]

    config = plan.localizer_config
    view_scores = None if config.epochs else initial_card.scores.get(HELD_OUT_VIEWS_KEY)
    if config.epochs:
        module = fit_segmenter(pairs, config, output_directory / "whole-view.pt", get_initial_weights("localizer"))
        if view_clips and isinstance(module, ViewClassifierNetwork):
            view_scores = fit_view_classifier(module, pairs, view_clips, config)
        network = _export_network(module, pairs, config)
    else:
        network = reuse_network(initial_card.get_network("localizer"))
    # The atrium comes from the localizer, since the ROI cuts it off.
    structures = list_if_learned(LEFT_ATRIUM, "localizer", config)
    networks.insert(0, network.with_role("localizer", f"{name}.onnx", structures))

    config, file = plan.main_config, f"{name}.{plan.kind}.onnx"
    if plan.kind == "estimator":
        graph, estimator_card = fit_estimator(pairs, config, output_directory / "estimator.pt", file)
        networks.append(_TrainedNetwork(estimator_card, lambda _, metadata: serialise_model(graph, metadata)))
    else:
        if config.epochs:
            checkpoint = output_directory / ("close-up.pt" if config.close_up else "outline.pt")
            teacher = DistillationTeacher(Model(plan.initial_model or "default"), view_clips) if config.taught else None
            module = fit_segmenter(pairs, config, checkpoint, get_initial_weights("segmenter"), teacher)
            network = _export_network(module, pairs, config)
        else:
            network = reuse_network(initial_card.get_network("segmenter"))
        structures = LV_CAVITY.segment_id, *list_if_learned(MYOCARDIUM, "segmenter", config)
        networks.append(network.with_role("segmenter", file, structures))

    inherits_terms = bool(plan.initial_model) or not plan.localizer_config.epochs
    view_sources = ", ".join(dict.fromkeys(clip.source for clip in view_clips))
    card = ModelCard(
        name=name,
        sha256="",
        networks=tuple(network.card for network in networks),
        architecture=_describe_architecture(plan, initial_card),
        preprocessing=PREPROCESSING,
        data=f"{data.title}: {len(pairs)} pairs of end-diastole and end-systole from {patient_count} training patients"
        + (f"; {len(view_clips)} clips and stills of named views, from {view_sources}" if view_clips else ""),
        licence=_join_unique_clauses([data.licence, initial_card.licence if inherits_terms else ""]),
        citation=_join_unique_clauses([data.citation, initial_card.citation if inherits_terms else ""]),
        command=plan.command,
        blur_to_review=initial_card.blur_to_review,
        agreement_to_review=initial_card.agreement_to_review,
        scores={HELD_OUT_VIEWS_KEY: view_scores} if view_scores else {},
    )
    card_path = output_directory / f"{name}.json"

    def validate_model(quantize: bool) -> list[EvaluationCase]:
        _write_model(card_path, card, networks, quantize)
        return evaluate_clips(Model(card_path), data.iterate_clips("validation"))

    if card.is_estimator:
        mean_ef_percent = round(float(np.mean(list(map(compute_pair_ef_percent, pairs)))), 2)
        _write_model(card_path, replace(card, training_ef_percent=mean_ef_percent), networks, quantize=False)
    elif _exceeds_accuracy_tolerance(validate_model(quantize=False), validate_model(quantize=True)):
        _write_model(card_path, card, networks, quantize=False)
    calibrate_model(card_path, data)
    return card_path


def _read_pairs(data: DataSet, plan: TrainingPlan) -> tuple[list[ExamplePair], int]:
    """Return the training pairs and the number of their patients."""
    pairs, patients = [], set()
    for traced in data.iterate_clips("training"):
        if clip_pairs := make_example_pairs([traced], plan.localizer_config.input_size):
            pairs += clip_pairs
            patients.add(traced.patient)
        else:
            data.record_exclusion(traced.name or traced.patient, "it shows no ultrasound picture")
    for split, usable in (("training", pairs), ("validation", next(data.iterate_clips("validation"), None))):
        if not usable:
            raise InputError(f"None of the {split} clips can be used. {next(reversed(data.notes))}")
    return pairs, len(patients)


def _export_network(module: nn.Module, pairs: list[ExamplePair], config: TrainingConfig) -> _TrainedNetwork:
    images = sample_images(pairs, config)
    graph = export_onnx(module, (images[:2],), ["images"], [CLASS_LOGITS, VIEW_LOGITS])
    card = NetworkCard(
        roles=("segmenter",),
        file="unwritten",
        sha256="",
        input_region="roi" if config.close_up else "sector",
        input_size=config.input_size,
        tracking=config.tracking,
        outputs={CLASS_LOGITS: CLASS_NAMES, **({VIEW_LOGITS: VIEW_CHANNEL_NAMES} if config.is_localizer else {})},
        structures=(LV_CAVITY.segment_id,),
        parameters=sum(weights.numel() for weights in module.parameters()),
        multiply_adds=count_multiply_adds(module, images[:1]),
        layout=config.layout,
    )

    def serialise_weights(quantize: bool, metadata: dict[str, str]) -> bytes:
        min_weight_count = ARCHITECTURES[config.layout].min_quantized_weight_count
        return serialise_model(quantise_model(graph, images, min_weight_count) if quantize else graph, metadata)

    return _TrainedNetwork(card, serialise_weights)


def _write_model(card_path: Path, card: ModelCard, networks: list[_TrainedNetwork], quantize: bool) -> None:
    """The last network's metadata hold the others' checksums, so its own checksum identifies the model."""
    network_cards: list[NetworkCard] = []
    for network in networks:
        checksums = {"survey_sha256": " ".join(other.sha256 for other in network_cards)}
        weights = network.serialise_weights(quantize, checksums if network is networks[-1] else {})
        with write_atomically(card_path.with_name(network.card.file)) as temporary_path:
            temporary_path.write_bytes(weights)
        network_cards.append(replace(network.card, sha256=model_card.compute_weights_sha256(weights)))
    replace(card, sha256=network_cards[-1].sha256, networks=tuple(network_cards)).write_json(card_path)


def _exceeds_accuracy_tolerance(float_cases: list[EvaluationCase], quantized_cases: list[EvaluationCase]) -> bool:
    pairs = list(zip(float_cases, quantized_cases, strict=True))
    dice_loss = np.mean([exact.mean_dice - quantized.mean_dice for exact, quantized in pairs])
    errors = np.abs([[case.ef_error for case in pair] for pair in pairs])
    ef_loss_points = np.nan_to_num(errors[:, 1] - errors[:, 0]).mean()
    return bool(dice_loss > _MAX_QUANTIZATION_DICE_LOSS or ef_loss_points > _MAX_QUANTIZATION_EF_LOSS_POINTS)


def _describe_architecture(plan: TrainingPlan, initial_card: ModelCard) -> str:
    config = plan.main_config
    origin = f"ImageNet weights, {ENCODER_REPOSITORY_ID}" if config.pretrained else "random weights"
    origin = f"the model {initial_card.name}" if plan.initial_model else origin
    if plan.kind == "estimator":
        main = f"a frozen VGG16 ({VGG16_REPOSITORY}) and a bidirectional LSTM estimate the EF"
    else:
        verb = "tracks" if config.tracking else "outlines"
        region = "a close-up" if config.close_up else "the whole view"
        main = f"{_LAYOUT_DESCRIPTIONS[config.layout]} Mobile U-Net from {origin}, {verb} in {region}"
    localizer_origin = "" if plan.localizer_config.epochs else f", that of the model {initial_card.name},"
    return f"A light Mobile U-Net{localizer_origin} surveys; {main}"


def _join_unique_clauses(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(clause for text in texts for clause in text.split("; ") if clause))
