"""The interface between analysis and whatever runs a network."""

from collections.abc import Mapping
from typing import Protocol

from ..utils.arrays import Array, FloatArray


class Predictor(Protocol):
    def predict(self, inputs: Mapping[str, Array]) -> Mapping[str, FloatArray]:
        """Return the outputs that the network's card lists, by name. Several threads may call this at once.

        The input `images` is frames x channels x rows x columns, from 0 to 1. The output `class_logits` has the same
        axes, with a square map of any size, and `view_logits` is frames x channels.
        """
