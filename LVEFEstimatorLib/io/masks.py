"""Read masks that were exported, or drawn elsewhere, from NRRD, NIfTI, MetaImage or DICOM-SEG."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np

from ..core.clip import ClipSource
from ..core.mask_corrections import MaskCorrections
from ..core.mask_sequence import MaskSequence, Segmentation
from ..core.packed_mask import PackedMask, decode_masks_by_frame
from ..core.structures import LV_CAVITY, DicomCode, Structure, find_structure
from ..utils.arrays import Array
from ..utils.errors import InputError
from .dicom.segmentation import FrameMasks, read_dicom_seg
from .file_types import detect_file_format
from .reader import translate_read_errors
from .segments import BINARY_IMAGE_LABEL, SegmentDescription, identify_structures
from .volumes.reader import open_stack
from .volumes.stack import FrameStack, check_masks_shape

REFERENCE_GEOMETRY = "Reference image geometry"
STRUCTURES_KEY = "structures"
"""In an embedded record, the `MaskCorrections` of each structure besides the cavity, by segment ID."""
OCCLUDED_KEY = "occluded"
"""In such an entry, the structure's pixels by frame to which the label map gives another structure's label."""
_MAX_PLAUSIBLE_LABEL = 32


class MaskRecord(TypedDict):
    """The metadata of the cavity that an exported mask file embeds, so that importing it gives the same result."""

    overrides: dict[str, Any]
    provenance: dict[str, Any]
    automatic_ef_percent: float | None
    masks_sha256: str


@dataclass(frozen=True, eq=False)
class MaskFile:
    path: Path
    segmentation: Segmentation
    record: MaskRecord | None
    other_corrections: Mapping[Structure, MaskCorrections] = field(default_factory=dict)
    """The corrections of the structures besides the cavity."""

    @property
    def cavity(self) -> MaskSequence:
        return self.segmentation[LV_CAVITY]

    @property
    def is_unmodified(self) -> bool:
        """Whether the cavity's masks are those for which the record was written."""
        return bool(self.record and self.record.get("masks_sha256") == self.cavity.sha256)


def read_masks(path: str | Path, shape: tuple[int, ...], source: ClipSource) -> MaskFile:
    """Read the masks of a clip of `shape` (frames, rows, columns). Raise InputError if they do not fit it."""
    path = Path(path)
    try:
        with translate_read_errors(path):
            file_format = None if path.is_dir() else detect_file_format(path)
            if file_format == "DICOM":
                frame_masks, record = read_dicom_seg(path, shape, source)
            elif file_format == "volume":
                stack = open_stack(path)
                frame_masks, record = _decode_label_map(stack, shape), stack.record
            else:
                raise InputError("It is no NRRD, NIfTI, MetaImage or DICOM-SEG file.")
            if record and "overrides" not in record:
                raise InputError("It is an exported image. Choose masks.seg.nrrd.")
            segmentation = _pack_segmentation(frame_masks, shape)
            corrections = {
                structure: MaskCorrections.from_record(entry)
                for structure, entry in _get_structure_entries(record).items()
                if structure in segmentation
            }
            return MaskFile(path, segmentation, cast(MaskRecord | None, record), corrections)
    except InputError as error:
        raise InputError(f"The masks in {path.name} cannot be used. {error}") from error


def _get_structure_entries(record: Mapping[str, Any] | None) -> dict[Structure, Any]:
    entries = (record or {}).get(STRUCTURES_KEY, {})
    return {structure: entries[structure.segment_id] for structure in map(find_structure, entries) if structure}


def _pack_segmentation(frame_masks: FrameMasks, shape: tuple[int, ...]) -> Segmentation:
    """Merge the masks that have the same structure and frame. A frame without a mask is empty."""
    frame_count, row_count, column_count = shape
    empty_masks = [PackedMask(0, 0, 0, 0, b"")] * frame_count
    packed_masks = defaultdict(empty_masks.copy, {LV_CAVITY: empty_masks.copy()})
    for structure, frame, mask in frame_masks:
        if (previous := packed_masks[structure][frame]).bits:
            mask = mask | previous.to_mask(mask.shape)
        packed_masks[structure][frame] = PackedMask.from_mask(mask)
    return {key: MaskSequence((row_count, column_count), tuple(masks)) for key, masks in packed_masks.items()}


def _decode_label_map(stack: FrameStack, shape: tuple[int, ...]) -> FrameMasks:
    (first_frame, _), *padding = _compute_slicer_padding(stack, shape)
    entries = _get_structure_entries(stack.record)
    occluded_masks = {key: decode_masks_by_frame(entry.get(OCCLUDED_KEY, {})) for key, entry in entries.items()}
    # A file that describes no segments has the labels of the structure table.
    segments = {structure: SegmentDescription(structure.name, structure.label) for structure in (LV_CAVITY, *entries)}
    if descriptions := _parse_slicer_segments(stack.header):
        segments = _identify_painted_structures(stack, descriptions)
    known_labels = {0, *(segment.label for segment in descriptions or segments.values())}
    max_labels: set[float] = set()
    decoded_count, has_cavity = 0, False
    for decoded_count, layers in enumerate(stack.decode_frames(), start=1):
        frame = first_frame + decoded_count - 1
        for structure, segment in segments.items():
            labels = _get_layer(layers, segment)
            mask = labels == segment.label
            if structure == LV_CAVITY:
                max_labels.add(max_label := labels.max().item())
                is_binary_image = max_label == BINARY_IMAGE_LABEL and max_label not in known_labels
                if is_binary_image and np.isin(labels, (0, max_label)).all():
                    mask = labels == max_label
                has_cavity = has_cavity or bool(mask.any())
            elif occluded := occluded_masks.get(structure, {}).get(frame):
                mask |= occluded.to_mask(mask.shape) & (labels != 0)
            yield structure, frame, np.pad(mask, padding) if mask.shape != shape[1:] else mask
    if decoded_count < stack.frame_count:
        raise InputError(f"The file is truncated: only {decoded_count} of its {stack.frame_count} frames can be read.")
    if not has_cavity and (other_labels := max_labels - {0, *(segment.label for segment in segments.values())}):
        label, max_label = segments[LV_CAVITY].label, max(other_labels)
        raise InputError(f"The cavity must be label {label}, but the file has only others, up to {max_label:g}.")
    unknown_labels = max_labels - known_labels
    if max(unknown_labels, default=0) > _MAX_PLAUSIBLE_LABEL and unknown_labels != {BINARY_IMAGE_LABEL}:
        raise InputError("The file holds grey levels, not labels. The cavity must be label 1.")


def _identify_painted_structures(
    stack: FrameStack, segments: list[SegmentDescription]
) -> dict[Structure, SegmentDescription]:
    """Ignore empty segments if they make the cavity ambiguous. Only then is the file decoded for that."""
    with suppress(InputError):
        return identify_structures(segments)
    frames = stack.decode_frames()
    painted = {segment for layers in frames for segment in segments if segment.label in _get_layer(layers, segment)}
    return identify_structures([segment for segment in segments if segment in painted] or segments)


def _get_layer(layers: Array, segment: SegmentDescription) -> Array:
    return layers[..., segment.layer] if layers.ndim == 3 else layers


def _compute_slicer_padding(stack: FrameStack, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """Return what each axis lacks at its start and its end, since Slicer may save only the segments' bounding box."""
    grid = re.search(rf"{REFERENCE_GEOMETRY}\|([^|]+);\|", stack.header.get("Segmentation_ConversionParameters", ""))
    sizes = stack.frame_count, stack.row_count, stack.column_count
    if grid is None or sizes == shape:
        check_masks_shape(sizes, shape)
        return [(0, 0)] * 3
    first, last = np.array(grid[1].split(";")[-6:], int).reshape(3, 2)[::-1].T
    check_masks_shape(tuple((last - first + 1).tolist()), shape)
    starts = np.array(stack.header.get("Segmentation_ReferenceImageExtentOffset", "0 0 0").split(), int)[::-1] - first
    padding = np.column_stack([starts, np.subtract(shape, sizes) - starts])
    if padding.min() < 0:
        raise InputError("Its segments extend beyond the clip's frames.")
    return list(map(tuple, padding.tolist()))


def _parse_slicer_segments(header: Mapping[str, Any]) -> list[SegmentDescription]:
    fields_by_index: dict[int, dict[str, str]] = defaultdict(dict)
    for key, value in header.items():
        if match := re.fullmatch(r"Segment(\d+)_(\w+)", key):
            fields_by_index[int(match[1])][match[2]] = value
    segments = []
    for index, fields in sorted(fields_by_index.items()):
        # The entry is context~category~type~modifier~..., and each code is scheme^value^meaning.
        entry = re.search(r"TerminologyEntry:([^|]*)", fields.get("Tags", ""))
        triples = re.findall(r"([^~^]+)\^([^~^]+)\^([^~]*)", "~".join(entry[1].split("~")[2:4])) if entry else []
        codes = tuple(DicomCode(value, scheme, meaning) for scheme, value, meaning in triples)
        # Before Slicer 4.11, each segment had a layer to itself, with label 1.
        label = int(fields.get("LabelValue", 1 if header["dimension"] > 3 else index + 1))
        layer = int(fields.get("Layer", 0 if "LabelValue" in fields else index))
        segment_id = fields.get("ID", "")
        segments.append(SegmentDescription(fields.get("Name", segment_id), label, codes, segment_id, layer))
    return segments
