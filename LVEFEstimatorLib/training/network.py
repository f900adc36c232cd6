"""Mobile U-Net: a MobileNetV2 encoder (Sandler et al., 2018) under a U-Net decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.structures import LEFT_ATRIUM, LV_CAVITY, MYOCARDIUM
from .architectures import ARCHITECTURES, ENCODER_STRIDE

CLASS_NAMES = ("background", LV_CAVITY.segment_id, MYOCARDIUM.segment_id, LEFT_ATRIUM.segment_id)
VIEW_HEAD_WIDTH = 64
_STEM_WIDTH = 32
# ImageNet's grey mean and deviation, which the encoder's first weights expect.
_IMAGENET_MEAN, _IMAGENET_STD = 0.45, 0.225


def normalise_images(images: Tensor) -> Tensor:
    return (images - _IMAGENET_MEAN) / _IMAGENET_STD


class _Convolution(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        if self.groups == 1 or self.stride[0] == 1:
            return super().forward(features)
        # On CPUs, the gradient of a strided depthwise convolution is 15 times slower in bfloat16.
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


class ConvUnit(nn.Sequential):
    def __init__(
        self, input_width: int, output_width: int, kernel: int, stride: int = 1, groups: int = 1, linear: bool = False
    ) -> None:
        super().__init__(
            _Convolution(input_width, output_width, kernel, stride, kernel // 2, groups=groups, bias=False),
            nn.BatchNorm2d(output_width),
            nn.Identity() if linear else nn.ReLU6(inplace=True),
        )


class Bottleneck(nn.Module):
    def __init__(self, input_width: int, output_width: int, expansion: int, stride: int) -> None:
        super().__init__()
        expanded_width = input_width * expansion
        expand = [ConvUnit(input_width, expanded_width, 1)] if expansion > 1 else []
        depthwise = ConvUnit(expanded_width, expanded_width, 3, stride, groups=expanded_width)
        self.units = nn.Sequential(*expand, depthwise, ConvUnit(expanded_width, output_width, 1, linear=True))
        self.residual = stride == 1 and input_width == output_width

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.units(features)
        return features + result if self.residual else result


class MobileUNet(nn.Module):
    """Maps grey images from 0 to 1 to class logits at half their resolution, and to each image's logits of
    being an upright apical view and of being mirrored. With `tracking`, the previous mask is a second input channel."""

    def __init__(self, layout: str = "light", tracking: bool = False) -> None:
        super().__init__()
        self.layout = ARCHITECTURES[layout]
        self.channels = 1 + tracking
        self.stem = ConvUnit(self.channels, _STEM_WIDTH, 3, 2)
        self.stages = nn.ModuleList()
        width, skip_widths = _STEM_WIDTH, []
        for expansion, output_width, count, stride in self.layout.stages:
            if stride > 1:
                skip_widths.append(width)
            residual_blocks = [Bottleneck(output_width, output_width, expansion, 1) for _ in range(count - 1)]
            self.stages.append(nn.Sequential(Bottleneck(width, output_width, expansion, stride), *residual_blocks))
            width = output_width
        self.top = ConvUnit(width, self.layout.top_width, 1) if self.layout.top_width else nn.Identity()
        self.deepest_width = width = self.layout.top_width or width
        pooling = ConvUnit(width, VIEW_HEAD_WIDTH, 1), nn.AdaptiveAvgPool2d(1)
        self.view_head = nn.Sequential(*pooling, nn.Conv2d(VIEW_HEAD_WIDTH, 2, 1))
        self.decoder = nn.ModuleList()
        for output_width, skip_width in zip(self.layout.decoder_widths, reversed(skip_widths), strict=False):
            units = ConvUnit(width + skip_width, output_width, 3), ConvUnit(output_width, output_width, 3)
            self.decoder.append(nn.Sequential(*units))
            width = output_width
        self.block = 2 ** (len(skip_widths) - len(self.decoder))
        self.class_head = nn.Conv2d(width, len(CLASS_NAMES) * self.block**2, 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        # The paper pads its 112 pixels to 128.
        padding = -images.shape[-1] % ENCODER_STRIDE // 2
        levels = self.encode_images(functional.pad(images, [padding] * 4) if padding else images)
        view_logits, class_logits = self.view_head(levels[-1]).flatten(1), self.decode_features(levels)
        unpadded = slice(padding // 2, -padding // 2)
        return class_logits[..., unpadded, unpadded] if padding else class_logits, view_logits

    def freeze_stages(self, stage_count: int) -> None:
        """Freeze the stem and the first stages, with their batch normalisation statistics until `train` is called."""
        for module in (self.stem, *self.stages[:stage_count]):
            module.requires_grad_(False).eval()

    def encode_images(self, images: Tensor) -> list[Tensor]:
        """Return the features at each resolution, the deepest last."""
        features = self.stem(normalise_images(images))
        skips = []
        for stage, (*_, stride) in zip(self.stages, self.layout.stages, strict=True):
            if stride > 1:
                skips.append(features)
            features = stage(features)
        return [*skips, self.top(features)]

    def decode_features(self, levels: list[Tensor]) -> Tensor:
        class_logits: Tensor = self.class_head(self.compute_decoder_features(levels))
        return functional.pixel_shuffle(class_logits, self.block) if self.block > 1 else class_logits

    def compute_decoder_features(self, levels: list[Tensor]) -> Tensor:
        *skips, features = levels
        for level in self.decoder:
            features = level(torch.cat([functional.interpolate(features, scale_factor=2.0), skips.pop()], dim=1))
        return features
