"""Converting between a ResultRecord and result.json, whose keys are flat. msgspec validates every value."""

import json
import math
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..core.records import decode_record, encode_record
from ..utils.errors import InputError
from .layout import MASK_FILENAMES
from .migrations.records import migrate_record
from .schema import Bookkeeping, ClipIdentity, MeasurementRecord, ResultRecord, SegmentationRecord

FORMAT_VERSION = 1
_PART_TYPES = {
    "identity": ClipIdentity,
    "measurement": MeasurementRecord,
    "segmentation": SegmentationRecord,
    "bookkeeping": Bookkeeping,
}
_PART_FIELDS = {part: [field.name for field in fields(part_type)] for part, part_type in _PART_TYPES.items()}
_KEYS_BY_FIELD = {"signature": "reading", "image_notes": "picture_notes", "shape": "size"}
_SIZE_KEYS = ("frames", "rows", "columns")


def write_record(record: ResultRecord, path: Path) -> None:
    path.write_text(json.dumps(encode_result_record(record), indent=2, allow_nan=False) + "\n", encoding="ascii")


def read_record(path: Path) -> ResultRecord | None:
    """Return None if the file is missing, damaged or another program's. Raise InputError for a newer format."""
    try:
        record = _parse_record(path.read_bytes())
    except (InputError, OSError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        return None
    if record is None:
        raise InputError(f"{path.parent} was written by a newer LVEFEstimator. Update it to open these results.")
    return record


# A run or a review reads each record many times, and a result's record usually equals that of its latest revision.
@lru_cache(maxsize=4096)
def _parse_record(content: bytes) -> ResultRecord | None:
    """Return None for a newer format."""
    document = json.loads(content, parse_float=_parse_finite_float, parse_constant=_parse_finite_float)
    if document["format_version"] > FORMAT_VERSION:
        return None
    record = decode_record(_nest_document(migrate_record(document)), ResultRecord)
    for view in (record, *record.views.values()):
        _validate_values(view)
    return record


def encode_result_record(record: ResultRecord) -> dict[str, Any]:
    """Flatten `record`, and add the keys that are derived from it for users."""
    measurement, provenance = record.measurement, record.segmentation.provenance
    document = {"format_version": FORMAT_VERSION, "source": record.identity.source}
    document |= {name: getattr(measurement, name) for name in ("status", "reasons", "reason_codes", "notes")}
    values: dict[str, Any] = {
        _KEYS_BY_FIELD.get(name, name): value
        for part in _PART_TYPES
        for name, value in encode_record(getattr(record, part)).items()
    }
    if signature := values["reading"]:
        signature["sitting"] = signature.pop("session_id")
    checksums = record.bookkeeping.file_checksums
    return {
        **document,
        **values,
        "size": dict(zip(_SIZE_KEYS, values["size"], strict=True)) if record.has_masks else None,
        "provenance": values["provenance"] if record.has_masks else None,
        "model": {"name": provenance.model_name, "sha256": provenance.model_sha256},
        "orientation": provenance.orientation,
        "mask_files": {name: checksums[name] for name in sorted(checksums) if name.endswith(MASK_FILENAMES)},
        "visual_estimate": encode_record(record.visual_estimate),
        "verdict": encode_record(record.verdict),
        "a4c": record.a4c and encode_result_record(record.a4c),
        "a2c": record.a2c and encode_result_record(record.a2c),
    }


def _nest_document(document: dict[str, Any]) -> dict[str, Any]:
    """Give a flat document the structure of a ResultRecord. A missing or null value gets its field's default."""
    values = {key: value for key, value in document.items() if value is not None}
    if "size" in values:
        values["size"] = [values["size"][key] for key in _SIZE_KEYS]
    if "reading" in values:
        values["reading"] = values["reading"] | {"session_id": values["reading"].get("sitting")}
    nested: dict[str, Any] = {
        part: {name: values[key] for name in names if (key := _KEYS_BY_FIELD.get(name, name)) in values}
        for part, names in _PART_FIELDS.items()
    }
    nested |= {key: values.get(key) for key in ("visual_estimate", "verdict")}
    return nested | {role: _nest_document(values[role]) for role in ("a4c", "a2c") if role in values}


def _validate_values(record: ResultRecord) -> None:
    """Raise an error for a value that has the right type, but that later code could not compute with."""
    measurement, segmentation, signature = record.measurement, record.segmentation, record.bookkeeping.signature
    positive_values = [measurement.heart_rate_bpm, *(segmentation.shape if record.has_masks else ())]
    if plane := measurement.plane:
        positive_values += [plane.ef_percent or 0, plane.heart_rate_bpm, plane.header_heart_rate_bpm]
        positive_values += [*plane.long_axes, *map(max, plane.disc_diameters)]
    non_negative_values = [*segmentation.user_edited_frames, signature.timestamp_s if signature else 0]
    if any(value is not None and value <= 0 for value in positive_values) or min(non_negative_values) < 0:
        raise ValueError("A value is out of range.")
    if (record.a4c is None) != (record.a2c is None):
        raise ValueError("A pair lacks one view.")


def _parse_finite_float(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text} is not finite.")
    return value
