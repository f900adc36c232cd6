"""Train the small network that detects burned-in text. docs/privacy.md has the command."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from torch import nn
from tqdm import trange

from ..io.reader import read_clip
from ..preprocessing.sector import find_sector, subsample_frames
from ..utils.arrays import GreyArray
from .text_samples import choose_random_item, make_text_example, render_text_line

_BATCH_SIZE = 24
_TEXT_LINE_COUNT = 8000
_CELL_SIZE_PX = 8
# Channels, kernel, stride and dilation. The last layer looks along the row, as a line of text runs.
_LAYERS = ((16, 4, 2, 1), (24, 4, 2, 1), (24, 3, 1, 1), (40, 4, 2, 1), (40, 3, 1, 1), (40, 3, 1, 2))


def build_text_detector() -> nn.Sequential:
    """The network maps grey levels from 0 to 1 to the log-odds of text in each cell of 8 x 8 pixels."""
    layers: list[nn.Module] = []
    input_channels = 1
    for channels, kernel, stride, dilation in _LAYERS:
        convolution = nn.Conv2d(input_channels, channels, kernel, stride, (1, dilation), (1, dilation), bias=False)
        layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        input_channels = channels
    return nn.Sequential(*layers, nn.Conv2d(input_channels, 1, 1))


def load_text_free_images(path: Path) -> list[GreyArray]:
    """Return a few frames and their mean, without the sector's rim, which may contain the scanner's text."""
    frames = subsample_frames(read_clip(path).frames, 12)
    if (sector := find_sector(frames)) is None:
        return []
    rim = np.ones((len(sector) // 16,) * 2, np.uint8)
    inner = cv2.erode(sector.view(np.uint8), rim, borderValue=0)
    left, top, width, height = cv2.boundingRect(sector.view(np.uint8))
    images = [*frames[::2], frames.mean(axis=0).astype(np.uint8)] if len(frames) > 1 else frames
    return [(image * inner)[top : top + height, left : left + width] for image in images]


def train_text_detector(groups: Sequence[Sequence[GreyArray]], fonts: Sequence[Path], step_count: int) -> nn.Sequential:
    """Each group of images is sampled equally often, so that a scanner with many images does not dominate."""
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    lines = [render_text_line(fonts, random) for _ in range(_TEXT_LINE_COUNT)]
    network = build_text_detector()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=step_count, pct_start=0.1)
    for _ in (progress_bar := trange(step_count, mininterval=10)):
        batch_groups = (groups[index] for index in random.integers(len(groups), size=_BATCH_SIZE).tolist())
        examples = [make_text_example(choose_random_item(group, random), lines, random) for group in batch_groups]
        patches, boxes, pixel_weights = (torch.tensor(np.stack(part))[:, None] for part in zip(*examples, strict=True))
        targets, weights = (nn.functional.avg_pool2d(maps, _CELL_SIZE_PX) for maps in (boxes, pixel_weights))
        logits = network((patches / 255).contiguous(memory_format=torch.channels_last))
        losses = nn.functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="none")
        # Most cells are plain tissue. Each patch's highest losses keep the rare hard negatives from averaging out.
        loss = losses.mean() + 0.1 * losses.flatten(1).topk(4).values.mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
        progress_bar.set_postfix(loss=loss.item(), refresh=False)
    return network.eval()


def save_text_detector(network: nn.Sequential, path: Path) -> None:
    """Write the graph node by node, since torch's exporter records paths and uses operators that OpenCV 4 lacks."""
    nodes, weights, name = [], [], "grey"
    for index, layer in enumerate(network):
        if not isinstance(layer, nn.Conv2d):
            continue
        is_last = index == len(network) - 1
        if not is_last:
            norm = network[index + 1]
            assert isinstance(norm, nn.BatchNorm2d)
            layer = nn.utils.fuse_conv_bn_eval(layer, norm)
        parameters = {f"{kind}{index}": values.detach().numpy() for kind, values in layer.named_parameters()}
        weights += [onnx.numpy_helper.from_array(values, key) for key, values in parameters.items()]
        shape = {"kernel_shape": layer.kernel_size, "strides": layer.stride, "dilations": layer.dilation}
        attributes: dict[str, Any] = shape | {"pads": tuple(map(int, layer.padding)) * 2}
        nodes.append(onnx.helper.make_node("Conv", [name, *parameters], [f"sum{index}"], **attributes))
        name = "lettering" if is_last else f"layer{index}"
        nodes.append(onnx.helper.make_node("Sigmoid" if is_last else "Relu", [f"sum{index}"], [name]))
    grey_input, text_output = (
        onnx.helper.make_tensor_value_info(key, onnx.TensorProto.FLOAT, [1, 1, f"{key}_rows", f"{key}_columns"])
        for key in ("grey", name)
    )
    graph = onnx.helper.make_graph(nodes, "lettering", [grey_input], [text_output], weights)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=7), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the ONNX file to write")
    parser.add_argument("--clips", type=Path, nargs="+", action="append", required=True, help="once for each source")
    parser.add_argument("--fonts", type=Path, nargs="+", required=True, help="TrueType or OpenType files")
    parser.add_argument("--steps", type=int, default=10000)
    options = parser.parse_args()
    groups = [[image for path in paths for image in load_text_free_images(path)] for paths in options.clips]
    save_text_detector(train_text_detector(groups, options.fonts, options.steps), options.out)


if __name__ == "__main__":
    main()
