"""Releases up to 0.2.0 kept no copy of the masks before a correction. The bundled model can often draw them again."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...core.choices import ViewRole
from ...core.clip import Clip
from ...core.mask_sequence import MaskSequence
from ...core.structures import LV_CAVITY
from ...editing.beats import pin_beat_frames
from ...export.file_names import CURVE
from ...export.volume_curve import read_curve_columns
from ...inference.model_card import list_bundled_segmenters
from ...io.masks import MaskFile
from ...measurement.analysis import Analysis
from ...measurement.overrides import Overrides
from ...utils.arrays import FloatArray
from ...utils.errors import InputError
from ...utils.progress import ignore_progress
from ..mask_import import build_mask_record, measure_mask_file
from ..schema import ResultRecord
from ..stored_result import StoredResult


def resegment_clip(view: ResultRecord, clip: Clip) -> MaskSequence | None:
    """Run the bundled model that has the name of the model of `view`, if there is one."""
    from ...inference.clip_segmentation import segment_clip  # It loads ONNX Runtime.

    provenance = view.segmentation.provenance
    with suppress(InputError):
        if provenance.model_name and provenance.model_name in list_bundled_segmenters():
            return segment_clip(clip, provenance.model_name, provenance.orientation, pane=view.identity.pane).cavity
    return None


def restore_original_masks(analysis: Analysis, view: ResultRecord, clip: Clip) -> Analysis:
    """Add the model's masks of the changed frames, if they were not stored."""
    frames = analysis.overrides.changed_frames - analysis.originals.keys()
    return _with_original_masks(analysis, resegment_clip(view, clip)) if frames else analysis


def measure_as_stored(view: ResultRecord, clip: Clip, file: MaskFile, cavity: MaskSequence) -> Analysis:
    """Measure `cavity` with the overrides and the provenance of `view`."""
    record = build_mask_record(view.with_segmentation(masks_sha256=cavity.sha256))
    file = replace(file, segmentation={**file.segmentation, LV_CAVITY: cavity}, record=record)
    return measure_mask_file(clip, file, ignore_progress)


def infer_external_edits(
    result: StoredResult, role: ViewRole, clip: Clip, file: MaskFile, model_masks: MaskSequence | None
) -> Analysis:
    """Measure `file` although the masks before the edit are gone. Their curve and their beats remain."""
    view = result.record.views[role]
    segmentation, volumes = view.segmentation, measure_as_stored(view, clip, file, file.cavity).measurement.volumes
    (stored_percents,) = read_curve_columns(result.get_file_path(CURVE, role), "volume_percent")
    frames, overrides = _find_deviating_frames(volumes, stored_percents), Overrides.from_record(segmentation.overrides)
    corrected_frames, carried_frames = overrides.corrected_frames | frames, overrides.carried_frames - frames
    overrides = replace(overrides, corrected_frames=corrected_frames, carried_frames=carried_frames)
    view = view.with_segmentation(overrides=pin_beat_frames(overrides, view.measurement.beats).to_record())
    if not segmentation.corrected:
        view = view.with_segmentation(automatic_ef_percent=view.measurement.ef_percent)
    return _with_original_masks(measure_as_stored(view, clip, file, file.cavity), model_masks)


def _with_original_masks(analysis: Analysis, model_masks: MaskSequence | None) -> Analysis:
    if model_masks is None:
        return analysis
    frames = analysis.overrides.changed_frames
    return replace(analysis, originals={frame: model_masks.packed_masks[frame] for frame in frames})


def _find_deviating_frames(volumes: FloatArray, stored_percents: Mapping[int, float]) -> frozenset[int]:
    """Return the frames whose volumes no longer fit the stored curve, or all frames unless most others fit."""
    percents = np.array([stored_percents.get(frame, np.nan) for frame in range(len(volumes))])
    ratios, is_unchanged = volumes / percents, np.isnan(volumes) & np.isnan(percents)
    if not np.isnan(ratios).all():
        is_unchanged |= np.isclose(ratios, np.nanmedian(ratios), rtol=1e-4, atol=0)
    return frozenset(np.flatnonzero(~is_unchanged).tolist() if 0.5 < is_unchanged.mean() < 1 else range(len(volumes)))
