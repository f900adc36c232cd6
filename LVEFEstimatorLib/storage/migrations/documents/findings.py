"""Up to release 0.4.1, a finding was stored as a message without a code."""

import re
from collections.abc import Iterable
from functools import cache
from string import Formatter
from typing import Any

from ....core.finding_catalogue import OVERRULED_TEMPLATE, FindingCode
from ....core.findings import Finding

_PREFIXES = f"((Four|Two)-chamber: )?({OVERRULED_TEMPLATE.format(message='')})?"
_FRAMES_SUFFIX = r"( See frames? [^.]*\.)?"
# Releases 0.1.0 to 0.3.0 worded these findings differently. No other message has any of these fragments.
_CODE_BY_LEGACY_FRAGMENT = {
    "so the EF comes from a filling": FindingCode.FILLING_ONLY,
    "may have cut the only systole short": FindingCode.INCOMPLETE_SYSTOLE,
    "The clip holds only a filling": FindingCode.INCOMPLETE_FILLING,
    "mm long, which cannot be": FindingCode.IMPOSSIBLE_PIXEL_SIZE,
    "bpm, which cannot be": FindingCode.IMPOSSIBLE_HEART_RATE,
    "of the five beats that this needs": FindingCode.TOO_FEW_IRREGULAR_BEATS,
    "A beat has so few frames": FindingCode.TOO_FEW_FRAMES_PER_BEAT,
    "Its largest piece is measured, filled": FindingCode.FRAGMENTED_MASK,
    "from frame to frame as much as it beats": FindingCode.EXCESSIVE_JITTER,
    "which the model was not trained on": FindingCode.CONTRAST_AGENT,
    "20 frames apart. This clip has none": FindingCode.NO_BEAT_BY_PAPER_RULES,
    "Correct or include them to count them": FindingCode.SHADOWED_BEATS_EXCLUDED,
    "(bigeminy). The mean has only": FindingCode.BIGEMINY,
    "so small a fall may be a dip": FindingCode.DIASTOLIC_DIP,
    "takes the clip to be a loop of one whole cycle": FindingCode.RATE_FROM_CLIP_LENGTH,
    # The catalogue has no template for these, which the DICOM reader words.
    "The header's calibration is for a picture": FindingCode.REJECTED_PIXEL_SIZE,
    "The header's regions have different pixel sizes": FindingCode.REJECTED_PIXEL_SIZE,
    "The header says RGB, but the pixels are YBR": FindingCode.HEADER_MISMATCH,
}


def add_finding_codes(document: Any) -> Any:
    """Return a copy of a JSON document in which every finding, at any depth, has a code."""
    if isinstance(document, list):
        return list(map(add_finding_codes, document))
    if not isinstance(document, dict):
        return document
    if isinstance(document.get("sentence"), str):
        return {"code": classify_message(document["sentence"]).value, "parameters": {}} | document
    return {key: add_finding_codes(value) for key, value in document.items()}


@cache
def classify_message(message: str) -> FindingCode:
    """Return the code whose template gives `message`, or UNCLASSIFIED if no release had that wording."""
    for code in FindingCode:
        template_parts = Formatter().parse(code.template)
        pattern = "".join(re.escape(literal) + ".+" * bool(name) for literal, name, _, _ in template_parts)
        if pattern != ".+" and re.fullmatch(_PREFIXES + pattern + _FRAMES_SUFFIX, message, re.DOTALL):
            return code
    legacy_codes = (code for fragment, code in _CODE_BY_LEGACY_FRAGMENT.items() if fragment in message)
    return next(legacy_codes, FindingCode.UNCLASSIFIED)


def parse_legacy_verdict(reasons: Iterable[str]) -> tuple[Finding, ...]:
    """Recover the verdict of a pair that was stored with its reasons only."""
    codes = ((classify_message(reason), reason) for reason in reasons)
    pair_codes = FindingCode.DIFFERENT_PATIENTS, FindingCode.DIFFERENT_STUDIES
    return tuple(Finding(code, code.severity, reason) for code, reason in codes if code in pair_codes)
