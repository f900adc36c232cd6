"""Names for results and studies that lead back to the patient's directory."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..io.file_types import get_clip_stem
from ..storage.layout import MAX_DIRECTORY_NAME_LENGTH

_MAX_DIRECTORY_COUNT = 2
# As scanners and archives name the directories within a patient's export.
_SCANNER_DIRECTORY_PATTERN = re.compile(
    r"(DICOM|IMAGES?|GEMS_IMG|DATA|PAT?|PT|STU?D?Y?|SER?(IES)?)[_ ]?\d*", re.IGNORECASE
)
_UID_PATTERN, _UID_SUFFIX_LENGTH = re.compile(r"(?:\d+\.){4,}[\d.]+"), 6


def derive_clip_names(roots: Mapping[Path, Path]) -> dict[Path, str]:
    """Name the clips that were found in directories. `roots` maps each to the input in which it was found.

    Scanners give every patient's files the same names, so a name starts with the directories that tell them apart.
    """
    branch_counts = _count_branches(roots)

    def derive_name(clip: Path, root: Path) -> str:
        directories = [path for path in reversed(clip.parents) if root in path.parents]
        if directories and all(map(_is_scanner_directory, directories)):
            # Then the input itself is the patient's directory.
            directories = [root, *(path for path in directories if branch_counts[path.parent] > 1)]
        elif len(directories) > _MAX_DIRECTORY_COUNT:
            directories = [directories[0], *(path for path in directories[1:] if branch_counts[path.parent] > 1)]
        return _join_name_parts([*map(_abbreviate_directory_name, directories), get_clip_stem(clip)])

    names = {clip: derive_name(clip, root) for clip, root in roots.items()}
    root_counts = Counter(name for name, _ in {(names[clip], root) for clip, root in roots.items()})
    # If each patient's directory is an input of its own, that directory tells them apart.
    ambiguous_roots = {root for clip, root in roots.items() if root_counts[names[clip]] > 1}
    return names | {clip: derive_name(clip, root.parent) for clip, root in roots.items() if root in ambiguous_roots}


def derive_study_names(locations: Sequence[tuple[Path, Path]]) -> list[str]:
    """Name each study, given the directory that holds all its files and the input in which that was found."""
    branch_counts = _count_branches(directory for directory, _ in locations)
    has_several_roots = len({root for _, root in locations}) > 1

    def derive_name(directory: Path, root: Path) -> str:
        paths = [path for path in (*reversed(directory.parents), directory) if root in path.parents]
        user_named = next((path for path in paths if not _is_scanner_directory(path)), None)
        paths = [path for path in paths if path == user_named or branch_counts[path.parent] > 1]
        paths = [root, *paths] if has_several_roots or not user_named else paths
        return _join_name_parts(list(map(_abbreviate_directory_name, paths)))

    return [derive_name(*location) for location in locations]


def _is_scanner_directory(directory: Path) -> bool:
    return bool(_SCANNER_DIRECTORY_PATTERN.fullmatch(directory.name) or _UID_PATTERN.fullmatch(directory.name))


def _count_branches(paths: Iterable[Path]) -> Counter[Path]:
    """Count, for each directory, the entries that lead to one of `paths`."""
    return Counter(entry.parent for entry in {entry for path in paths for entry in (path, *path.parents)})


def _abbreviate_directory_name(directory: Path) -> str:
    name = directory.stem if directory.suffix.lower() == ".zip" else directory.name
    return name[-_UID_SUFFIX_LENGTH:] if _UID_PATTERN.fullmatch(name) else name


def _join_name_parts(parts: list[str]) -> str:
    """If the name is too long for a directory, keep the start of the first part and the ends of the others."""
    for width in range(max(1, *map(len, parts)), 0, -1):
        name = "_".join([parts[0][: 2 * width], *(part[-width:] for part in parts[1:])])
        if len(name) <= MAX_DIRECTORY_NAME_LENGTH:
            break
    return name
