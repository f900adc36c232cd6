"""The masks of one structure on every frame of a clip, and the segmentation that they make up."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..utils.arrays import MaskArray
from .packed_mask import PackedMask
from .structures import Structure

type Segmentation = Mapping[Structure, MaskSequence]


@dataclass(frozen=True)
class MaskSequence:
    """One mask per frame, held as its bounding box. Indexing and iteration expand one frame at a time."""

    frame_shape: tuple[int, int]
    """The row count and column count of the clip's pixel grid."""
    packed_masks: tuple[PackedMask, ...]

    @classmethod
    def from_array(cls, masks: MaskArray) -> "MaskSequence":
        return cls((masks.shape[1], masks.shape[2]), tuple(map(PackedMask.from_mask, masks)))

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), *self.frame_shape

    def __len__(self) -> int:
        return len(self.packed_masks)

    def __getitem__(self, frame: int) -> MaskArray:
        return self.packed_masks[frame].to_mask(self.frame_shape)

    def __iter__(self) -> Iterator[MaskArray]:
        return (mask.to_mask(self.frame_shape) for mask in self.packed_masks)

    def with_masks(self, masks: Mapping[int, PackedMask]) -> "MaskSequence":
        """Replace the masks at the given frame indices."""
        return replace(self, packed_masks=tuple(masks.get(*item) for item in enumerate(self.packed_masks)))

    def to_array(self) -> MaskArray:
        """Expand every frame, into frames x rows x columns."""
        array = np.zeros(self.shape, bool)
        for mask, frame in zip(self.packed_masks, array, strict=True):
            frame[mask.box] = mask.pixels
        return array

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256()
        for chunk in pack_mask_bits(self, "big"):
            digest.update(chunk)
        return digest.hexdigest()


def find_occluded_masks(segmentation: Segmentation, structure: Structure) -> dict[int, PackedMask]:
    """Return the pixels of `structure` that also belong to a structure with a lower label, on the frames with any."""
    occluders = [masks for other, masks in segmentation.items() if other.label < structure.label]
    frame_masks = zip(segmentation[structure], *occluders, strict=True)
    overlaps = (mask & np.any(others, axis=0) for mask, *others in frame_masks)
    return {frame: PackedMask.from_mask(overlap) for frame, overlap in enumerate(overlaps) if overlap.any()}


def pack_mask_bits(masks: Iterable[MaskArray], bit_order: Literal["big", "little"]) -> Iterator[bytes]:
    """Yield the masks' pixels as one bit stream, with no padding between frames."""
    remainder = np.zeros(0, bool)
    for mask in masks:
        bits = np.append(remainder, mask)
        bits, remainder = np.split(bits, [len(bits) - len(bits) % 8])
        yield np.packbits(bits, bitorder=bit_order).tobytes()
    yield np.packbits(remainder, bitorder=bit_order).tobytes()
