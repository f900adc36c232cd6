"""Locate a DICOM file's frames and detect their compression from their bytes (PS3.5, 8.2 and A.4).

Converters and anonymisers leave the transfer syntax, the number of frames and the offset table stale or empty.
"""

import io
import re
import struct
from dataclasses import dataclass
from typing import BinaryIO, Literal

from ...utils.errors import InputError
from ...utils.files import read_bytes_at

type Compression = Literal["none", "JPEG", "JPEG 2000", "RLE", "video", "unknown"]
type Fragment = tuple[int, int]
"""The offset in the file and the length, in bytes."""

NO_IMAGE_MESSAGE = (
    "The DICOM file holds no image: it is truncated, or it is a report or an index. Choose the clip itself."
)
# The first bytes of a frame. JPEG-LS starts as JPEG does.
_SIGNATURES: dict[Compression, bytes] = {
    "JPEG": rb"\xff\xd8\xff",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "RLE": rb"[\x01-\x0f]\0\0\0\x40\0\0\0",
    "video": rb"....(ftyp|moov|mdat|wide|free)|\0{2,7}\x01|G|....G|RIFF",
}
_PIXEL_DATA_KEYWORDS = {0x10: "PixelData", 0x08: "FloatPixelData", 0x09: "DoubleFloatPixelData"}
_ITEM_TAG, _SEQUENCE_DELIMITER_TAG = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"


@dataclass(frozen=True)
class PixelDataLocation:
    file: BinaryIO
    offset_bytes: int
    length_bytes: int
    """The length of uncompressed pixel data, as its element declares it."""
    keyword: str
    value_representation: str
    big_endian: bool
    compression: Compression = "none"
    frame_fragments: tuple[list[Fragment], ...] = ()
    """The fragments of each compressed frame. A video is one entry."""
    is_terminated: bool = True
    """False if the file ends before the sequence delimiter of compressed pixel data."""

    def read_frame_bytes(self, index: int) -> bytes:
        return b"".join(read_bytes_at(self.file, *fragment) for fragment in self.frame_fragments[index])

    @property
    def available_byte_count(self) -> int:
        """The number of bytes of uncompressed pixel data that are in the file."""
        return min(self.length_bytes, self.file.seek(0, io.SEEK_END) - self.offset_bytes)


def locate_pixel_data(file: BinaryIO) -> PixelDataLocation:
    """`file` must be positioned at the pixel data element, and stay open for as long as the result is used."""
    position, element = file.tell(), file.read(16)
    if len(element) < 16:
        raise InputError(NO_IMAGE_MESSAGE)
    byte_order = ">" if element[:2] == b"\x7f\xe0" else "<"
    is_explicit_vr = element[4:8] in (b"OB\0\0", b"OW\0\0", b"OF\0\0", b"OD\0\0", b"UN\0\0")
    element_number, length = struct.unpack_from(byte_order + ("2xH4xI" if is_explicit_vr else "2xHI"), element)
    start = position + (12 if is_explicit_vr else 8)
    value_representation = element[4:6].decode() if is_explicit_vr else "OW"
    fields = file, start, length, _PIXEL_DATA_KEYWORDS[element_number], value_representation, byte_order == ">"
    if read_bytes_at(file, start, 4) != _ITEM_TAG:
        return PixelDataLocation(*fields)

    fragments, is_terminated = _find_fragments(file, start, start + length)
    heads = [read_bytes_at(file, position, 8) for position, _ in fragments]
    matches = (name for name, signature in _SIGNATURES.items() if heads and re.match(signature, heads[0], re.DOTALL))
    compression: Compression = next(matches, "unknown")
    frames: list[list[Fragment]] = []
    for fragment, head in zip(fragments, heads, strict=True):
        if not frames or (compression not in ("video", "unknown") and re.match(_SIGNATURES[compression], head)):
            frames.append([])
        frames[-1].append(fragment)
    return PixelDataLocation(*fields, compression, tuple(frames), is_terminated)


def _find_fragments(file: BinaryIO, position: int, end: int) -> tuple[list[Fragment], bool]:
    """Return the complete fragments, and whether the file holds all of them."""
    size, items = file.seek(0, io.SEEK_END), []
    while len(head := read_bytes_at(file, position, 8)) == 8 and head[:4] == _ITEM_TAG:
        length = int.from_bytes(head[4:], "little")
        if position + 8 + length > size:
            break
        items.append((position + 8, length))
        position += 8 + length
    # The first item is the offset table, unless the writer left that out.
    has_table = bool(items) and not re.match(_SIGNATURES["JPEG"], read_bytes_at(file, items[0][0], min(3, items[0][1])))
    return [item for item in items[has_table:] if item[1]], head[:4] == _SEQUENCE_DELIMITER_TAG or position == end
