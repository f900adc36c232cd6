"""Keeping two patients out of one study, although nothing that is stored identifies a patient.

Some anonymisers give every patient's study one UID, and a study key holds too little of the patient to tell all of them
apart. The clips that one run found to be of one patient share a patient group. Two groups with one key become one study
only if their files are still there, and name the same patient.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..core.study_label import StudyLabel
from ..io.clip_summary import read_clip_summary
from ..utils.atomic_write import generate_unique_name
from .current_results import ResultRow
from .migrations.patient_groups import infer_patient_groups
from .source_lookup import find_original_clip

type _Patient = frozenset[tuple[str, str]]


@dataclass(eq=False)
class _PatientGroup:
    label: StudyLabel
    rows: list[ResultRow]
    search_roots: Sequence[Path]

    @cached_property
    def apparent_patient(self) -> _Patient:
        """From the file that is at the first clip's path now, which is much quicker than verifying its checksum."""
        return _read_patient(Path(source)) if (source := self.rows[0].source) else frozenset()

    @cached_property
    def verified_patient(self) -> _Patient | None:
        """From the first clip that can be found unchanged; None if there is none."""
        results = (row.result for row in self.rows if row.record.content_key)
        paths = (find_original_clip(result, next(iter(result.record.views)), self.search_roots) for result in results)
        return next(map(_read_patient, filter(None, paths)), None)

    def is_same_patient(self, other: "_PatientGroup") -> bool:
        if self.apparent_patient and other.apparent_patient and self.apparent_patient != other.apparent_patient:
            return False
        return self.verified_patient is not None and self.verified_patient == other.verified_patient


def separate_patients(rows: Sequence[ResultRow], search_roots: Sequence[Path]) -> list[ResultRow]:
    """Return `rows` with study labels whose keys are equal only for clips that are known to be of one patient."""
    inferred_groups = infer_patient_groups(rows, _read_patient)
    groups_by_base_key: dict[str, dict[Hashable, _PatientGroup]] = defaultdict(dict)
    for row in rows:
        if row.study:
            group_id = inferred_groups.get(row.result.directory, row.study.patient_group)
            label = replace(row.study, patient_group=group_id if isinstance(group_id, str) else None)
            groups = groups_by_base_key[label.base_key]
            groups.setdefault(group_id, _PatientGroup(label, [], search_roots)).rows.append(row)
    labels = {
        row.result.directory: replace(row.study, key=label.key, patient_group=label.patient_group)
        for groups in groups_by_base_key.values()
        for group, label in _assign_labels(list(groups.values()))
        for row in group.rows
        if row.study
    }
    return [replace(row, study=labels.get(row.result.directory)) for row in rows]


def _assign_labels(groups: list[_PatientGroup]) -> Iterator[tuple[_PatientGroup, StudyLabel]]:
    """Give the groups of one patient one label, with a key that no other patient's has."""
    groups_by_first: dict[_PatientGroup, list[_PatientGroup]] = defaultdict(list)
    # The group that was stored first keeps its key, by which the user's cells in studies.csv are matched.
    for group in sorted(groups, key=_get_first_timestamp_s):
        groups_by_first[next(filter(group.is_same_patient, groups_by_first), group)].append(group)
    keys = set()
    for first, members in groups_by_first.items():
        label = first.label
        while label.key in keys:
            label = label.with_next_key()
        keys.add(label.key)
        if label.patient_group is None and len(members) > 1:
            label = replace(label, patient_group=generate_unique_name())
        yield from ((group, label) for group in members)


def _get_first_timestamp_s(group: _PatientGroup) -> float:
    revisions = (revision for row in group.rows for result in row.history for revision in result.revisions[:1])
    return min((revision.revision_timestamp_s for revision in revisions), default=math.inf)


def _read_patient(path: Path) -> _Patient:
    """Return the identifiers in a clip's header. A clip that is missing or is not DICOM has none."""
    summary = read_clip_summary(path)
    return frozenset(summary.patient.items() if summary else ())
