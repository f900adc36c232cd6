"""The record of which masks of a structure differ from the model's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .packed_mask import PackedMask, decode_masks_by_frame, encode_masks_by_frame

FRAME_SET_FIELDS = ("corrected_frames", "carried_frames", "carried_from")
"""`Overrides` has the same fields, in which it stores the cavity's."""


@dataclass(frozen=True)
class MaskCorrections:
    corrected_frames: frozenset[int] = frozenset()
    """The frames that the user painted or dragged."""
    carried_frames: frozenset[int] = frozenset()
    """The frames to which a correction was propagated."""
    carried_from: frozenset[int] = frozenset()
    """The corrected frames whose corrections were propagated."""
    originals: Mapping[int, PackedMask] = field(default_factory=dict)
    """The model's masks of the changed frames. Corrections that were imported from a file may lack them."""

    @property
    def changed_frames(self) -> frozenset[int]:
        return self.corrected_frames | self.carried_frames

    @property
    def irreversible_frames(self) -> frozenset[int]:
        """The changed frames whose original mask is unknown."""
        return self.changed_frames.difference(self.originals)

    def to_record(self) -> dict[str, Any]:
        frame_sets = {name: sorted(getattr(self, name)) for name in FRAME_SET_FIELDS}
        return {**frame_sets, "originals": encode_masks_by_frame(self.originals)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "MaskCorrections":
        frame_sets = {name: frozenset(map(int, record[name])) for name in FRAME_SET_FIELDS}
        return cls(**frame_sets, originals=decode_masks_by_frame(record["originals"]))
