"""The masks of one structure while they are corrected."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ..core.mask_corrections import MaskCorrections
from ..core.mask_sequence import MaskSequence
from ..core.packed_mask import PackedMask
from ..core.structures import Structure
from ..io.volumes.stack import check_masks_shape
from ..measurement.overrides import validate_frame_index
from ..utils.arrays import MaskArray
from ..utils.errors import InputError
from .propagation import FrameGetter, propagate_corrections, transfer_correction
from .propagation_range import PropagationPlan


@dataclass(frozen=True, eq=False)
class EditableMasks:
    """Each edit returns a new instance, which shares the unchanged frames with this one."""

    structure: Structure
    masks: MaskSequence
    corrections: MaskCorrections
    _overwritten_carried_masks: Mapping[int, PackedMask] = field(default_factory=dict, repr=False)
    """Carried masks that were painted over, so that undoing the stroke makes the frame a carried one again."""
    _transferred_masks: frozenset[PackedMask] = field(default=frozenset(), repr=False)
    """Corrections that were copied from another beat, which a later transfer may replace."""

    def get_model_mask(self, frame: int) -> MaskArray:
        return self._get_packed_model_mask(frame).to_mask(self.masks.frame_shape)

    def pack_changed_masks(self, masks: Mapping[int, MaskArray]) -> dict[int, PackedMask]:
        """Validate `masks`, and return those that differ from the current ones."""
        for frame, mask in masks.items():
            validate_frame_index(frame, len(self.masks))
            check_masks_shape((1, *mask.shape), (1, *self.masks.frame_shape))
        packed_masks = zip(masks, map(PackedMask.from_mask, masks.values()), strict=True)
        return {frame: mask for frame, mask in packed_masks if mask != self.masks.packed_masks[frame]}

    def check_reversible(self, frames: Iterable[int]) -> None:
        if irreversible_frames := self.corrections.irreversible_frames.intersection(frames):
            raise InputError(
                f"Frame {min(irreversible_frames)} was imported as corrected, without the model's mask. Analyse the "
                "clip, which keeps the corrections, and try again."
            )

    def with_painted_masks(self, masks: Mapping[int, PackedMask]) -> "EditableMasks":
        """Mark these frames as corrected, unless one gets its model mask or its carried mask back."""
        old, overwritten = self.corrections, self._overwritten_carried_masks
        carried_again = {frame for frame, mask in masks.items() if mask == overwritten.get(frame)}
        corrected_frames = old.corrected_frames.union(masks) - carried_again
        carried_frames = old.carried_frames.difference(masks) | carried_again
        corrections = MaskCorrections(corrected_frames, carried_frames, old.carried_from - carried_again)
        painted = self.with_replaced_masks(masks, corrections)
        newly_overwritten = {frame: self.masks.packed_masks[frame] for frame in old.carried_frames.intersection(masks)}
        painted = replace(painted, _overwritten_carried_masks={**overwritten, **newly_overwritten})
        return painted.with_restored_frames(frame for frame, mask in masks.items() if mask == old.originals.get(frame))

    def with_replaced_masks(self, masks: Mapping[int, PackedMask], corrections: MaskCorrections) -> "EditableMasks":
        """Take over `masks` and the frame sets of `corrections`, and keep the displaced model masks as originals."""
        old = self.corrections
        originals = {frame: self.masks.packed_masks[frame] for frame in masks.keys() - old.changed_frames}
        corrections = replace(corrections, originals={**old.originals, **originals})
        return replace(self, masks=self.masks.with_masks(masks), corrections=corrections)

    def with_restored_frames(self, frames: Iterable[int]) -> "EditableMasks":
        """Give these frames their model masks back, as far as those are known."""
        old = self.corrections
        restored = {frame: old.originals[frame] for frame in frames if frame in old.originals}
        corrections = MaskCorrections(
            old.corrected_frames.difference(restored),
            old.carried_frames.difference(restored),
            old.carried_from.difference(restored),
            {frame: mask for frame, mask in old.originals.items() if frame not in restored},
        )
        return replace(self, masks=self.masks.with_masks(restored), corrections=corrections)

    def without_corrections(self) -> "EditableMasks":
        """Restore every model mask. A frame whose model mask is unknown keeps its mask."""
        masks = self.masks.with_masks(self.corrections.originals)
        return replace(self, masks=masks, corrections=MaskCorrections(), _overwritten_carried_masks={})

    def with_propagation_source(self, frame: int) -> "EditableMasks":
        corrections = replace(self.corrections, carried_from=self.corrections.carried_from | {frame})
        return replace(self, corrections=corrections)

    def with_propagation(self, plan: PropagationPlan, get_frame: FrameGetter | None) -> "EditableMasks":
        """Restore the plan's frames, and propagate to them if `get_frame` is given. Repeating this changes nothing."""
        restored = replace(self.with_restored_frames(plan.frames), _overwritten_carried_masks={})
        if get_frame is None:
            return restored
        propagated = propagate_corrections(
            plan.sources, get_frame, self.masks.__getitem__, self.get_model_mask, self.structure.is_solid
        )
        masks = {frame: PackedMask.from_mask(mask) for frame, mask in propagated if frame in plan.frames}
        old = restored.corrections
        return restored.with_replaced_masks(masks, replace(old, carried_frames=old.carried_frames.union(masks)))

    def can_transfer(self, source: int, target: int, user_edited_frames: frozenset[int]) -> bool:
        """Return whether the user drew a correction on `source`, and none on `target`, and the model outlined both."""
        transferred = {frame for frame in (source, target) if self.masks.packed_masks[frame] in self._transferred_masks}
        drawn = user_edited_frames - transferred
        is_source_drawn = source in drawn.intersection(self.corrections.corrected_frames, self.corrections.originals)
        is_outlined = all(self._get_packed_model_mask(frame).bits for frame in (source, target))
        return is_source_drawn and target not in drawn and is_outlined

    def compute_transferred_mask(self, source: int, target: int) -> MaskArray:
        masks = self.get_model_mask(source), self.masks[source], self.get_model_mask(target)
        return transfer_correction(*masks, self.structure.is_solid)

    def with_transfer_marks(self, masks: Iterable[MaskArray]) -> "EditableMasks":
        return replace(self, _transferred_masks=self._transferred_masks.union(map(PackedMask.from_mask, masks)))

    def _get_packed_model_mask(self, frame: int) -> PackedMask:
        return self.corrections.originals.get(frame, self.masks.packed_masks[frame])
