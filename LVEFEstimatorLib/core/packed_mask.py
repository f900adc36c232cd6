"""One frame's mask, stored as the bits of its bounding box."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..utils.arrays import MaskArray


@dataclass(frozen=True)
class PackedMask:
    """Equal masks give equal instances, so an instance can be a cache key."""

    left: int
    top: int
    width: int
    height: int
    bits: bytes

    @classmethod
    def from_mask(cls, mask: MaskArray) -> "PackedMask":
        mask = np.ascontiguousarray(mask, bool)
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        return cls(left, top, width, height, np.packbits(mask[top : top + height, left : left + width]).tobytes())

    @property
    def box(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.top + self.height, self.left : self.left + self.width]

    @property
    def pixels(self) -> MaskArray:
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=self.width * self.height)
        return bits.view(bool).reshape(self.height, self.width)

    def to_mask(self, frame_shape: tuple[int, ...]) -> MaskArray:
        mask = np.zeros(frame_shape, bool)
        mask[self.box] = self.pixels
        return mask

    @cached_property
    def encoded_text(self) -> str:
        encoded_bits = base64.b64encode(zlib.compress(self.bits)).decode()
        return f"{self.left} {self.top} {self.width} {self.height} {encoded_bits}"

    @classmethod
    def from_text(cls, text: str) -> "PackedMask":
        left, top, width, height, bits = text.split()
        return cls(int(left), int(top), int(width), int(height), zlib.decompress(base64.b64decode(bits)))


def encode_masks_by_frame(masks: Mapping[int, PackedMask]) -> dict[str, str]:
    return {str(frame): mask.encoded_text for frame, mask in masks.items()}


def decode_masks_by_frame(record: Mapping[str, str]) -> dict[int, PackedMask]:
    return {int(frame): PackedMask.from_text(text) for frame, text in record.items()}
