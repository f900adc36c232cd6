"""The localizer, with the layer that classifies the view."""

import math

import torch
from torch import Tensor, nn

from .architectures import ENCODER_STRIDE
from .network import VIEW_HEAD_WIDTH, MobileUNet

VIEW_CHANNEL_NAMES = ("apical", "mirrored", "two_chamber", "three_chamber")
# Each view's targets for apical, two_chamber (against four) and three_chamber. The loss ignores NaN.
VIEW_TARGETS = {
    "4CH": (1, 0, 0),
    "2CH": (1, 1, 0),
    "3CH": (1, math.nan, 1),
    "": (1, math.nan, 0),
    "other": (0, math.nan, math.nan),
}


class ViewClassifierNetwork(nn.Module):
    """The view logits are those of `VIEW_CHANNEL_NAMES`. The probe, a logistic regression on the deepest features,
    gives the last two and corrects the first."""

    def __init__(self, network: MobileUNet, input_size: int) -> None:
        super().__init__()
        self.network = network
        self.probe = nn.Linear(2 * network.deepest_width * input_size // ENCODER_STRIDE + VIEW_HEAD_WIDTH, 3)
        for weights in self.probe.parameters():
            nn.init.zeros_(weights)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.network.encode_images(images)
        features, view_logits = self.compute_features_and_view_logits(levels[-1])
        class_logits, probe_logits = self.network.decode_features(levels), self.probe(features)
        apical_logits = view_logits[:, :1] + probe_logits[:, :1]
        return class_logits, torch.cat([apical_logits, view_logits[:, 1:], probe_logits[:, 1:]], dim=1)

    def compute_features_and_view_logits(self, deepest: Tensor) -> tuple[Tensor, Tensor]:
        """Column means separate the apical views, and row means separate the other views from them."""
        pooled = self.network.view_head[:-1](deepest)
        features = torch.cat([part.flatten(1) for part in (deepest.mean(dim=2), deepest.mean(dim=3), pooled)], dim=1)
        return features, self.network.view_head[-1](pooled).flatten(1)
