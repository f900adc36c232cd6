"""Convert a structure's logit margins into its masks on the clip's pixel grid."""

from functools import reduce
from itertools import chain

import cv2
import numpy as np

from ..core.mask_sequence import MaskSequence
from ..core.packed_mask import PackedMask
from ..core.structures import LV_CAVITY, Structure
from ..utils.arrays import FloatArray, MaskArray
from ..utils.threads import map_in_threads, split_into_ranges
from .roi import ImageCrop
from .temporal_smoothing import smooth_temporally

_CHUNK_FRAME_COUNT = 32


def rasterize_structures(
    predictions: dict[Structure, tuple[FloatArray, ImageCrop]], radius_frames: float
) -> dict[Structure, MaskSequence]:
    """Smooth and threshold each structure's margins over its crop. No two structures share a pixel.

    The cavity takes precedence, and a wall yields to every chamber, so requesting a wall changes no other mask.
    """
    structures = sorted(predictions, key=lambda structure: (structure != LV_CAVITY, not structure.is_solid))
    cavity_margins, cavity_crop = predictions[LV_CAVITY]

    def rasterize_chunk(indices: range) -> list[list[PackedMask]]:
        frame_masks: list[list[PackedMask]] = [[] for _ in indices]
        for structure in structures:
            margins, crop = predictions[structure]
            smoothed_margins = smooth_temporally(margins, radius_frames, indices)
            for margin, packed_masks in zip(smoothed_margins, frame_masks, strict=True):
                mask = crop.rasterize_mask(margin, is_filled=structure.is_solid)
                if packed_masks:
                    other_masks = [packed_mask.to_mask(mask.shape) for packed_mask in packed_masks]
                    mask &= ~reduce(np.logical_or, other_masks)
                    mask = mask if structure.is_solid else _select_adjacent_regions(mask, other_masks[0])
                packed_masks.append(PackedMask.from_mask(mask))
        return frame_masks

    chunks = map_in_threads(rasterize_chunk, split_into_ranges(len(cavity_margins), _CHUNK_FRAME_COUNT))
    row_count, column_count = cavity_crop.sector.shape
    sequences = (MaskSequence((row_count, column_count), masks) for masks in zip(*chain(*chunks), strict=True))
    return dict(zip(structures, sequences, strict=True))


def _select_adjacent_regions(wall: MaskArray, cavity: MaskArray) -> MaskArray:
    """The wall is open at the mitral valve and may be split by dropout, so every part that touches `cavity` counts."""
    _, labels = cv2.connectedComponents(wall.view(np.uint8))
    return wall & np.isin(labels, np.unique(labels[cv2.dilate(cavity.view(np.uint8), np.ones((3, 3), np.uint8)) > 0]))
