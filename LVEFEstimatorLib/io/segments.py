"""Identify the structures among the segments that a .seg.nrrd or DICOM-SEG file describes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.structures import LV_CAVITY, STRUCTURES, DicomCode, Structure
from ..utils.errors import InputError

BINARY_IMAGE_LABEL = 255
"""The only label of a black-and-white image."""

_VENTRICLE_TERMS = re.compile(r"\b(lv(c|cav|cavity|bp|endo(card\w*)?|blood ?pool)?|left ?ventric\w*|ventric\w* left)\b")
_CAVITY_TERMS = re.compile(r"\b(lv(c|cav|bp)|(lv)?(cavity|endo(card\w*)?|blood ?pool)|lumen)\b")
_OTHER_TERMS = re.compile(
    r"\b((lv)?(myo\w*|(?<!endocardial )wall|epi(card\w*)?)|lvm|lvot|(la|ra|rv)(endo|cav\w*)?|right\w*|\w*atri(um|a|al)"
    r"|aort\w*|outflow|sept(um|al)|thromb\w*|pericard\w*|background)\b"
)
# These may also describe the cavity's extent, as in "LV cavity to mitral annulus".
_LANDMARK_TERMS = re.compile(r"\b(papillary|muscles?|valve|mitral|annulus|apex|axis)\b")
# What follows such a word qualifies a name, as in "LV cavity including papillary muscles".
_QUALIFIER = re.compile(r" (with|without|no|incl|including|excl|excluding)\b.*")


@dataclass(frozen=True)
class SegmentDescription:
    name: str
    label: int
    """Its label value in a .seg.nrrd file, or its segment number in DICOM-SEG."""
    codes: tuple[DicomCode, ...] = ()
    """The type in its terminology, followed by any modifiers."""
    segment_id: str | None = None
    layer: int = 0

    def has_code(self, code: DicomCode) -> bool:
        return any((other.value, other.scheme) == (code.value, code.scheme) for other in self.codes)


def identify_structures(segments: Sequence[SegmentDescription]) -> dict[Structure, SegmentDescription]:
    """Return the segment of each structure. Raise InputError unless exactly one segment is the cavity.

    Another structure needs its code and, in a format with segment IDs, its ID. So a segment that the user added is
    never taken for one, whatever its name.
    """
    cavity = _identify_cavity(segments)
    segments_by_structure = {LV_CAVITY: cavity}
    for structure in STRUCTURES:
        matches = [
            segment
            for segment in segments
            if segment is not cavity and segment.segment_id in (None, structure.segment_id)
            if segment.has_code(structure.region_code if segment.segment_id else structure.type_code)
        ]
        if len(matches) == 1:
            segments_by_structure.setdefault(structure, matches[0])
    return segments_by_structure


def _identify_cavity(segments: Sequence[SegmentDescription]) -> SegmentDescription:
    best_rank = max(map(_rank_as_cavity, segments), default=())
    matches = [segment for segment in segments if any(best_rank) and _rank_as_cavity(segment) == best_rank]
    possible = [segment for segment in segments if not _is_other_structure(segment)]
    if not matches and len(possible) == 1 and possible[0].label in (LV_CAVITY.label, BINARY_IMAGE_LABEL):
        matches = possible
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(f'"{segment.name}" (label {segment.label})' for segment in matches or segments)
    problem = "More than one segment may be" if matches else "No segment is identified as"
    raise InputError(
        f'{problem} the left ventricular cavity: {names}. Name the cavity\'s segment "LV cavity" and no other segment '
        "after the left ventricle, or save the cavity alone as label 1."
    )


def _rank_as_cavity(segment: SegmentDescription) -> tuple[bool, ...]:
    """Return the evidence that `segment` is the cavity, in descending order of reliability."""
    name, is_possible = _normalize_name(segment.name), not _is_other_structure(segment)
    has_id, has_code = segment.segment_id == LV_CAVITY.segment_id, segment.has_code(LV_CAVITY.type_code)
    has_ventricle_code = segment.has_code(LV_CAVITY.region_code) or _count_cavity_terms(_get_code_meaning(segment)) > 0
    mentions_other = _OTHER_TERMS.search(name) or _LANDMARK_TERMS.search(name)
    return (
        is_possible and has_id,
        is_possible and has_code,
        # Renaming changes neither a segment's ID nor its code, so "LV cavity" overrules those that contradict a name.
        name == "cavity" or (_count_cavity_terms(name) == 2 and not mentions_other),
        has_id,
        has_code,
        # Slicer's terminology has only the ventricle, so its wall may have that code too.
        is_possible and has_ventricle_code,
        is_possible and _count_cavity_terms(name) > 0,
    )


def _count_cavity_terms(name: str) -> int:
    """Return 2 if `name` has a term for both the left ventricle and a cavity, and 1 if it has either."""
    return sum(bool(terms.search(name)) for terms in (_VENTRICLE_TERMS, _CAVITY_TERMS))


def _is_other_structure(segment: SegmentDescription) -> bool:
    return any(segment.has_code(other.type_code) for other in STRUCTURES if other != LV_CAVITY) or any(
        _OTHER_TERMS.search(name) or (_LANDMARK_TERMS.search(name) and _count_cavity_terms(name) < 2)
        for name in (_normalize_name(segment.name), _get_code_meaning(segment))
    )


def _get_code_meaning(segment: SegmentDescription) -> str:
    return _normalize_name(" ".join(code.meaning for code in segment.codes))


def _normalize_name(name: str) -> str:
    """Split `name` at punctuation, digits and camel case into lower-case words, and drop any qualifier."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return _QUALIFIER.sub("", " ".join(words).lower())
