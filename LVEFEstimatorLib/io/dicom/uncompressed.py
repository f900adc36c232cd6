"""Uncompressed DICOM frames. Their byte count and their smoothness show the layout of the colour samples."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import get_decoder

from ...utils.arrays import Array
from .file import get_frame_count
from .pixel_data import PixelDataLocation

# A wrong layout puts rows side by side that are not neighbours, which is rougher by half or more.
_MAX_ROUGHNESS_RATIO = 0.8


class PixelLayout(NamedTuple):
    values_per_pixel: int
    """1 for grey, 3 for colour, and 2 where two pixels share their chroma (YBR_FULL_422)."""
    is_planar: bool = False


def count_uncompressed_frames(header: Dataset, pixel_data: PixelDataLocation) -> int:
    """If the header declares several frames, count more only where they fit exactly. The rest may be padding."""
    frame_size_bytes = _compute_frame_size_bytes(header, _detect_pixel_layout(header, pixel_data))
    count, remainder = divmod(pixel_data.length_bytes, frame_size_bytes)
    return count if get_frame_count(header) == 1 or remainder < 2 else get_frame_count(header)


def decode_uncompressed_frames(
    header: Dataset, pixel_data: PixelDataLocation, indices: Iterable[int]
) -> tuple[int, Iterator[Array]]:
    """Return the number of complete frames in the file, and the frames at `indices`."""
    layout = _detect_pixel_layout(header, pixel_data)
    frames = (_decode_frame(header, pixel_data, layout, index) for index in indices)
    return pixel_data.available_byte_count // _compute_frame_size_bytes(header, layout), frames


def _detect_pixel_layout(header: Dataset, pixel_data: PixelDataLocation) -> PixelLayout:
    is_colour, declared_count = header.get("SamplesPerPixel") == 3, get_frame_count(header)
    is_subsampled = str(header.get("PhotometricInterpretation")).endswith("422")
    declared = PixelLayout(2) if is_colour and is_subsampled else PixelLayout(3, header.get("PlanarConfiguration") == 1)
    declared = declared if is_colour else PixelLayout(1)

    def fits_count(layout: PixelLayout) -> bool:
        return 0 <= pixel_data.length_bytes - declared_count * _compute_frame_size_bytes(header, layout) < 2

    def is_possible(layout: PixelLayout) -> bool:
        size = _compute_frame_size_bytes(header, layout)
        fits_other_count = is_colour == (layout.values_per_pixel > 1) and pixel_data.length_bytes % size < 2
        return size <= pixel_data.available_byte_count and (fits_count(layout) or fits_other_count)

    candidates = dict.fromkeys([declared, PixelLayout(3), PixelLayout(3, True), PixelLayout(2), PixelLayout(1)])
    layouts = list(filter(is_possible, candidates))
    if declared_count > 1:
        layouts = list(filter(fits_count, layouts)) or layouts
    if len(layouts) < 2:
        return next(iter(layouts), declared)
    best_layout, min_roughness = declared, np.inf
    for layout in layouts:
        frame_count = pixel_data.available_byte_count // _compute_frame_size_bytes(header, layout)
        middle_frame = _decode_frame(header, pixel_data, layout, frame_count // 2)
        roughness = float(abs(np.diff(middle_frame[:, ::8].astype(np.float32), axis=0)).mean())
        if roughness < _MAX_ROUGHNESS_RATIO * min_roughness:
            best_layout, min_roughness = layout, roughness
    return best_layout


def _compute_frame_size_bytes(header: Dataset, layout: PixelLayout) -> int:
    return max(1, header.Rows * header.Columns * layout.values_per_pixel * header.BitsAllocated // 8)


def _decode_frame(header: Dataset, pixel_data: PixelDataLocation, layout: PixelLayout, index: int) -> Array:
    rows, columns = header.Rows, header.Columns
    pixel_data.file.seek(pixel_data.offset_bytes)
    # pydicom handles the data type, byte order and unused bits. The colour samples are passed as extra columns.
    decoder: Any = get_decoder(uid.ExplicitVRBigEndian if pixel_data.big_endian else uid.ExplicitVRLittleEndian)
    values, _ = decoder.as_array(
        pixel_data.file,
        index=index,
        raw=True,
        rows=rows,
        columns=columns * layout.values_per_pixel,
        number_of_frames=index + 1,
        samples_per_pixel=1,
        photometric_interpretation="MONOCHROME2",
        bits_allocated=header.BitsAllocated,
        bits_stored=header.get("BitsStored") or header.BitsAllocated,
        pixel_representation=header.get("PixelRepresentation") or 0,
        pixel_keyword=pixel_data.keyword,
        pixel_vr=pixel_data.value_representation,
    )
    if layout.values_per_pixel == 2:
        # PS3.3 C.7.6.3.1.2: Y Y Cb Cr for each two pixels.
        pairs = np.resize(values, ((rows * columns + 1) // 2, 4))
        return pairs[:, [0, 2, 3, 1, 2, 3]].reshape(-1, 3)[: rows * columns].reshape(rows, columns, 3)
    if layout.is_planar:
        return np.moveaxis(values.reshape(3, rows, columns), 0, 2)
    return values.reshape(rows, columns, 3) if layout.values_per_pixel == 3 else values
