"""A single undo and redo history for the drafts of several clips."""

from collections.abc import Container
from dataclasses import dataclass

from .draft import Draft

_MAX_UNDO_STEPS = 500


@dataclass(frozen=True)
class DraftChange[Owner]:
    owner: Owner
    before: Draft
    after: Draft

    @property
    def frame(self) -> int | None:
        """The frame that the user corrected or reverted, or None unless there is exactly one."""
        old, new = self.before, self.after
        frames = {
            frame
            for structure in old.segmentation.keys() & new.segmentation.keys()
            for frame in old.get_user_edited_frames(structure) | new.get_user_edited_frames(structure)
            if old.segmentation[structure].packed_masks[frame] != new.segmentation[structure].packed_masks[frame]
            or old.overrides.landmarks.get(frame) != new.overrides.landmarks.get(frame)
        }
        return frames.pop() if len(frames) == 1 else None


class UndoHistory[Owner]:
    """Drafts share their unchanged masks, so a step takes little memory."""

    def __init__(self) -> None:
        self._undo_stack: list[DraftChange[Owner]] = []
        self._redo_stack: list[DraftChange[Owner]] = []

    def record_change(self, owner: Owner, before: Draft, after: Draft) -> None:
        """Add an undo step, unless the two drafts have the same masks and overrides."""
        if (before.segmentation, before.overrides) != (after.segmentation, after.overrides):
            self._undo_stack = [*self._undo_stack, DraftChange(owner, before, after)][-_MAX_UNDO_STEPS:]
            self._redo_stack = [change for change in self._redo_stack if change.owner != owner]

    def remove_owner(self, owner: Owner) -> None:
        for stack in (self._undo_stack, self._redo_stack):
            stack[:] = [change for change in stack if change.owner != owner]

    def peek_change(self, owners: Container[Owner], redo: bool) -> DraftChange[Owner] | None:
        """Return the change of one of `owners` that an undo or a redo would apply."""
        stack = self._redo_stack if redo else self._undo_stack
        return next((change for change in reversed(stack) if change.owner in owners), None)

    def pop_change(self, owners: Container[Owner], redo: bool) -> DraftChange[Owner] | None:
        if change := self.peek_change(owners, redo):
            source, target = (self._redo_stack, self._undo_stack) if redo else (self._undo_stack, self._redo_stack)
            source.remove(change)
            target.append(change)
        return change
