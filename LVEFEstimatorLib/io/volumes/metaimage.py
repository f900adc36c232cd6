"""MetaImage files, frame by frame: .mha, or .mhd with its pixels in other files."""

import io
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...core.clip import SpatialPlacement
from ...utils.arrays import Array, FloatArray
from ...utils.errors import InputError
from .data_files import resolve_data_files
from .stack import FrameStack, get_frame_axis_length, read_raw_frames

_DTYPES = {"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4"}
_DTYPES |= {"ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"}
_DATA_FILE_KEY = "ElementDataFile"
_MAX_LINE_BYTES = _CHUNK_BYTES = 2**16


def open_metaimage(path: Path) -> FrameStack:
    with path.open("rb") as file:
        header = _read_header(file)
        start, sources = file.tell(), resolve_data_files(path, header[_DATA_FILE_KEY], file)

    def get_numbers(default: Array, *synonyms: str) -> FloatArray:
        return next((np.array(header[key].split(), float) for key in synonyms if key in header), default)

    def is_set(*synonyms: str) -> bool:
        return any(header.get(key, "")[:1] in ("T", "t", "1") for key in synonyms)

    columns, rows, *other_sizes = sizes = [int(size) for size in header["DimSize"].split()]
    count, channel_count = get_frame_axis_length(other_sizes), int(header.get("ElementNumberOfChannels", 1))
    shape = (rows, columns, *[channel_count] * (channel_count > 1))
    type_code = _DTYPES.get(header["ElementType"].removeprefix("MET_").removesuffix("_ARRAY"))
    if type_code is None or ("BinaryData" in header and not is_set("BinaryData")):
        raise InputError("The MetaImage file's values are text, or of an unknown type. Save it again, or as NRRD.")
    dtype = np.dtype((">" if is_set("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<") + type_code)

    def decode_frames() -> Iterator[Array]:
        frames_per_file, header_size = count // len(sources), int(header.get("HeaderSize", 0))
        for source in sources:
            with source.open("rb") as file:
                # -1 means that the pixels are the file's last bytes.
                tail_offset = source.stat().st_size - frames_per_file * rows * columns * channel_count * dtype.itemsize
                file.seek(max(start if source == path else 0, tail_offset if header_size < 0 else header_size))
                stream = io.BufferedReader(_ZlibReader(file)) if is_set("CompressedData") else file
                yield from read_raw_frames(stream, dtype, shape, frames_per_file)

    spacing, placement = get_numbers(np.ones(len(sizes)), "ElementSpacing", "ElementSize"), None
    if len(sizes) == 3:
        axes = get_numbers(np.eye(3), "TransformMatrix", "Rotation", "Orientation").reshape(3, 3) * spacing[:, None]
        placement = SpatialPlacement.from_arrays(axes, get_numbers(np.zeros(3), "Offset", "Position", "Origin"))
    return FrameStack(count, rows, columns, decode_frames, (float(spacing[0]), float(spacing[1])), None, placement)


def _read_header(file: BinaryIO) -> dict[str, str]:
    header = {}
    while _DATA_FILE_KEY not in header and (line := file.readline(_MAX_LINE_BYTES)):
        key, _, value = os.fsdecode(line.replace(b"\0", b"")).partition("=")
        header[key.strip()] = value.strip()
    if not {_DATA_FILE_KEY, "DimSize", "ElementType"} <= header.keys():
        raise InputError("The file is truncated or damaged, or it is no MetaImage. Copy or export it again.")
    return header


class _ZlibReader(io.RawIOBase):
    """The standard library has a file object for the gzip format, but none for zlib's."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._decompressor = file, zlib.decompressobj(zlib.MAX_WBITS | 32)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._decompressor.eof:
            compressed = self._decompressor.unconsumed_tail or self._file.read(_CHUNK_BYTES)
            if data := self._decompressor.decompress(compressed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not compressed:
                break
        return 0
