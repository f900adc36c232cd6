"""Turn a trained network into the ONNX file that analysis loads."""

import logging
import math
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

# Slicer on macOS is held to ONNX Runtime 1.23, which reads these.
_OPSET = 18
_IR_VERSION = 10
_CALIBRATION_BATCH_SIZE = 8


def export_onnx(
    network: nn.Module, arguments: tuple[Any, ...], input_names: list[str], output_names: list[str]
) -> onnx.ModelProto:
    """The first argument may have any number of frames. `input_names` name the arguments' tensors, in order."""
    shapes = torch.export.ShapesCollection()
    shapes[arguments[0]] = {0: torch.export.Dim("frames")}
    # The exporter warns of each torchvision operator that it cannot register, and of torch's internals.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        program = torch.onnx.export(
            network.eval(),
            arguments,
            input_names=input_names,
            output_names=output_names,
            dynamic_shapes=shapes.dynamic_shapes(network, arguments),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def quantise_model(model: onnx.ModelProto, images: Tensor, min_weight_count: int) -> onnx.ModelProto:
    """Quantize to 8 bits, calibrated on `images`. A nonzero `min_weight_count` selects only larger convolutions."""
    from ..inference import runtime  # noqa: F401, I001  It turns ONNX Runtime's telemetry off before its import.
    from onnxruntime.quantization import QuantType, quantize_static

    sizes = {weights.name: math.prod(weights.dims) for weights in model.graph.initializer}
    convolutions = (node for node in model.graph.node if node.op_type == "Conv")
    node_names = [node.name for node in convolutions if sizes[node.input[1]] > min_weight_count]
    calibration_inputs = iter([{"images": batch.numpy()} for batch in images.split(_CALIBRATION_BATCH_SIZE)])
    # The quantizer recommends a preprocessing step that the exporter has already done.
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as directory:
            onnx.save(model, path := Path(directory) / "network.onnx")
            # With 7-bit weights, sums cannot overflow on CPUs without VNNI, so every CPU gives the same masks.
            reader = SimpleNamespace(get_next=lambda: next(calibration_inputs, None))
            options = {"per_channel": True, "reduce_range": True, "activation_type": QuantType.QUInt8}
            quantize_static(path, path, reader, nodes_to_quantize=node_names if min_weight_count else None, **options)
            return onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)


def serialise_model(model: onnx.ModelProto, metadata: dict[str, str]) -> bytes:
    model.ir_version = _IR_VERSION
    # The exporter records each layer's stack trace, with the paths of the machine that trained it.
    graph = model.graph
    messages: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output]
    messages += [*graph.value_info, *graph.initializer]
    for message in messages:
        message.ClearField("metadata_props")
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


def count_multiply_adds(network: nn.Module, *inputs: object) -> int:
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(*inputs)
    return int(counter.get_total_flops()) // 2
