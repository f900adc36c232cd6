"""The weights that training starts from: ImageNet's from the Hugging Face hub, or those of a model's ONNX file."""

from collections import defaultdict

import numpy as np
import onnx
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ..utils.errors import InputError
from ..utils.model_hub import download_weights
from .network import ConvUnit, MobileUNet

ENCODER_REPOSITORY_ID = "timm/mobilenetv2_100.ra_in1k"


def load_imagenet_encoder(network: MobileUNet) -> None:
    weights = load_file(download_weights(ENCODER_REPOSITORY_ID))
    # A grey image is a colour image with three equal channels.
    weights["conv_stem.weight"] = _pad_input_channels(weights["conv_stem.weight"].sum(dim=1)[:, None], network.channels)

    def load_unit(unit: nn.Module, convolution: str, normalisation: str) -> None:
        names = {key: (convolution if key[0] == "0" else normalisation) + key[1:] for key in unit.state_dict()}
        unit.load_state_dict({key: weights[name] for key, name in names.items()})

    load_unit(network.stem, "conv_stem", "bn1")
    if network.layout.top_width:
        load_unit(network.top, "conv_head", "bn2")
    for stage_index, stage in enumerate(network.stages):
        for block_index, block in enumerate(stage.children()):
            prefix = f"blocks.{stage_index}.{block_index}."
            units = list(block.get_submodule("units").children())
            convolutions = ("conv_dw", "conv_pw") if len(units) == 2 else ("conv_pw", "conv_dw", "conv_pwl")
            for number, (unit, convolution) in enumerate(zip(units, convolutions, strict=True), start=1):
                load_unit(unit, prefix + convolution, f"{prefix}bn{number}")


def import_onnx_weights(network: MobileUNet, weights: bytes, images: Tensor, class_head: bool = True) -> None:
    """The export folds each batch normalisation into its convolution. This restores it from the statistics of `images`,
    so that the outputs are unchanged and it is trainable again."""
    # Convolutions of one shape lie on one path through the network, so their order is the same in both forms.
    published = defaultdict(list)
    stem, *other_layers = _extract_layer_weights(weights, "Conv")
    for weight, bias in [(_pad_input_channels(stem[0], network.channels), stem[1]), *other_layers]:
        published[weight.shape].append((weight, bias))

    def pop_weights(convolution: nn.Module) -> tuple[Tensor, Tensor]:
        if not (candidates := published[convolution.get_parameter("weight").shape]):
            raise InputError("The model to start from has another layout than its card says.")
        return candidates.pop(0)

    def load_unit(unit: ConvUnit, inputs: tuple[Tensor]) -> None:
        convolution, normalisation, _ = unit
        assert isinstance(normalisation, nn.BatchNorm2d)
        weight, bias = pop_weights(convolution)
        # The optimiser takes steps of equal size, so the filters are scaled to unit norm.
        norms = weight.flatten(1).norm(dim=1).clamp(min=1e-6)
        convolution.load_state_dict({"weight": weight / norms[:, None, None, None]})
        variance, mean = torch.var_mean(convolution(*inputs), dim=(0, 2, 3))
        state = {"running_mean": mean, "running_var": variance, "bias": bias + norms * mean}
        normalisation.load_state_dict(state | {"weight": norms * (variance + normalisation.eps).sqrt()})

    with torch.no_grad():
        hooks = [unit.register_forward_pre_hook(load_unit) for unit in network.modules() if isinstance(unit, ConvUnit)]
        network.eval()(images)
    for hook in hooks:
        hook.remove()
    for head in (network.view_head[-1], *([network.class_head] if class_head else [])):
        head.load_state_dict(dict(zip(("weight", "bias"), pop_weights(head), strict=True)))


def import_onnx_probe(probe: nn.Linear, weights: bytes) -> None:
    """The probe is unchanged if the published one has another shape, as in earlier models, or is missing."""
    for weight, bias in _extract_layer_weights(weights, "Gemm"):
        if weight.shape == probe.weight.shape:
            probe.load_state_dict({"weight": weight, "bias": bias})


def _extract_layer_weights(weights: bytes, operation: str) -> list[tuple[Tensor, Tensor]]:
    graph = onnx.load_from_string(weights).graph
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor).astype(np.float32) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in arrays:
            # Weights have a scale for each filter, and are symmetric about zero.
            arrays[node.output[0]] = (arrays[node.input[0]].T * arrays[node.input[1]]).T
    return [
        (torch.tensor(arrays[node.input[1]]), torch.tensor(arrays[node.input[2]]))
        for node in graph.node
        if node.op_type == operation
    ]


def _pad_input_channels(stem: Tensor, channels: int) -> Tensor:
    """Return the first convolution's weights, padded with zeros to `channels` input channels."""
    return nn.functional.pad(stem, [0, 0, 0, 0, 0, channels - stem.shape[1]])
