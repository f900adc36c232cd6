"""Read a DICOM Segmentation of a cine, each of whose frames references a frame of the clip."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import iter_pixels

from ...core.clip import ClipSource
from ...core.structures import DicomCode, Structure
from ...utils.arrays import MaskArray
from ...utils.errors import InputError
from ..segments import SegmentDescription, identify_structures
from ..volumes.stack import check_masks_shape
from .file import read_dataset

PRIVATE_GROUP, PRIVATE_CREATOR, RECORD_ELEMENT = 0x0073, "LVEFEstimator", 0x01
type FrameMasks = Iterator[tuple[Structure, int, MaskArray]]
"""Masks one at a time, each with its structure and its frame index in the clip."""


def read_dicom_seg(path: Path, shape: tuple[int, ...], source: ClipSource) -> tuple[FrameMasks, dict[str, Any] | None]:
    """Return the masks, and the embedded record if LVEFEstimator wrote the file."""
    dataset = read_dataset(path, with_pixels=True)
    if dataset.get("SOPClassUID") != uid.SegmentationStorage:
        if dataset.get("Modality") == "SEG":
            raise InputError("It is a DICOM label map or surface. Save it with the segmentation type BINARY.")
        raise InputError("It is a DICOM file, but no segmentation.")
    record = _read_private_record(dataset)
    segments = identify_structures(list(map(_describe_segment, dataset.SegmentSequence)))
    structures_by_number = {segment.label: structure for structure, segment in segments.items()}
    targets = []
    for groups in dataset.PerFrameFunctionalGroupsSequence:
        structure = structures_by_number.get(_get_segment_number(groups, dataset))
        targets.append((structure, _get_source_frame_index(groups, source)) if structure else None)
    # Other programs omit empty frames, so only our own files give the clip's frame count.
    frame_count = 1 + max((frame for _, frame in filter(None, targets)), default=0)
    check_masks_shape((frame_count if record else max(frame_count, shape[0]), dataset.Rows, dataset.Columns), shape)
    masks = zip(targets, _decode_masks(dataset, len(targets)), strict=True)
    return ((*target, mask) for target, mask in masks if target), record


def read_referenced_instance_uids(path: Path) -> tuple[str, ...]:
    """Return the UIDs of the images that a segmentation by LVEFEstimator references, and none for any other file."""
    with suppress(InputError, OSError, AttributeError, IndexError):
        if _read_private_record(header := read_dataset(path)):
            instances = header.ReferencedSeriesSequence[0].ReferencedInstanceSequence
            return tuple(str(instance.ReferencedSOPInstanceUID) for instance in instances)
    return ()


def _read_private_record(dataset: Dataset) -> dict[str, Any] | None:
    if PRIVATE_CREATOR not in dataset.private_creators(PRIVATE_GROUP):
        return None
    record: dict[str, Any] = json.loads(dataset.private_block(PRIVATE_GROUP, PRIVATE_CREATOR)[RECORD_ELEMENT].value)
    return record


def _describe_segment(segment: Dataset) -> SegmentDescription:
    types = segment.get("SegmentedPropertyTypeCodeSequence", [])
    modifiers = [item for code in types for item in code.get("SegmentedPropertyTypeModifierCodeSequence", [])]
    keywords = "CodeValue", "CodingSchemeDesignator", "CodeMeaning"
    codes = tuple(DicomCode(*(str(item.get(keyword, "")) for keyword in keywords)) for item in (*types, *modifiers))
    return SegmentDescription(str(segment.get("SegmentLabel", "")), int(segment.SegmentNumber), codes)


def _get_segment_number(groups: Dataset, dataset: Dataset) -> int:
    groups = groups if "SegmentIdentificationSequence" in groups else dataset.SharedFunctionalGroupsSequence[0]
    return int(groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber)


def _get_source_frame_index(groups: Dataset, source: ClipSource) -> int:
    if not groups.get("DerivationImageSequence"):
        raise InputError("Its frames do not say which frames of the clip they belong to.")
    image = groups.DerivationImageSequence[0].SourceImageSequence[0]
    uids = source.sop_instance_uids
    if uids and image.ReferencedSOPInstanceUID not in uids:
        raise InputError(f"It belongs to another image, {image.ReferencedSOPInstanceUID}, not to {uids[0]}.")
    if len(uids) > 1:
        return uids.index(image.ReferencedSOPInstanceUID)
    if "ReferencedFrameNumber" in image:
        return int(image.ReferencedFrameNumber) - 1
    return int(groups.FrameContentSequence[0].get("TemporalPositionIndex", 1)) - 1


def _decode_masks(dataset: Dataset, frame_count: int) -> Iterator[MaskArray]:
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        threshold = dataset.get("MaximumFractionalValue", 1) / 2
        yield from (frame > threshold for frame in iter_pixels(dataset))
        return
    # Single-bit frames follow each other without padding, which pydicom's frame-wise decoder does not expect.
    data, bit_count = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
    for start in range(0, frame_count * bit_count, bit_count):
        bits = np.unpackbits(data[start // 8 : (start + bit_count) // 8 + 1], bitorder="little")
        yield bits[start % 8 :][:bit_count].view(bool).reshape(dataset.Rows, dataset.Columns)
