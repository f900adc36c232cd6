"""Up to release 0.4.1, a study had no patient group, so that two runs could join two patients under one key."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

from ..current_results import ResultRow


def infer_patient_groups(
    rows: Iterable[ResultRow], read_patient: Callable[[Path], Hashable]
) -> dict[Path, str | tuple[object, ...]]:
    """Group rows without a patient group by their result directories.

    One run gave all of a study's clips one name, after one directory. The clips that share these are split further if
    their headers name different patients. A group is a string if its headers confirm it, and otherwise a tuple.
    """
    rows_by_origin = defaultdict(list)
    for row in rows:
        if row.study and row.study.patient_group is None:
            parts = re.split(r"[/\\]", row.source or "")[:-1]
            parents = parts[: parts.index(row.study.name)] if row.study.name in parts else []
            rows_by_origin[row.study.key, row.study.name, *parents].append(row)
    groups: dict[Path, str | tuple[object, ...]] = {}
    for origin, members in rows_by_origin.items():
        patients = [len(members) > 1 and row.source and read_patient(Path(row.source)) for row in members]
        known_patients = list(dict.fromkeys(filter(None, patients)))
        for row, patient in zip(members, patients, strict=True):
            group: str | tuple[object, ...] = origin
            if all(patients) or len(known_patients) > 1:
                group = (*origin, known_patients.index(patient) if patient else row.result.directory.name)
                group = hashlib.sha256(ascii(group).encode()).hexdigest()[:12] if patient else group
            groups[row.result.directory] = group
    return groups
