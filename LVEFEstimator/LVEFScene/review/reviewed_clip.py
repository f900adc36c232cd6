"""One stored result, open in the scene. Changes to it are saved into its directory as a revision."""

import hashlib
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from LVEFEstimatorLib.core.choices import ViewRole, get_primary
from LVEFEstimatorLib.core.visual_estimate import VisualEstimate
from LVEFEstimatorLib.editing.draft import Draft
from LVEFEstimatorLib.measurement.overrides import Overrides
from LVEFEstimatorLib.pipeline.worker import calls
from LVEFEstimatorLib.pipeline.worker.client import run_in_child_process
from LVEFEstimatorLib.pipeline.worker.steps import Steps
from LVEFEstimatorLib.storage.signatures import create_signature
from LVEFEstimatorLib.storage.stored_result import StoredResult
from LVEFEstimatorLib.study.exam import Exam
from LVEFEstimatorLib.utils.atomic_write import generate_unique_name
from LVEFEstimatorLib.utils.errors import InputError
from LVEFEstimatorLib.utils.temporary_directories import create_private_directory

from ..nodes import images
from ..nodes.cine import Cine
from ..operations.clips import add_cine, write_frame_files
from ..operations.results import get_synced_exam, open_exam
from ..workspace import Workspace
from .result_link import ReviewLink


class _ClipSnapshot(NamedTuple):
    drafts: dict[ViewRole, Draft | None]
    visual_estimate: VisualEstimate | None


class ReviewedClip:
    def __init__(
        self, workspace: Workspace, cine: Cine, result: StoredResult, paths: tuple[Path, ...], is_paired_by_study: bool
    ) -> None:
        self.cine, self.result = cine, result
        self._workspace, self._paths = workspace, paths
        self.cines: dict[ViewRole, Cine] = {"single": cine} if is_paired_by_study else cine.cines_by_role
        self._live_drafts = {role: workspace.get_or_create_live_draft(view) for role, view in self.cines.items()}
        self._session_id = generate_unique_name()
        self._saved_snapshot = self._snapshot
        self.is_accepted = False
        """Whether the reader has accepted it since it was last saved."""
        self._is_writing = False
        self._is_table_current = True
        """Whether its row in results.csv was updated after the last save."""

    @classmethod
    def from_directory(
        cls, workspace: Workspace, directory: Path, search_roots: list[Path], blind_reader: str | None
    ) -> Steps["ReviewedClip"]:
        cines: dict[ViewRole, Cine] = {}
        try:
            with create_private_directory(directory.parent) as frame_directory:
                arguments = directory, search_roots, blind_reader, frame_directory
                opened = yield from run_in_child_process(calls.open_result, *arguments)
                for role, draft in opened.exam.views.items():
                    name = f"{directory.name} two-chamber" if role == "a2c" else directory.name
                    cines[role] = yield from add_cine(workspace, name, *opened.clips[role])
                    live_draft = workspace.get_or_create_live_draft(cines[role])
                    yield from live_draft.replace_draft(draft, lambda previous: previous)
        except BaseException:  # Including GeneratorExit, on cancellation.
            for cine in cines.values():
                images.remove_cine(cine)
            raise
        cine = get_primary(cines)
        cine.set_partner(cines.get("a2c"), opened.exam.verdict)
        cine.set_visual_estimate(opened.result.record.visual_estimate)
        cine.go_to_frame(get_primary(opened.exam.views).measurement.shown_frames[0])
        clip = cls(workspace, cine, opened.result, opened.paths, is_paired_by_study=False)
        clip._store_review_link()
        return clip

    @classmethod
    def from_link(
        cls, workspace: Workspace, cine: Cine, link: ReviewLink, result: StoredResult, is_paired_by_study: bool
    ) -> Steps["ReviewedClip"]:
        """Resume from a scene that was saved during a review. Changes that were unsaved then count as unsaved now."""
        yield from open_exam(workspace, cine.images)
        clip = cls(workspace, cine, result, tuple(map(Path, link.paths)), is_paired_by_study)
        saved = {role: (checksum, Overrides.from_record(record)) for role, (checksum, record) in link.saved.items()}
        drafts = clip._saved_snapshot.drafts.items()
        if saved != {role: (_compute_checksum(draft), draft.overrides) for role, draft in drafts if draft}:
            clip._saved_snapshot = clip._saved_snapshot._replace(drafts={})
        return clip

    @property
    def has_unsaved_changes(self) -> bool:
        # An undo during a save restores the previous snapshot, which no longer matches what is on disk.
        is_pending = self.is_accepted or self._is_writing or not self._is_table_current
        return self.cine.is_in_scene and (is_pending or self._snapshot != self._saved_snapshot)

    def sync_scene_edits(self) -> None:
        if self.cine.is_in_scene:
            for live_draft in self._live_drafts.values():
                live_draft.get_synced_draft()

    def save_changes(self, partner: Cine | None = None) -> Steps[None]:
        """Save a revision if anything has changed. `partner` is the study's other clip, which has its own result."""
        if not self.cine.is_in_scene:
            return
        try:
            yield from self._write_result(partner)
        except InputError as error:
            message = f"{self.result.title} is not saved, and stays in the scene. {error} Try again, or export it."
            raise InputError(message) from error

    def remove_from_scene(self) -> None:
        for live_draft in self._live_drafts.values():
            live_draft.close()
            images.remove_cine(live_draft.cine)

    @property
    def _snapshot(self) -> _ClipSnapshot:
        drafts = {role: live_draft.draft for role, live_draft in self._live_drafts.items()}
        return _ClipSnapshot(drafts, self.cine.visual_estimate)

    def _write_result(self, partner: Cine | None) -> Steps[None]:
        self.sync_scene_edits()
        if not self.has_unsaved_changes:
            return
        if list(self.cine.cines_by_role.values()) != [*self.cines.values(), *filter(None, [partner])]:
            raise InputError("Its two-chamber clip is not the one that the cohort gave it.")
        exam, snapshot, record = get_synced_exam(self._workspace, self.cine), self._snapshot, self.result.record
        exam = Exam({"single": get_primary(exam.views)}) if partner else exam
        is_accepted, is_changed = self.is_accepted, snapshot.drafts != self._saved_snapshot.drafts
        # A visual estimate alone is not attributed to the current reader.
        reader_name = record.bookkeeping.signature.reader if record.bookkeeping.signature else None
        if is_accepted or is_changed:
            reader_name = self._workspace.reader_name
            record = record.with_bookkeeping(reviewed="accepted" if is_accepted else "corrected")
        opened = replace(self.result, record=replace(record, visual_estimate=snapshot.visual_estimate))
        signature, self._is_writing = create_signature(reader_name or None, self._session_id), True
        with create_private_directory(opened.directory.parent) as frame_directory:
            frames = yield from write_frame_files(self.cines, frame_directory)
            arguments = opened, exam, frames, self._paths, signature
            self.result, error = yield from run_in_child_process(calls.save_review, *arguments)
        self._saved_snapshot, self._is_table_current, self._is_writing = snapshot, not error, False
        self.is_accepted = self.is_accepted and not is_accepted
        self._store_review_link()
        if error:
            raise error

    def _store_review_link(self) -> None:
        drafts = self._saved_snapshot.drafts.items()
        saved = {role: (_compute_checksum(draft), draft.overrides.to_record()) for role, draft in drafts if draft}
        if self.cine.is_in_scene:
            ReviewLink(str(self.result.directory), list(map(str, self._paths)), saved).store_in_scene(self.cine)


def _compute_checksum(draft: Draft) -> str:
    digest = hashlib.sha256()
    # The cavity comes first, so a draft without other structures has the checksum of earlier releases.
    for mask in chain.from_iterable(masks.packed_masks for masks in draft.segmentation.values()):
        digest.update(f"{mask.left} {mask.top} {mask.width} ".encode() + mask.bits)
    return digest.hexdigest()
