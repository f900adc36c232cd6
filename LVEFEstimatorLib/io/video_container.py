"""What a video's container declares. FFmpeg decodes a truncated file as far as it goes, without an error."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from ..utils.files import read_bytes_at

_UNKNOWN_SIZE = 2**32 - 1
# An interrupted download may have its full size, and zeros where the rest should be.
_ZERO_TAIL_BYTES = 4096


@dataclass(frozen=True)
class VideoContainerInfo:
    is_truncated: bool = False
    has_frame_count: bool = False
    """Whether the container stores the frame count. Otherwise OpenCV estimates it from the duration."""
    duration_s: float | None = None
    """The duration of an MP4 or MOV file. After trimming without re-encoding, it is less than that of its frames."""


def read_container_info(file: BinaryIO) -> VideoContainerInfo:
    size, head = file.seek(0, io.SEEK_END), read_bytes_at(file, 0, 400)
    if head.startswith(b"RIFF"):
        length = int.from_bytes(head[4:8], "little")
        return VideoContainerInfo(length != _UNKNOWN_SIZE and 8 + length > size, has_frame_count=True)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        return _parse_mp4(file, size)
    if head.startswith(b"\x30\x26\xb2\x75"):
        return VideoContainerInfo(_is_asf_truncated(file, size))
    if not any(read_bytes_at(file, max(0, size - _ZERO_TAIL_BYTES), _ZERO_TAIL_BYTES)):
        return VideoContainerInfo(is_truncated=True)
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return VideoContainerInfo(_find_matroska_end(head) > size)
    if head.startswith(b"\0\0\x01\xba"):
        return VideoContainerInfo(_find_program_stream_end(file) > size)
    # A transport stream has packets of one size. DICOM may have added a byte.
    packet_sizes = (length for length, prefix_size in ((188, 0), (192, 4)) if head[prefix_size::length][:2] == b"GG")
    return VideoContainerInfo(size % next(packet_sizes, 1) > 1)


def _parse_mp4(file: BinaryIO, size: int) -> VideoContainerInfo:
    boxes = list(_iter_boxes(file, 0, size))
    movie_ranges = ((start, min(end, size)) for name, start, end in boxes if name == b"moov")
    movie_boxes = (box for start, end in movie_ranges for box in _iter_boxes(file, start, end))
    duration_s = None
    for start in (start for name, start, _ in movie_boxes if name == b"mvhd"):
        header = read_bytes_at(file, start, 32).ljust(32, b"\0")
        scale, duration = struct.unpack_from(">20xIQ" if header[0] else ">12xII", header)
        duration_s = duration / scale if scale and duration else None
    is_truncated = any(end > size for name, _, end in boxes if name in (b"mdat", b"moof"))
    return VideoContainerInfo(is_truncated, all(name != b"moof" for name, _, _ in boxes), duration_s)


def _iter_boxes(file: BinaryIO, start: int, stop: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield the name of each box (ISO/IEC 14496-12), and the start and end of its content."""
    while start + 16 <= stop:
        length, name, long_length = struct.unpack(">I4sQ", read_bytes_at(file, start, 16))
        length, prefix_size = (long_length, 16) if length == 1 else (length, 8)
        if length < 8:
            return
        yield name, start + prefix_size, start + length
        start += length


def _is_asf_truncated(file: BinaryIO, size: int) -> bool:
    """Check a WMV file: a header, the data and an optional index, each starting with a 16-byte GUID and its length."""
    data_offset = int.from_bytes(read_bytes_at(file, 16, 8), "little")
    end = data_offset + int.from_bytes(read_bytes_at(file, min(data_offset, size) + 16, 8), "little")
    return end > size or read_bytes_at(file, end, 16) == bytes(16)


def _find_matroska_end(head: bytes) -> int:
    """RFC 8794: the segment's length has one more byte for each zero that it starts with. All ones mean unknown."""
    segment = re.search(rb"\x18\x53\x80\x67(?=[^\0].{7})", head, re.DOTALL)
    if segment is None:
        return 0
    width = 9 - head[segment.end()].bit_length()
    unknown_length = 2 ** (7 * width) - 1
    length = int.from_bytes(head[segment.end() : segment.end() + width]) & unknown_length
    return 0 if length == unknown_length else segment.end() + width + length


def _find_program_stream_end(file: BinaryIO) -> int:
    """ISO/IEC 13818-1, 2.5.3: packs with a header of fixed size, and in them packets that give their length."""
    position = 0
    while (head := read_bytes_at(file, position, 14).ljust(14, b"\0")).startswith(b"\0\0\x01") and head[3] > 0xB9:
        if head[3] == 0xBA:
            position += 14 + head[13] % 8 if head[4] >> 6 == 1 else 12
        else:
            position += 6 + int.from_bytes(head[4:6])
    return position
