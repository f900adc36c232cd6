"""One open case of a review: a clip, or a study's two clips, each of which is saved to its own result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

from LVEFEstimatorLib.pipeline.review_queue import ReviewCase
from LVEFEstimatorLib.pipeline.worker.steps import Steps
from LVEFEstimatorLib.study.pairing import check_same_study

from ..nodes.cine import Cine
from ..workspace import Workspace
from .result_link import ReviewLink
from .reviewed_clip import ReviewedClip


class ReviewedCase:
    def __init__(self, workspace: Workspace, case: ReviewCase, clips: list[ReviewedClip]) -> None:
        self._workspace, self._case, self._clips = workspace, case, clips
        self.cine = clips[0].cine

    @classmethod
    def from_case(
        cls, workspace: Workspace, case: ReviewCase, search_roots: list[Path], blind_reader: str | None
    ) -> Steps[Self]:
        clips: list[ReviewedClip] = []
        try:
            for directory in case.result_directories:
                clips.append((yield from ReviewedClip.from_directory(workspace, directory, search_roots, blind_reader)))
        except BaseException:  # Including GeneratorExit, on cancellation.
            for clip in clips:
                clip.remove_from_scene()
            raise
        if len(clips) > 1:
            drafts = (workspace.get_or_create_live_draft(clip.cine).get_synced_draft() for clip in clips)
            verdict = check_same_study(*(draft.acquisition.source.study_instance_uid for draft in drafts))
            clips[0].cine.set_partner(clips[1].cine, verdict)
        return cls(workspace, case, clips)

    @classmethod
    def from_links(cls, workspace: Workspace, case: ReviewCase, links: Mapping[Cine, ReviewLink]) -> Steps[Self]:
        """Resume a case from `links`, which has one link for each of its results."""
        clips = []
        for (cine, link), result in zip(links.items(), case.results, strict=True):
            clips.append((yield from ReviewedClip.from_link(workspace, cine, link, result, len(links) > 1)))
        return cls(workspace, case, clips)

    @property
    def case(self) -> ReviewCase:
        """The case with its results as last saved."""
        results = tuple(clip.result for clip in self._clips)
        status = self._case.status if results[1:] else results[0].record.measurement.status
        if results[1:] and results != self._case.results and self.cine.is_in_scene:
            exam = self._workspace.get_exam(self.cine)
            status = exam.measurement.status if exam else status
        self._case = replace(self._case, results=results, status=status)
        return self._case

    @property
    def cines(self) -> list[Cine]:
        return [cine for clip in self._clips for cine in clip.cines.values()]

    @property
    def has_unsaved_changes(self) -> bool:
        return any(clip.has_unsaved_changes for clip in self._clips)

    @property
    def is_accepted(self) -> bool:
        """Whether the reader has accepted it since it was last saved."""
        return any(clip.is_accepted for clip in self._clips)

    def mark_accepted(self) -> None:
        for clip in self._clips:
            clip.is_accepted = True

    def sync_scene_edits(self) -> None:
        for clip in self._clips:
            clip.sync_scene_edits()

    def save_changes(self) -> Steps[None]:
        primary, *others = self._clips
        for clip in others:
            yield from clip.save_changes()
        yield from primary.save_changes(next((clip.cine for clip in others if clip.cine.is_in_scene), None))

    def remove_from_scene(self) -> None:
        for clip in self._clips:
            clip.remove_from_scene()
