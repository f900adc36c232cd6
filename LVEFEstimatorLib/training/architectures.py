"""The networks' layer widths and strides. Imports no torch."""

from dataclasses import dataclass

# The stride of a network's deepest features.
ENCODER_STRIDE = 32
# Expansion, channels, bottlenecks and stride of MobileNetV2's stages (Sandler et al., 2018).
_LIGHT_STAGES = (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2)
# The paper's network also has MobileNetV2's last stage, but only one bottleneck in each.
_PAPER_STAGES = (*((expansion, width, 1, stride) for expansion, width, _, stride in _LIGHT_STAGES), (6, 320, 1, 1))


@dataclass(frozen=True)
class NetworkArchitecture:
    stages: tuple[tuple[int, int, int, int], ...]
    top_width: int | None
    """The width of the pointwise convolution that ends MobileNetV2."""
    decoder_widths: tuple[int, ...]
    """With three levels instead of four, each pixel of the last one gives the classes of 2 x 2 pixels."""
    min_quantized_weight_count: int = 0
    """Convolutions with fewer weights are not quantized."""


ARCHITECTURES = {
    "light": NetworkArchitecture(_LIGHT_STAGES, None, (64, 32, 24, 16)),
    "slim": NetworkArchitecture(_LIGHT_STAGES, None, (64, 32, 24)),
    # Its small layers hold 1% of its weights, and quantizing them would cost .003 Dice.
    "paper": NetworkArchitecture(_PAPER_STAGES, 1280, (512, 256, 128, 64), 30_000),
}
