"""A structure that the source does not know: its row for the structure table, and its measuring function."""

from dataclasses import replace

import numpy as np

from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.structures import DicomCode, Structure

_CODE = DicomCode("53085002", "SCT", "Right ventricle")
# Label 7 leaves a gap, which DICOM's segment numbers must not have.
RIGHT_VENTRICLE = Structure("RightVentricle", 7, "Right ventricle", _CODE, _CODE, (1.0, 0.0, 0.0))


def measure_fractional_area_change(analysis):
    """Return the right ventricle's fractional area change over the first beat, in percent."""
    masks, beat = analysis.segmentation[RIGHT_VENTRICLE], analysis.measurement.beats[0]
    return 100 * (1 - masks[beat.es_frame].sum() / masks[beat.ed_frame].sum())


def add_right_ventricle(analysis, offset_px):
    """Add a copy of the cavity, `offset_px` columns to its left, as the right ventricle."""
    masks = MaskSequence.from_array(np.roll(analysis.masks, -offset_px, axis=2))
    return replace(analysis, segmentation={**analysis.segmentation, RIGHT_VENTRICLE: masks})
