"""The benchmark's baseline: the paper's network alone, in eager PyTorch and float32."""

import time
from functools import cache

import numpy as np
import torch

from ..utils.arrays import GreyArray
from ..utils.images import resize_to_square
from .network import MobileUNet

_INPUT_SIZE_PX = 112
# Larger batches are slower on a CPU.
_BATCH_SIZE = 8


def measure_baseline_time_s(frames: GreyArray) -> float:
    """Resizing the frames is not timed."""
    images = torch.from_numpy(np.array([resize_to_square(frame, _INPUT_SIZE_PX) for frame in frames]))[:, None] / 255
    network, start = _build_warmed_up_network(), time.perf_counter()
    with torch.inference_mode():
        for batch in images.split(_BATCH_SIZE):
            network(batch)
    return time.perf_counter() - start


@cache
def _build_warmed_up_network() -> MobileUNet:
    """The weights are random, since they do not affect the speed."""
    network = MobileUNet("paper").eval()
    with torch.inference_mode():
        network(torch.rand(_BATCH_SIZE, 1, _INPUT_SIZE_PX, _INPUT_SIZE_PX))
    return network
