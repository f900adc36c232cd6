"""A real apical clip that every installation has."""

from pathlib import Path


def get_sample_path() -> Path:
    """Return pydicom's example. It was downsampled after acquisition, so it has no usable calibration."""
    from pydicom import examples

    return examples.get_path("ybr_color")
