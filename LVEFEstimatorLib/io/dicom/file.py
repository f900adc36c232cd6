"""The only module that opens DICOM files. Imports nothing that Slicer lacks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from pydicom import Dataset, config, dcmread

from ...utils.archives import open_file


@contextmanager
def open_dicom(path: Path, with_pixels: bool = False) -> Iterator[tuple[Dataset, BinaryIO]]:
    """Yield the header and the file, which is positioned at the pixel data element unless `with_pixels`."""
    with open_file(path) as file:
        # pydicom's warnings quote the header.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            header = dcmread(file, stop_before_pixels=not with_pixels, force=True)
        # Of a deflated file, pydicom has read a decompressed copy.
        yield header, cast(BinaryIO, header.buffer or file)


def read_dataset(path: Path, with_pixels: bool = False) -> Dataset:
    with open_dicom(path, with_pixels) as (dataset, _):
        return dataset


def get_frame_count(header: Dataset) -> int:
    """Return 1 if NumberOfFrames is absent, blank or not a number."""
    try:
        return max(1, int(header.get("NumberOfFrames") or 1))
    except (TypeError, ValueError):
        return 1


def get_regions(header: Dataset) -> list[Dataset]:
    return list(header.get("SequenceOfUltrasoundRegions") or [])


def get_unvalidated_text(header: Dataset, keyword: str) -> str:
    """Skip validation, because pydicom would quote an invalid value in its log."""
    with config.disable_value_validation():
        return str(header.get(keyword) or "")
