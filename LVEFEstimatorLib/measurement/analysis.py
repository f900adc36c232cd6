"""A clip's segmentation with its provenance, overrides and measurement."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..core.clip import Acquisition
from ..core.mask_corrections import FRAME_SET_FIELDS, MaskCorrections
from ..core.mask_sequence import MaskSequence, Segmentation
from ..core.packed_mask import PackedMask
from ..core.provenance import Provenance
from ..core.structures import LV_CAVITY, Structure
from ..io.masks import STRUCTURES_KEY
from ..utils.arrays import MaskArray
from .overrides import Overrides
from .result import Measurement


@dataclass(frozen=True, eq=False)
class Analysis:
    segmentation: Segmentation
    acquisition: Acquisition
    """As read from the clip. `measurement.acquisition` has the user's overrides applied."""
    overrides: Overrides
    provenance: Provenance
    measurement: Measurement
    automatic_ef_percent: float | None = None
    """The EF without the corrections, or None if there are none."""
    originals: Mapping[int, PackedMask] = field(default_factory=dict)
    """The model's cavity masks of `overrides.changed_frames`, as far as they are known."""
    sector: MaskArray | None = None
    """The ultrasound sector, if a model has segmented the clip."""
    other_corrections: Mapping[Structure, MaskCorrections] = field(default_factory=dict)
    """The corrections of the other structures. The cavity's are in `overrides` and `originals`."""

    @property
    def cavity(self) -> MaskSequence:
        return self.segmentation[LV_CAVITY]

    @cached_property
    def masks(self) -> MaskArray:
        """The cavity's masks as frames x rows x columns, for users. The library itself reads `cavity`."""
        return self.cavity.to_array()

    @property
    def has_corrections(self) -> bool:
        """Whether the user changed a mask of any structure, a landmark or a beat."""
        return self.overrides.has_corrections or any(other.changed_frames for other in self.other_corrections.values())

    def get_corrections(self, structure: Structure) -> MaskCorrections:
        if structure == LV_CAVITY:
            return copy_frame_sets(self.overrides, MaskCorrections(originals=self.originals))
        return self.other_corrections.get(structure, MaskCorrections())

    @property
    def structures(self) -> list[Structure]:
        """The structures of the segmentation, in the order of their labels."""
        return sorted(self.segmentation, key=lambda structure: structure.label)

    def to_embedded_record(self) -> dict[str, Any]:
        """Return what a mask file embeds: a `MaskRecord`, and the corrections of any structure but the cavity."""
        entries = {other.segment_id: self.get_corrections(other).to_record() for other in self.structures[1:]}
        return {
            "overrides": self.overrides.to_record(),
            "provenance": self.provenance.to_record(),
            "automatic_ef_percent": self.automatic_ef_percent,
            "masks_sha256": self.cavity.sha256,
            **({STRUCTURES_KEY: entries} if entries else {}),
        }


def copy_frame_sets[Target: (Overrides, MaskCorrections)](
    source: Overrides | MaskCorrections, target: Target
) -> Target:
    """Return `target` with the corrected and carried frames of `source`."""
    frame_sets: dict[str, Any] = {name: getattr(source, name) for name in FRAME_SET_FIELDS}
    return replace(target, **frame_sets)
