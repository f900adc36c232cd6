"""NRRD files: stacks, Slicer's sequences, and its segmentations."""

import bz2
import gzip
import io
import json
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import nrrd
import numpy as np

from ...core.clip import SECONDS_PER_UNIT, SpatialPlacement
from ...utils.arrays import Array, PixelSize
from .stack import FrameStack, get_frame_axis_length, read_raw_frames

RECORD_KEY = "LVEFEstimator_record"
_COLOUR_KINDS = ("vector", "rgb-color", "rgba-color", "3-color", "4-color", "3-vector", "4-vector")
# The names that ITK, Teem and pynrrd write. A file with one of their synonyms is read all at once.
_DTYPES = {"signed char": "i1", "unsigned char": "u1", "short": "i2", "unsigned short": "u2", "int": "i4"}
_DTYPES |= {"unsigned int": "u4", "long long int": "i8", "float": "f4", "double": "f8"}
_DTYPES |= {f"{sign}{8 * size}": f"{sign[0]}{size}" for sign in ("int", "uint") for size in (1, 2, 4, 8)}
_MM_PER_UNIT = {"m": 1000, "cm": 10, "um": 0.001, "microns": 0.001}
_TO_LPS = {"right-anterior-superior": (-1, -1, 1), "left-anterior-superior": (1, -1, 1), "RAS": (-1, -1, 1)}


def open_nrrd(path: Path) -> FrameStack:
    with path.open("rb") as file:
        header = _read_header(file)
    sizes = [int(size) for size in header["sizes"]]
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * len(sizes))]
    # Axes run from the fastest to the slowest. Colour comes first; so did the frames of older Slicer sequences,
    # and so do the layers of a segmentation whose segments overlap.
    is_layered = "Segment0_ID" in header and kinds[0] == "list"
    has_channel_axis = is_layered or (len(sizes) > 2 and sizes[0] <= 4 and kinds[0] in (*_COLOUR_KINDS, "domain"))
    has_frames_first = not has_channel_axis and kinds[0] not in ("domain", "space", "???", "none")
    column_axis = int(has_channel_axis or has_frames_first)
    columns, rows, *other_sizes = sizes[column_axis:]
    count = get_frame_axis_length([*sizes[:has_frames_first], *other_sizes])
    shape = (rows, columns, *sizes[:has_channel_axis])

    def decode_frames() -> Iterator[Array]:
        if has_frames_first or not _can_stream(header):
            with path.open("rb") as file:
                array = nrrd.read_data(_read_header(file), file, str(path), index_order="C")
            return iter((np.moveaxis(array, -1, 0) if has_frames_first else array).reshape(count, *shape))
        return _stream_frames(path, header, count, shape)

    spacing, placement = _read_geometry(header, column_axis)
    time_axis = 0 if has_frames_first else len(sizes) - 1
    record = json.loads(unquote(header[RECORD_KEY])) if RECORD_KEY in header else None
    times_s = _read_frame_times_s(header, time_axis, count)
    return FrameStack(count, rows, columns, decode_frames, spacing, times_s, placement, record, header)


def _read_header(file: BinaryIO) -> dict[str, Any]:
    """Read up to the data. Given bytes, pynrrd would drop the non-ASCII characters of a data file's name."""
    lines = takewhile(bytes.strip, iter(file.readline, b""))
    return dict(nrrd.read_header([line.decode(errors="surrogateescape") for line in lines]))


def _can_stream(header: dict[str, Any]) -> bool:
    is_detached = {"data file", "datafile", "byte skip", "byteskip", "line skip", "lineskip"} & header.keys()
    return not is_detached and header["encoding"] in ("raw", "gzip", "gz", "bzip2") and header["type"] in _DTYPES


def _stream_frames(path: Path, header: dict[str, Any], count: int, shape: tuple[int, ...]) -> Iterator[Array]:
    """Read frame by frame. pynrrd reads all at once, which for floats takes many times the grey frames' memory."""
    dtype = np.dtype((">" if header.get("endian") == "big" else "<") + _DTYPES[header["type"]])
    with path.open("rb") as file:
        _read_header(file)
        stream: io.BufferedIOBase = file
        if header["encoding"] != "raw":
            stream = bz2.BZ2File(file) if header["encoding"] == "bzip2" else gzip.GzipFile(fileobj=file)
        yield from read_raw_frames(stream, dtype, shape, count)


def _read_geometry(header: dict[str, Any], column_axis: int) -> tuple[PixelSize, SpatialPlacement | None]:
    unit_mm = _MM_PER_UNIT.get((header.get("space units") or ["mm"])[0], 1)
    if "space directions" not in header:
        x, y = header.get("spacings", np.ones(len(header["sizes"])))[column_axis : column_axis + 2]
        return (float(x), float(y)), None
    axes = np.array(header["space directions"], float)[column_axis : column_axis + 3] * unit_mm
    spacing = np.linalg.norm(axes, axis=1)
    placement = None
    if axes.shape == (3, 3) and (spacing > 0).all():
        flip = np.array(_TO_LPS.get(header.get("space", ""), (1, 1, 1)))
        placement = SpatialPlacement.from_arrays(axes * flip, header.get("space origin", np.zeros(3)) * unit_mm * flip)
    return (float(spacing[0]), float(spacing[1])), placement


def _read_frame_times_s(header: dict[str, Any], axis: int, count: int) -> Array | None:
    units = header.get("units", [])
    unit_s = SECONDS_PER_UNIT.get(units[axis]) if axis < len(units) else None
    if unit_s is None:
        return None
    if (values := header.get(f"axis {axis} index values")) and header.get(f"axis {axis} index type") != "text":
        return np.array([float(unquote(value)) for value in values.split()]) * unit_s
    return np.arange(count) * header["spacings"][axis] * unit_s if "spacings" in header else None
