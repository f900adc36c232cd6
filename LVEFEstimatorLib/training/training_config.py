"""The settings of a training run. Imports no torch, so that the command line can show them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..utils.errors import InputError
from .architectures import ENCODER_STRIDE

type ModelKind = Literal["close-up", "whole-view", "estimator"]
"""The main network's task, which names its file: to segment the ROI or the whole sector, or to estimate the EF."""


@dataclass(frozen=True)
class TrainingConfig:
    """The settings of one network. Checkpoints store these fields by name, so never rename one."""

    epochs: int
    input_size: int
    pairs_per_batch: int = 8
    learning_rate: float = 2e-3
    seed: int = 0
    pretrained: bool = True
    close_up: bool = False
    """Whether the input is the ROI, and not the whole sector."""
    final_rate_share: float = 0.0
    """The final learning rate, as a fraction of the peak."""
    averaging_share: float = 0.05
    """The time constant of the weights' moving average, as a fraction of the run."""
    layout: str = "light"
    tracking: bool = False
    start_sha256: str | None = None
    """The checksum of the model that is fine-tuned."""
    frozen_stages: int = 0
    """The number of encoder stages that are frozen with the stem. They encode texture, and take a third of the time."""
    taught: bool = False
    """Whether the network is distilled from the initial model."""

    def __post_init__(self) -> None:
        if not (self.epochs >= 0 and self.pairs_per_batch > 0 and self.learning_rate > 0 and self.seed >= 0):
            raise InputError("Pairs per batch and the learning rate must be above zero; epochs and the seed not below.")
        if self.frozen_stages and not (self.frozen_stages > 0 and self.start_sha256 and not self.tracking):
            raise InputError("Stages can be frozen only with --from, and not in a tracker. Give a count above zero.")
        step = ENCODER_STRIDE if self.is_localizer else ENCODER_STRIDE // 2
        if not 2 * ENCODER_STRIDE <= self.input_size <= 32 * ENCODER_STRIDE or self.input_size % step:
            raise InputError(
                f"The input size must be a multiple of {step}, from {2 * ENCODER_STRIDE} to {32 * ENCODER_STRIDE}."
            )

    @property
    def is_localizer(self) -> bool:
        """Whether the network also learns to classify the view."""
        return self.layout == "light" and not self.close_up


@dataclass(frozen=True)
class TrainingPlan:
    """The settings of a whole model."""

    kind: ModelKind
    localizer_config: TrainingConfig
    """With zero epochs, the localizer of `initial_model`, or else of the default model, is reused."""
    main_config: TrainingConfig
    initial_model: str | None
    command: str
    views_directory: Path | None = None
    """Clips with known views, on which the localizer or a student is also trained."""
