"""The training loop: seeded, resumable, and on a GPU where there is one."""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from ..utils.atomic_write import write_atomically
from ..utils.errors import InputError
from .examples import ExamplePair
from .training_config import TrainingConfig

_WEIGHT_DECAY = 0.05
_WARM_UP_FRACTION = 0.03


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def make_autocast_context(device: torch.device) -> AbstractContextManager[Any]:
    # bfloat16 is emulated, and slow, on CPUs that lack it.
    has_bfloat16 = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16)


def optimise_network(
    network: nn.Module,
    generate_losses: Callable[[int], Iterator[Tensor]],
    pairs: list[ExamplePair],
    config: TrainingConfig,
    checkpoint: Path,
) -> None:
    """Resume from `checkpoint` if it exists. `network` ends with the moving average of its weights."""
    steps_per_epoch = math.ceil(len(pairs) / config.pairs_per_batch)
    step_count = config.epochs * steps_per_epoch
    decay = 1 - 1 / max(1, config.averaging_share * step_count)
    average = AveragedModel(network.train(), multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in network.parameters() if weight.ndim > 1]},
        {"params": [weight for weight in network.parameters() if weight.ndim == 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)
    components: dict[str, nn.Module | torch.optim.Optimizer]
    components = {"network": network, "average": average, "optimiser": optimiser}
    labels_checksum = sum(zlib.crc32(example.labels.tobytes()) for pair in pairs for example in pair)
    settings = {**asdict(config), "pairs": len(pairs), "tracings": labels_checksum}

    completed_epochs = _resume_from_checkpoint(checkpoint, settings, components) if checkpoint.exists() else 0
    first_step = completed_epochs * steps_per_epoch
    with tqdm(total=step_count, initial=first_step, desc=checkpoint.stem, unit="batch", mininterval=2) as progress_bar:
        for epoch in range(completed_epochs, config.epochs):
            loss_values = []
            for step, loss in enumerate(generate_losses(epoch), epoch * steps_per_epoch):
                factor = _compute_learning_rate_factor((step + 0.5) / step_count, config.final_rate_share)
                for group in optimiser.param_groups:
                    group["lr"] = config.learning_rate * factor
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                average.update_parameters(network)
                loss_values.append(loss.item())
                progress_bar.update()
            progress_bar.set_postfix(epoch=epoch + 1, loss=np.mean(loss_values), refresh=False)
            with write_atomically(checkpoint) as temporary_path:
                states = {name: component.state_dict() for name, component in components.items()}
                torch.save({"run": settings, "epochs_done": epoch + 1, **states}, temporary_path)
    network.load_state_dict(average.module.state_dict())
    network.cpu().eval()


def _resume_from_checkpoint(checkpoint: Path, settings: dict[str, Any], components: dict[str, Any]) -> int:
    try:
        state = torch.load(checkpoint, map_location=select_device(), weights_only=True)
        # An earlier release's checkpoint names fewer settings.
        if changed_names := [name for name, value in settings.items() if state["run"].get(name, value) != value]:
            problem = f"{checkpoint} is from a run with other settings or data ({', '.join(changed_names)})."
            raise InputError(f"{problem} Choose another folder.")
        for name, component in components.items():
            component.load_state_dict(state[name])
    except InputError:
        raise
    except Exception as error:  # torch raises many error types for a file that is damaged or contains code.
        raise InputError(f"{checkpoint} is damaged, or is no checkpoint. Move it away to start afresh.") from error
    return int(state["epochs_done"])


def _compute_learning_rate_factor(progress: float, final_factor: float) -> float:
    cosine_decay = 0.5 + 0.5 * math.cos(math.pi * progress)
    return min(progress / _WARM_UP_FRACTION, final_factor + (1 - final_factor) * cosine_decay)
