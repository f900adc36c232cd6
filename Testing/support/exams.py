"""Variants of a phantom's analysis, short clips of other views, and the codes of a measurement's findings."""

from dataclasses import replace

import numpy as np

from LVEFEstimatorLib import measure, read_clip
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.structures import LV_CAVITY


def replace_masks(analysis, masks):
    return replace(analysis, segmentation={LV_CAVITY: MaskSequence.from_array(masks)})


def remeasure_analysis(analysis, masks=None, **changes):
    changed = replace(analysis if masks is None else replace_masks(analysis, masks), **changes)
    return replace(
        changed, measurement=measure(changed.cavity, changed.acquisition, changed.overrides, changed.provenance)
    )


def make_narrower_analysis(analysis):
    """Return another view of the same heart, which starts two frames later."""
    masks = analysis.masks[2:]
    acquisition = replace(analysis.acquisition, frame_times_s=analysis.acquisition.frame_times_s[:-2])
    return remeasure_analysis(analysis, masks=masks & np.roll(masks, 3, axis=2), acquisition=acquisition)


def synthesize_frames(masks):
    """Draw frames for these masks: a dark cavity in a sector of speckle."""
    rows, columns = np.indices(masks.shape[1:])
    x, y = columns - masks.shape[2] / 2, rows + 12
    sector = (abs(x) < 0.7 * y) & (np.hypot(x, y) < masks.shape[1] + 6)
    speckle = np.random.default_rng(0).integers(90, 130, masks.shape)
    return (np.where(masks, speckle // 4, speckle) * sector).astype(np.uint8)


def read_non_apical_frames(shared):
    """Return the start of each clip by its name: as many frames as the localizer samples from a clip of any length."""
    paths = (path for path in (shared / "cines" / "not_apical").iterdir() if "m_mode" not in path.name)
    return {path.name: read_clip(path).frames[:12] for path in paths}


def get_finding_codes(measurement):
    return [finding.code for finding in measurement.findings]


def get_reason_codes(measurement):
    return [finding.code for finding in measurement.findings if finding.severity != "ok"]
