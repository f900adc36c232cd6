"""Which clips belong to one study, or to one stage of a stress echo. Nothing is grouped on a guess."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core.body import PatientBody
from ..core.study_label import StudyLabel
from ..io.file_types import get_clip_stem
from ..utils.atomic_write import generate_unique_name
from .naming import derive_study_names
from .request import AnalysisRequest

if TYPE_CHECKING:
    from ..io.dicom.summary import DicomSummary

# Thousands of patients share each such tag, so trying IDs finds no one. storage/patient_groups.py resolves collisions.
_PATIENT_TAG_LENGTH = 3


class _StudyGroup(NamedTuple):
    study: str
    stage: str
    patient_code: str | None
    patient: tuple[tuple[str, str], ...]


def assign_studies(
    summaries: Mapping[AnalysisRequest, "DicomSummary | None"], roots: Mapping[Path, Path], group_by_directory: bool
) -> list[AnalysisRequest]:
    """Return the requests with their studies. `roots` maps a clip to the input directory in which it was found."""
    groups: dict[_StudyGroup, list[AnalysisRequest]] = defaultdict(list)
    for request, summary in summaries.items():
        if group := _find_study_group(request, summary, group_by_directory):
            groups[group].append(request)
    names = derive_study_names([_find_study_directory(members, roots) for members in groups.values()])
    # If one directory holds several studies, each is also named after its first file. Its stages share that name.
    first_clips: dict[str, dict[_StudyGroup, Path]] = defaultdict(dict)
    for (group, members), name in zip(groups.items(), names, strict=True):
        first_clips[name].setdefault(group._replace(stage=""), members[0].clip)
    labelled_requests = {}
    for (group, members), name in zip(groups.items(), names, strict=True):
        if len(first_clips[name]) > 1:
            name = f"{name}_{get_clip_stem(first_clips[name][group._replace(stage='')])}"
        headers = [summary for request in members if (summary := summaries[request])]
        name = _get_given_name(members[0], roots) or name
        label = _build_study_label(group, name, headers, members[0].include_identifiers)
        # A list need give a study's height, weight and sex in only one of its rows.
        body = reduce(PatientBody.with_defaults, (request.body for request in members))
        for request in members:
            labelled_request = replace(request, study=label, precheck_view=len(members) > 1)
            labelled_requests[request] = replace(labelled_request, body=request.body.with_defaults(body))
    return [labelled_requests.get(request, request) for request in summaries]


def _find_study_group(
    request: AnalysisRequest, summary: "DicomSummary | None", group_by_directory: bool
) -> _StudyGroup | None:
    if summary and not summary.may_be_ultrasound:
        return None
    if request.study:
        study = f"listed as {request.study.name}"
    elif summary and summary.study_uid:
        study = summary.study_uid
    elif group_by_directory:
        study = f"in {request.clip.parent}"
    else:
        return None
    stage = str(summary.stage_number or summary.stage_name.casefold()) if summary else ""
    # Some anonymisers give every patient's study the same UID.
    return _StudyGroup(study, stage, request.patient_code, tuple(summary.patient.items()) if summary else ())


def _find_study_directory(members: Sequence[AnalysisRequest], roots: Mapping[Path, Path]) -> tuple[Path, Path]:
    """Return the directory that holds the study, and the input in which it was found."""
    root = roots.get(members[0].clip, members[0].clip.parent)
    clips = (request.clip for request in members if roots.get(request.clip) == root)
    return Path(os.path.commonpath([clip if clip == root else clip.parent for clip in clips] or [root])), root


def _get_given_name(request: AnalysisRequest, roots: Mapping[Path, Path]) -> str | None:
    """The report is made to be passed on, so it must not name a directory above the user's input."""
    if request.study:
        return request.study.name
    return None if request.clip in roots else request.patient_code or request.id or get_clip_stem(request.clip)


def _compute_study_key(group: _StudyGroup) -> str:
    """Every run and every release gives a study the same key, so the text that is hashed must never change."""
    text = "_Group(study={!a}, stage={!a}, patient_code={!a}, patient={!a})".format(*group)
    study_hash, patient_hash = (hashlib.sha256(part.encode()).hexdigest() for part in (ascii(group[:3]), text))
    return f"{study_hash[:24]}-{patient_hash[:_PATIENT_TAG_LENGTH]}"


def _build_study_label(
    group: _StudyGroup, name: str, headers: Sequence["DicomSummary"], include_identifiers: bool
) -> StudyLabel:
    # Clips that name no patient cannot contradict each other, so all runs give them the same patient group.
    label = StudyLabel(_compute_study_key(group), name, patient_group=generate_unique_name() if group.patient else "")
    if not headers:
        return label
    first, has_one_uid = headers[0], len({header.study_uid for header in headers}) == 1
    stage = next(filter(None, (header.stage_name for header in headers)), None)
    stage = stage or (f"stage {first.stage_number}" if first.stage_number else None)
    label = replace(label, uid=first.study_uid if has_one_uid and first.study_uid else None, stage=stage)
    if include_identifiers:
        return replace(label, patient_id=first.patient_id or None, date=_format_iso_date(first.date))
    return label


def _format_iso_date(date: str) -> str | None:
    return f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 and date.isdecimal() else date or None
