"""Train a Mobile U-Net."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from ..datasets.traced_clips import CAVITY_LABEL
from .batches import generate_batches, sample_images
from .distillation import DistillationTeacher
from .examples import ExamplePair
from .initial_weights import import_onnx_probe, import_onnx_weights, load_imagenet_encoder
from .loop import make_autocast_context, optimise_network, select_device
from .loss import compute_total_loss
from .network import MobileUNet
from .training_config import TrainingConfig
from .view_classifier import ViewClassifierNetwork


def fit_segmenter(
    pairs: list[ExamplePair],
    config: TrainingConfig,
    checkpoint: Path,
    initial_weights: bytes | None = None,
    teacher: DistillationTeacher | None = None,
) -> MobileUNet | ViewClassifierNetwork:
    """`initial_weights` is an ONNX file to fine-tune. With a `teacher`, it may have one more decoder level."""
    torch.manual_seed(config.seed)
    network, device = MobileUNet(config.layout, config.tracking), select_device()
    module = ViewClassifierNetwork(network, config.input_size) if config.is_localizer else network
    if initial_weights and not checkpoint.exists():
        images = sample_images(pairs, config)
        import_onnx_weights(network, initial_weights, images, class_head=not teacher)
        if teacher:
            teacher.fit_class_head(network, images)
        if isinstance(module, ViewClassifierNetwork):
            import_onnx_probe(module.probe, initial_weights)
    elif config.pretrained and not checkpoint.exists():
        load_imagenet_encoder(network)
    module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    cavity_only = all(example.labels.max() <= CAVITY_LABEL for pair in pairs for example in pair)

    if len({pair[0].view for pair in pairs} & {"2CH", "4CH"}) < 2:
        # With only one view in the data, the classifier would learn to predict it always.
        pairs = [(replace(end_diastole, view=""), replace(end_systole, view="")) for end_diastole, end_systole in pairs]

    def generate_losses(epoch: int) -> Iterator[Tensor]:
        if config.frozen_stages:
            network.freeze_stages(config.frozen_stages)
        for batch in generate_batches(pairs, config, epoch, teacher.untraced_pairs if teacher else ()):
            with make_autocast_context(device):
                class_logits, view_logits = module(batch.images.to(device, memory_format=torch.channels_last))
            loss = compute_total_loss(class_logits.float(), view_logits.float(), batch, cavity_only)
            if teacher:
                loss += teacher.compute_loss(batch.images[batch.unsimulated], class_logits[batch.unsimulated].float())
            yield loss

    optimise_network(module, generate_losses, pairs, config, checkpoint)
    return module
