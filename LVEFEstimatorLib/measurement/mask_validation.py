"""Validating the array of masks that a caller passes to `measure`."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.mask_sequence import MaskSequence
from ..utils.errors import InputError

_MAX_LISTED_LABEL_COUNT = 6
_EXPECTED_MASKS = "masks must be a boolean array of frames x rows x columns"


def to_mask_sequence(masks: ArrayLike) -> MaskSequence:
    """Pack the non-zero pixels of `masks` as the cavity. Raise InputError if that is ambiguous."""
    try:
        array = np.asarray(masks)
    except ValueError as error:
        raise InputError(f"{_EXPECTED_MASKS}, but its frames differ in shape.") from error
    if array.ndim != 3 or array.dtype.kind not in "biuf":
        raise InputError(f"{_EXPECTED_MASKS}, not {array.dtype} of shape {array.shape}.")
    if array.dtype == bool:
        return MaskSequence.from_array(array)
    label = array.max(initial=0) or array.min(initial=0)
    if any(((mask != 0) & (mask != label)).any() for mask in array):
        labels = np.unique(array[array != 0])
        listed = ", ".join(f"{label:g}" for label in labels[:_MAX_LISTED_LABEL_COUNT])
        raise InputError(
            f"masks has the labels {listed}{' and more' * (len(labels) > _MAX_LISTED_LABEL_COUNT)}, so the left "
            "ventricle's cavity is ambiguous. Pass a boolean array, such as `masks == label` with the cavity's label, "
            "or `masks > 0.5` for probabilities."
        )
    return MaskSequence.from_array(array != 0)
