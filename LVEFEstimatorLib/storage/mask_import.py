"""Measure a mask file, with the metadata that it embeds or that the result next to it holds."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..core.clip import Clip
from ..core.findings import get_worst_status
from ..core.packed_mask import PackedMask
from ..core.provenance import Provenance
from ..export.file_names import MODEL_MASKS
from ..io.masks import MaskFile, MaskRecord, read_masks
from ..io.reader import read_clip
from ..measurement.analysis import Analysis
from ..measurement.overrides import Overrides
from ..measurement.ventricle import measure
from ..preprocessing.acquisition_metadata import detect_acquisition_metadata
from ..preprocessing.panes import crop_to_pane, find_panes
from ..utils.errors import InputError
from ..utils.progress import ProgressCallback, ignore_progress
from .layout import RECORD_FILENAME, get_sibling_path
from .migrations.records import migrate_provenance
from .record_codec import read_record
from .schema import ResultRecord


def analyze_masks(
    clip: Clip | str | Path,
    masks_path: str | Path,
    progress: ProgressCallback = ignore_progress,
    adjust: Callable[[Overrides], Overrides] = lambda overrides: overrides,
) -> Analysis:
    """Measure the masks of a file with the overrides that it embeds, without running a network or checking the image.

    `adjust` receives those overrides, and returns the overrides to use instead.
    """
    clip, path = clip if isinstance(clip, Clip) else read_clip(clip, progress), Path(masks_path)
    file = read_masks(path, clip.frames.shape, clip.acquisition.source)
    if not file.is_unmodified:
        file = replace(file, record=_read_adjacent_mask_record(path, file.cavity.sha256) or file.record)
    return measure_mask_file(clip, file, progress, adjust, override_withheld=True)


def measure_mask_file(
    clip: Clip,
    file: MaskFile,
    progress: ProgressCallback,
    adjust: Callable[[Overrides], Overrides] = lambda overrides: overrides,
    override_withheld: bool = False,
) -> Analysis:
    clip.acquisition.validate_frame_count(len(clip.frames))
    stored_overrides, provenance, automatic_ef = Overrides(), Provenance(), None
    try:
        if file.record:
            stored_overrides = Overrides.from_record(file.record["overrides"])
        # Masks that another program has changed are no longer the model's.
        if file.record and file.is_unmodified:
            provenance = _read_provenance(file.record)
            automatic_ef = file.record["automatic_ef_percent"]
    except (KeyError, TypeError) as error:
        raise InputError(f"The record that comes with {file.path.name} is damaged ({error}).") from error
    measure_anyway = override_withheld and get_worst_status(provenance.findings) == "withheld"
    overrides = adjust(replace(stored_overrides, measure_anyway=True) if measure_anyway else stored_overrides)
    # An exported image has a single pane, so none may match.
    pane = next((pane for pane in find_panes(clip) if pane.name == provenance.pane), None) if provenance.pane else None
    acquisition = detect_acquisition_metadata(crop_to_pane(clip, pane)).acquisition
    measurement = measure(file.cavity, acquisition, overrides, provenance, progress)
    automatic_ef = automatic_ef if overrides.is_comparable_to(stored_overrides) else None
    originals = _load_original_masks(file, clip, overrides.changed_frames) if file.is_unmodified else {}
    analysis = Analysis(file.segmentation, acquisition, overrides, provenance, measurement, automatic_ef, originals)
    return replace(analysis, other_corrections=file.other_corrections)


def build_mask_record(view: ResultRecord) -> MaskRecord | None:
    segmentation = view.segmentation
    if not (segmentation.overrides and segmentation.masks_sha256):
        return None
    return MaskRecord(
        overrides=segmentation.overrides,
        provenance=segmentation.provenance.to_record(),
        automatic_ef_percent=segmentation.automatic_ef_percent,
        masks_sha256=segmentation.masks_sha256,
    )


def _read_provenance(record: MaskRecord) -> Provenance:
    return Provenance.from_record(migrate_provenance(record.get("provenance")))


def _read_adjacent_mask_record(path: Path, checksum: str) -> MaskRecord | None:
    """Read the record from the result next to `path`, since converting exported masks to another format drops it."""
    record = read_record(get_sibling_path(path, RECORD_FILENAME)) or read_record(path.with_name(RECORD_FILENAME))
    views = record.views.values() if record else ()
    return next((build_mask_record(view) for view in views if view.segmentation.masks_sha256 == checksum), None)


def _load_original_masks(file: MaskFile, clip: Clip, frames: frozenset[int]) -> dict[int, PackedMask]:
    """Read `frames` from the model's masks next to `file`, if those are the masks that were corrected."""
    with suppress(InputError):
        if frames and file.record:
            model = read_masks(get_sibling_path(file.path, MODEL_MASKS), file.cavity.shape, clip.acquisition.source)
            originals = {frame: model.cavity.packed_masks[frame] for frame in frames}
            has_same_origin = model.record and _read_provenance(model.record) == _read_provenance(file.record)
            if model.is_unmodified and has_same_origin and file.cavity.with_masks(originals) == model.cavity:
                return originals
    return {}
