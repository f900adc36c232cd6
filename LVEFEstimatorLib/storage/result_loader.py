"""Reopening a result with its clips. Nothing here writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.choices import ViewRole
from ..core.clip import Clip, ClipSource
from ..editing.draft import Draft
from ..export.file_names import MASKS
from ..io.masks import MaskFile, read_masks
from ..io.reader import read_clip
from ..measurement.analysis import Analysis
from ..measurement.overrides import Overrides
from ..study.exam import Exam
from ..utils.arrays import GreyArray
from ..utils.errors import InputError
from ..utils.progress import ProgressCallback, ignore_progress
from .mask_import import build_mask_record, measure_mask_file
from .migrations.original_masks import infer_external_edits, measure_as_stored, resegment_clip, restore_original_masks
from .source_lookup import find_source_clip
from .stored_result import StoredResult


@dataclass(frozen=True, eq=False)
class ReopenedExam:
    exam: Exam[Analysis]
    clips: Mapping[ViewRole, Clip]
    paths: tuple[Path, ...]
    """Where the clips are now. Their sources stay those that the result names."""

    @property
    def frames(self) -> dict[ViewRole, GreyArray]:
        return {role: clip.frames for role, clip in self.clips.items()}


def reopen_result(
    result: StoredResult,
    search_roots: Sequence[Path],
    progress: ProgressCallback = ignore_progress,
    edits: Mapping[ViewRole, MaskFile] | None = None,
    revision: StoredResult | None = None,
) -> ReopenedExam:
    """Reopen a revision, by default the latest, with another program's `edits` to the views of `result`."""
    revision = revision or result.latest_revision
    paths: dict[ViewRole, Path] = {}
    for role in revision.record.views:
        # The clips of a pair move together.
        nearby_roots = [parent for path in paths.values() for parent in path.parents[:2]]
        paths[role] = find_source_clip(replace(result, record=revision.record), role, [*search_roots, *nearby_roots])
    clips, views, result_roles = {}, {}, revision.record.match_views(result.record)
    for role, view in revision.record.views.items():
        clip = read_clip(paths[role], progress)
        source = replace(clip.acquisition.source, path=view.identity.source, checksums=view.identity.source_sha256)
        clips[role] = clip = clip.with_acquisition(clip.acquisition.with_source(source))
        if edits and (edit := edits.get(result_roles.get(role, role))):
            views[role] = _apply_external_edit(revision, role, clip, edit)
        else:
            views[role] = reopen_view(revision, role, clip, progress)
    return ReopenedExam(Exam(views, revision.record.verdict or ()), clips, tuple(paths.values()))


def reopen_view(
    revision: StoredResult, role: ViewRole, clip: Clip, progress: ProgressCallback = ignore_progress
) -> Analysis:
    view = revision.record.views[role]
    file = read_masks(revision.get_file_path(MASKS, role), clip.frames.shape, clip.acquisition.source)
    analysis = measure_mask_file(clip, replace(file, record=build_mask_record(view)), progress)
    return restore_original_masks(analysis, view, clip)


def read_externally_edited_masks(result: StoredResult) -> dict[ViewRole, MaskFile]:
    """Read the masks that another program has changed. Raise InputError if the main file is no longer readable."""
    edits: dict[ViewRole, MaskFile] = {}
    for role, path in result.find_modified_mask_files():
        segmentation = result.record.views[role].segmentation
        try:
            file = read_masks(path, segmentation.shape, ClipSource())
        except InputError:
            if path == result.get_file_path(MASKS, role):
                raise
            continue
        # Without a recorded checksum, a file may be an unchanged one whose overrides are merely out of date.
        has_new_overrides = (
            file.record
            and file.is_unmodified
            and path.name in result.file_checksums
            and Overrides.from_record(file.record["overrides"]) != Overrides.from_record(segmentation.overrides)
        )
        if file.cavity.sha256 != segmentation.masks_sha256 or has_new_overrides:
            edits.setdefault(role, file)
    return edits


def _apply_external_edit(revision: StoredResult, role: ViewRole, clip: Clip, file: MaskFile) -> Analysis:
    """Treat the frames that differ as if they had been painted in Slicer."""
    if file.is_unmodified:
        # One of the program's own exports was copied here, and records what was corrected.
        return measure_mask_file(clip, file, ignore_progress)
    view = revision.record.views[role]
    if revision.is_revision and revision.get_file_path(MASKS, role).is_file():
        analysis = reopen_view(revision, role, clip)
    elif (masks := resegment_clip(view, clip)) is not None and masks.sha256 == view.segmentation.masks_sha256:
        analysis = measure_as_stored(view, clip, file, masks)
    else:
        return infer_external_edits(revision, role, clip, file, masks)
    old_masks, new_masks = analysis.cavity.packed_masks, file.cavity.packed_masks
    changed_masks = {frame: file.cavity[frame] for frame, mask in enumerate(new_masks) if mask != old_masks[frame]}
    return Draft.of(analysis).with_masks(changed_masks).analysis()
