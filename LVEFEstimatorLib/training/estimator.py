"""The second paper's visual estimate: a frozen ImageNet VGG16 on each frame, and a bidirectional LSTM over 50."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from ..datasets.traced_clips import CAVITY_LABEL
from ..inference.estimator import ESTIMATOR_FRAME_COUNT, load_encoder_weights
from ..inference.model_card import EF_PERCENT, NetworkCard
from ..measurement.geometry.frame import measure_frame
from .examples import ExamplePair
from .image_augmentations import augment_example
from .loop import make_autocast_context, optimise_network, select_device
from .network import ConvUnit, normalise_images
from .onnx_export import count_multiply_adds, export_onnx
from .synthetic_motion import interpolate_phases, sample_contraction_curve
from .training_config import TrainingConfig

_CONVOLUTIONS_PER_BLOCK = (2, 2, 3, 3, 3)
_PHASE_COUNT = 4
# The frozen encoder's features are cached for up to this many differently augmented pairs, at 400 kB each.
_MAX_CACHED_PAIR_COUNT, _MAX_AUGMENTATION_ROUNDS = 6200, 8
_EMBEDDING_SIZE, _LSTM_HIDDEN_SIZE = 16, 32
_NOISE_STD = 0.03


def extract_vgg16_features(images: Tensor, weights: list[Tensor]) -> Tensor:
    """Return the input and the output of VGG16's last block, concatenated."""
    features, weight_iterator = normalise_images(images).expand(-1, 3, -1, -1), iter(weights)
    for block, count in enumerate(_CONVOLUTIONS_PER_BLOCK):
        block_input = features = functional.max_pool2d(features, 2) if block else features
        for _ in range(count):
            features = functional.conv2d(features, next(weight_iterator), next(weight_iterator), padding=1).relu()
    return torch.cat([block_input, features], dim=1)


class EstimatorHead(nn.Module):
    """The trainable part of the estimator. Checkpoints store its attributes by name."""

    def __init__(self) -> None:
        super().__init__()
        units = ConvUnit(1024, 64, 1), ConvUnit(64, 64, 3), ConvUnit(64, 64, 3)
        self.places = nn.Sequential(nn.BatchNorm2d(1024), *units)
        self.shares = nn.Conv2d(64, _EMBEDDING_SIZE, 1)
        self.lstm = nn.LSTM(_EMBEDDING_SIZE, _LSTM_HIDDEN_SIZE, batch_first=True, bidirectional=True)
        self.fraction = nn.Linear(2 * _LSTM_HIDDEN_SIZE, 1)

    def embed_features(self, features: Tensor) -> Tensor:
        """Return each frame's embedding. Its first element is trained to be the ventricle's log-volume."""
        return functional.softplus(self.shares(self.places(features.log1p()))).mean(dim=(2, 3)).log()

    def forward(self, embeddings: Tensor) -> Tensor:
        """Map clips x frames x embedding to each clip's EF, as a fraction."""
        states, _ = self.lstm(3 * (embeddings - embeddings.mean(dim=1, keepdim=True)))
        return self.fraction(states.mean(dim=1))[:, 0].sigmoid()


class _ExportableEstimator(nn.Module):
    """The encoder's weights are inputs, so that the file holds none of them. `order` may repeat a frame."""

    def __init__(self, head: EstimatorHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, images: Tensor, order: Tensor, weights: list[Tensor]) -> Tensor:
        return 100 * self.head(self.head.embed_features(extract_vgg16_features(images, weights))[order][None])


def fit_estimator(
    pairs: list[ExamplePair], config: TrainingConfig, checkpoint: Path, file: str
) -> tuple[onnx.ModelProto, NetworkCard]:
    encoder = {name: torch.from_numpy(weights) for name, weights in load_encoder_weights().items()}
    weights = list(encoder.values())
    head = fit_head(pairs, config, weights, checkpoint)
    images = torch.zeros(2, 1, config.input_size, config.input_size)
    order = torch.zeros(ESTIMATOR_FRAME_COUNT, dtype=torch.int64)
    network = _ExportableEstimator(head)
    graph = export_onnx(network, (images, order, weights), ["images", "order", *encoder], [EF_PERCENT])
    return graph, NetworkCard(
        roles=("estimator",),
        file=file,
        sha256="",
        input_region="sector",
        input_size=config.input_size,
        outputs={EF_PERCENT: ()},
        parameters=sum(tensor.numel() for tensor in (*head.parameters(), *weights)),
        multiply_adds=count_multiply_adds(network, images[:1], order, weights),
        layout=config.layout,
    )


def encode_pairs(pairs: list[ExamplePair], config: TrainingConfig, weights: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the features and the log-volumes, for pairs x rounds of augmentation x phases."""
    device = select_device()
    round_count = int(np.clip(_MAX_CACHED_PAIR_COUNT // len(pairs), 1, _MAX_AUGMENTATION_ROUNDS))
    weights, side = [tensor.to(device) for tensor in weights], config.input_size // 16
    features = torch.empty(len(pairs), round_count, _PHASE_COUNT, 1024, side, side, dtype=torch.bfloat16)
    log_volumes = torch.empty(features.shape[:3])
    with torch.no_grad(), make_autocast_context(device):
        for index, pair in enumerate(tqdm(pairs, "VGG16", unit="pair", mininterval=2)):
            phases = interpolate_phases(pair, _PHASE_COUNT)
            # Lengths change linearly with the phase.
            relative_lengths = np.linspace(1, (1 - compute_pair_ef_percent(pair) / 100) ** (1 / 3), _PHASE_COUNT)
            for round_index in range(round_count):
                seeded = ((phase, np.random.default_rng([config.seed, index, round_index])) for phase in phases)
                augmented = [augment_example(phase, config.input_size, False, None, rng) for phase, rng in seeded]
                images = torch.from_numpy(np.stack([image for image, _ in augmented]))[:, None]
                images = images.to(device, memory_format=torch.channels_last)
                features[index, round_index] = extract_vgg16_features(images, weights)
                ed_log_volume = 1.5 * np.log(10 * np.mean(augmented[0][1] == CAVITY_LABEL) + 0.01)
                log_volumes[index, round_index] = torch.tensor(ed_log_volume + 3 * np.log(relative_lengths))
    return features, log_volumes


def fit_head(pairs: list[ExamplePair], config: TrainingConfig, weights: list[Tensor], path: Path) -> EstimatorHead:
    # Encoding is deferred, since a run that has completed its epochs does not need it.
    get_encoded_pairs = cache(lambda: encode_pairs(pairs, config, weights))
    torch.manual_seed(config.seed)
    device = select_device()
    head = EstimatorHead().to(device)

    def generate_losses(epoch: int) -> Iterator[Tensor]:
        (features, log_volumes), random = get_encoded_pairs(), np.random.default_rng([config.seed, epoch])
        for pair_indices in torch.from_numpy(random.permutation(len(pairs))).split(config.pairs_per_batch):
            selection = pair_indices, torch.from_numpy(random.integers(features.shape[1], size=len(pair_indices)))
            embeddings = head.embed_features(features[selection].flatten(0, 1).to(device).float())
            embeddings, targets = embeddings.unflatten(0, (-1, _PHASE_COUNT)), log_volumes[selection].to(device)
            errors = embeddings[..., 0] - targets
            # A clip's frames lie between the phases that were encoded, and the noise makes each one distinct.
            curves = np.array([sample_contraction_curve(ESTIMATOR_FRAME_COUNT, random) for _ in pair_indices])
            mixtures = np.maximum(0, 1 - abs(curves[..., None] * (_PHASE_COUNT - 1) - np.arange(_PHASE_COUNT)))
            noise = random.normal(0, _NOISE_STD, (len(pair_indices), ESTIMATOR_FRAME_COUNT, _EMBEDDING_SIZE))
            fractions = head(torch.tensor(mixtures).to(embeddings) @ embeddings + torch.tensor(noise).to(embeddings))
            ef_loss = (fractions - (1 - (targets[:, -1] - targets[:, 0]).exp())).abs().mean()
            yield ef_loss + errors.abs().mean() + (errors - errors.mean(dim=1, keepdim=True)).abs().mean()

    optimise_network(head, generate_losses, pairs, config, path)
    return head


def compute_pair_ef_percent(pair: ExamplePair) -> float:
    geometries = (measure_frame(example.labels == CAVITY_LABEL, (1, 1)) for example in pair)
    edv, esv = (geometry.compute_volume("area-length") if geometry else 1.0 for geometry in geometries)
    return float(np.clip(100 * (1 - esv / edv), 0, 95))
