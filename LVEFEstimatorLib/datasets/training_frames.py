"""The choice of training data in a results directory: the revisions, their frames, and the patient of each."""

import hashlib
import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ..core.choices import ViewRole
from ..io.dicom.file import get_unvalidated_text
from ..io.dicom.source_header import read_first_header
from ..io.file_types import get_clip_stem
from ..measurement.analysis import Analysis
from ..storage.current_results import ResultRow, with_reader_revision
from ..storage.repository import ResultsRepository
from ..storage.result_loader import ReopenedExam, read_externally_edited_masks, reopen_result
from ..storage.source_lookup import find_source_clip
from ..storage.stored_result import StoredResult
from ..utils.errors import InputError

_VIEW_TOKEN_PATTERN = re.compile(r"(?<![a-z\d])(a[24]ch?|[24]ch?|ed|es|half|sequence)(?![a-z\d])", re.IGNORECASE)
# Further beats of a clip add little information.
_MAX_BEAT_COUNT = 3


class TrainingFrames(NamedTuple):
    reviewed: list[int]
    """The frames that a reader corrected or accepted."""
    pairs: list[tuple[int, int]]
    """The corrected beats, or else the first ones; then each other corrected frame with the first's opposite phase."""


class TrainingView(NamedTuple):
    """The revision of one clip that is used for training."""

    result: StoredResult
    role: ViewRole
    review_rank: int
    """2 if the view was corrected or accepted; 1 if only its pair was, or if its masks were imported; else 0."""
    patient_key: str
    """A hexadecimal checksum."""

    def reopen_exam(self, search_roots: Sequence[Path]) -> ReopenedExam:
        if (result := self.result).is_revision:
            return reopen_result(StoredResult.from_directory(result.directory) or result, search_roots, revision=result)
        return reopen_result(result, search_roots, edits=read_externally_edited_masks(result))

    def select_frames(self, analysis: Analysis) -> TrainingFrames:
        corrected = {frame for frame in analysis.overrides.corrected_frames if analysis.cavity[frame].any()}
        beats = [(beat.ed_frame, beat.es_frame) for beat in analysis.measurement.used_beats]
        # A reader who accepts a clip is shown each end-diastole and end-systole; the other frames are only played.
        reviewed = corrected.union(*(beats if self.result.record.bookkeeping.reviewed == "accepted" else ()))
        pairs = [beat for beat in beats if corrected.intersection(beat)] or beats[:_MAX_BEAT_COUNT]
        volumes = analysis.measurement.volumes
        for frame in sorted(corrected.difference(*pairs)):
            if pairs and not np.isnan(volumes[frame]):
                is_large = volumes[frame] > volumes[list(pairs[0])].mean()
                pairs.append((frame, pairs[0][1]) if is_large else (pairs[0][0], frame))
        return TrainingFrames(sorted(reviewed), pairs)


def select_training_views(
    repository: ResultsRepository, is_eligible: Callable[[StoredResult], bool], reader: str | None = None
) -> list[TrainingView]:
    """Return each clip's latest revision, or that of `reader`, among the eligible results; the most recent first."""
    rows = [with_reader_revision(row, reader) if reader else row for row in repository.list_rows()]
    rows = sorted((row for row in rows if is_eligible(row.result)), key=lambda row: row.result.revision_timestamp_s)
    candidates: list[tuple[Hashable, TrainingView]] = []
    patients = DisjointSet()
    for row in reversed(rows):
        result, ranks = row.result, _rank_views(row.result)
        patient_key = _compute_patient_key(row, repository.search_roots if any(ranks.values()) else None)
        for role, record in result.record.views.items():
            clip_key: Hashable = record.content_key or (record.identity.source or result.directory,)
            candidates.append((clip_key, TrainingView(result, role, ranks[role], patient_key)))
            # Results that share a study or a clip are one patient's, whatever else is known of them.
            for link in filter(None, (patient_key, clip_key, row.study and (row.study.key,))):
                patients.add(link)
                patients.merge(patient_key, link)
    # A clip may be listed twice, as alone and in a pair. Of equally ranked views, the most recent is used.
    views: dict[Hashable, TrainingView] = {}
    for clip_key, view in candidates:
        if clip_key not in views or view.review_rank > views[clip_key].review_rank:
            keys = (key for key in patients.subset(view.patient_key) if isinstance(key, str))
            views[clip_key] = view._replace(patient_key=min(keys))
    return list(views.values())


def _rank_views(result: StoredResult) -> dict[ViewRole, int]:
    edited_roles, review, ranks = set[ViewRole](), result.record.bookkeeping.reviewed, {}
    with suppress(InputError):  # Reopening the result reports what is wrong with its masks.
        edited_roles.update(() if result.is_revision else read_externally_edited_masks(result))
    for role, view in result.record.views.items():
        is_reviewed = view.segmentation.corrected or review == "accepted" or role in edited_roles
        ranks[role] = 2 if is_reviewed else 1 if review or not view.segmentation.provenance.model_name else 0
    return ranks


def _compute_patient_key(row: ResultRow, search_roots: Sequence[Path] | None) -> str:
    """Hash the patient code, the DICOM patient, the study, or the file's name without words for the view.

    With `search_roots`, the header is read from where the clip is now, which takes a checksum of the file.
    """
    path = source = Path(row.record.identity.source or row.result.directory.name)
    with suppress(InputError):
        path = find_source_clip(row.result, next(iter(row.record.views)), search_roots) if search_roots else source
    header = read_first_header(path)
    ids = (get_unvalidated_text(header, keyword).strip() for keyword in ("PatientID", "StudyInstanceUID") if header)
    stem = re.sub(r"[\W_]", "", _VIEW_TOKEN_PATTERN.sub("", get_clip_stem(source)))
    names = row.record.identity.patient_code, *ids, row.study.key if row.study else None, stem
    name = next(filter(None, names), source.parent.name)
    return hashlib.sha256(name.casefold().encode(errors="replace")).hexdigest()[:12]
