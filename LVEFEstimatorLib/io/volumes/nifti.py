"""NIfTI-1 files, read frame by frame with nibabel, with the geometry that ITK, and so Slicer, gives them.

ITK itself would fill the missing part of a truncated file with zeros, and on Windows it cannot open every path.
"""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.nifti1 import Nifti1Header, data_type_codes
from nibabel.quaternions import quat2mat

from ...core.clip import SpatialPlacement
from ...utils.arrays import Array, FloatArray
from ...utils.errors import InputError
from ..frames import make_truncation_error
from .stack import FrameStack, get_frame_axis_length

_MM_PER_UNIT = {1: 1000, 3: 0.001}
_SECONDS_PER_UNIT = {8: 1, 16: 0.001, 24: 1e-6}
_XFORM_SCANNER_ANAT = 1
_RAS_TO_LPS = np.array([-1, -1, 1])


def open_nifti(path: Path) -> FrameStack:
    header = _read_header(path)
    sizes = [max(1, size) for size in header.get_data_shape()]
    columns, rows, slice_count, time_count, fifth_size, *other_sizes = sizes + [1] * (5 - len(sizes))
    # A short fifth axis holds colour planes.
    plane_count = fifth_size if fifth_size <= 4 else 1
    frame_count = get_frame_axis_length([slice_count, time_count, fifth_size // plane_count, *other_sizes])

    def decode_frames() -> Iterator[Array]:
        frames = _read_slices(path, header, (columns, rows, frame_count * plane_count))
        if plane_count > 1:
            return iter(np.moveaxis(np.reshape(list(frames), (plane_count, frame_count, rows, columns)), 0, 3))
        return frames

    units = int(header["xyzt_units"])
    unit_mm, unit_s = _MM_PER_UNIT.get(units & 7, 1), _SECONDS_PER_UNIT.get(units & 0x38)
    steps = np.where(header["pixdim"] == 0, 1, abs(header["pixdim"])).astype(float)
    spacing_mm = steps[1:4] * unit_mm
    times_s = np.arange(frame_count) * steps[4] * unit_s if unit_s and time_count > 1 else None
    placement = _read_placement(header, spacing_mm, unit_mm) if len(sizes) > 2 and frame_count == slice_count else None
    pixel_size_mm = float(spacing_mm[0]), float(spacing_mm[1])
    return FrameStack(frame_count, rows, columns, decode_frames, pixel_size_mm, times_s, placement)


def _open_decompressed(path: Path) -> io.BufferedIOBase:
    """Open the file by its content. nibabel would go by its suffix, which may be wrong."""
    with path.open("rb") as file:
        is_compressed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_compressed else path.open("rb")


def _read_header(path: Path) -> Any:
    with _open_decompressed(path) as file:
        data = file.read(size := Nifti1Header.sizeof_hdr)
    # nibabel's own checks would print to stderr, and reject headers that ITK reads.
    header: Any = Nifti1Header(data, check=False) if len(data) == size else None  # type: ignore[no-untyped-call]
    if header is None or header["sizeof_hdr"] != size or not 2 <= header["dim"][0] <= 7:
        raise InputError("The file is truncated or damaged, or it is not NIfTI-1. Save it again as NIfTI-1 or NRRD.")
    code = int(header["datatype"])
    dtype = header.get_data_dtype() if code in data_type_codes else np.dtype("V0")
    if not (dtype.names or (dtype.kind in "uif" and dtype.itemsize <= 8)):
        raise InputError(f"The NIfTI file's values are neither grey levels nor colours (its datatype is {code}).")
    return header


def _read_slices(path: Path, header: Any, shape: tuple[int, int, int]) -> Iterator[Array]:
    """Yield the scaled slices along the last axis of `shape`, as rows x columns, with any RGB channels last."""
    dtype, offset = header.get_data_dtype(), max(header.single_vox_offset, header.get_data_offset())
    slope, intercept = np.nan_to_num([header["scl_slope"], header["scl_inter"]]).tolist()
    with _open_decompressed(path) as file:
        proxy: Any = ArrayProxy(file, (shape, dtype, offset))  # type: ignore[no-untyped-call]
        for index in range(shape[2]):
            try:
                image = proxy[..., index].T.astype(dtype.newbyteorder("="), copy=False)
            except ValueError as error:
                raise make_truncation_error(index, shape[2]) from error
            if dtype.names:
                yield image.view((np.uint8, len(dtype.names)))
            else:
                yield image if slope == 0 or (slope, intercept) == (1, 0) else image * slope + intercept
        # Reading to the end makes gzip verify its checksum.
        file.read(1)


def _read_placement(header: Any, spacing_mm: FloatArray, unit_mm: float) -> SpatialPlacement:
    """Choose between the transforms as ITK does: the sform takes precedence only if it is the scanner's, unsheared."""
    sform = header.get_sform()[:3]
    directions, origin = sform[:, :3] / np.linalg.norm(sform[:, :3], axis=0).clip(min=1e-12), sform[:, 3]
    is_orthogonal = np.allclose(directions.T @ directions, np.eye(3), atol=1e-4)
    if header["qform_code"] > 0 and not (header["sform_code"] == _XFORM_SCANNER_ANAT and is_orthogonal):
        # get_qform() raises for a qfac of 0 and for a rounded quaternion, both of which the standard's readers accept.
        vector = np.array([header[f"quatern_{part}"] for part in "bcd"], float)
        directions = quat2mat([np.sqrt(max(0, 1 - vector @ vector)), *vector])  # type: ignore[no-untyped-call]
        directions = directions * (1, 1, -1 if header["pixdim"][0] < 0 else 1)
        origin = np.array([header[f"qoffset_{axis}"] for axis in "xyz"], float)
    elif header["sform_code"] <= 0:
        return SpatialPlacement.from_arrays(np.diag(spacing_mm), np.zeros(3))
    return SpatialPlacement.from_arrays((directions * spacing_mm).T * _RAS_TO_LPS, origin * unit_mm * _RAS_TO_LPS)
