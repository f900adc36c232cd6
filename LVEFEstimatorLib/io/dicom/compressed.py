"""DICOM frames that are compressed individually. Each codestream declares its own size, bit depth and components."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder

from ...utils.arrays import Array
from ...utils.errors import InputError
from ...utils.threads import map_in_threads
from ..colour import compute_colour_mask, detect_conversion_error, is_ybr
from ..frames import check_clip_size
from .pixel_data import PixelDataLocation

# Colour flow is a mode that stays on for a beat at least.
_MAX_COLOUR_SAMPLE_STRIDE, _MIN_SAMPLE_COUNT = 16, 6
_END_MARKER = b"\xff\xd9"
# ITU-T T.81, table B.1, and T.87: the markers that start a frame's header.
_JPEG_SYNTAXES = {
    **dict.fromkeys((0xC0, 0xC1, 0xC2, 0xC9, 0xCA), uid.JPEGExtended12Bit),
    0xC3: uid.JPEGLossless,
    0xF7: uid.JPEGLSNearLossless,
}
# Left to choose, pydicom would try pylibjpeg first, which decodes damaged frames without an error.
_PYDICOM_PLUGINS = {uid.JPEG2000: "pillow", uid.RLELossless: "pydicom"}


class _FrameEncoding(NamedTuple):
    syntax: uid.UID
    bits: int
    rows: int
    columns: int
    samples: int

    @property
    def bits_allocated(self) -> int:
        return 8 if self.bits <= 8 else 16 if self.bits <= 16 else 32


def decode_compressed_frames(header: Dataset, pixel_data: PixelDataLocation, indices: Sequence[int]) -> Iterator[Array]:
    def decode_frames(decode: Callable[[bytes], Array], frame_indices: Sequence[int]) -> Iterator[Array]:
        def decode_frame(indexed_data: tuple[int, bytes]) -> Array:
            index, data = indexed_data
            try:
                # A damaged size could claim all memory, or crash the decoder.
                if _parse_frame_encoding(header, pixel_data, data) != encoding:
                    raise InputError(f"Frame {index} is damaged, or has another size than the first. Export it again.")
                # The JPEG decoder would fill in what is missing.
                if pixel_data.compression != "RLE" and data.rfind(_END_MARKER) < 0:
                    raise _make_corrupt_frame_error(index)
                return decode(data)
            except (OSError, RuntimeError, ValueError, SyntaxError, struct.error) as error:
                raise _make_corrupt_frame_error(index) from error

        return map_in_threads(decode_frame, ((index, pixel_data.read_frame_bytes(index)) for index in frame_indices))

    try:
        encoding = _parse_frame_encoding(header, pixel_data, pixel_data.read_frame_bytes(0))
    except (ValueError, struct.error) as error:
        raise _make_corrupt_frame_error(0) from error
    check_clip_size(1, encoding.rows, encoding.columns)
    decode = partial(_decode_with_pydicom if encoding.syntax in _PYDICOM_PLUGINS else _decode_jpeg, header, encoding)
    # A lossy frame decodes faster as greyscale. For a few frames, checking that they have no colour costs more.
    is_lossy_colour = (encoding.syntax, encoding.bits, encoding.samples) == (uid.JPEGExtended12Bit, 8, 3)
    if is_lossy_colour and len(indices) == len(pixel_data.frame_fragments) > 1:
        sample = indices[:: int(np.clip(len(indices) // _MIN_SAMPLE_COUNT, 1, _MAX_COLOUR_SAMPLE_STRIDE))]
        if all(map(_can_decode_as_greyscale, decode_frames(decode, sample))):
            decode = partial(imagecodecs.jpeg8_decode, colorspace="YCBCR", outcolorspace="GRAYSCALE")
    yield from decode_frames(decode, indices)


def _make_corrupt_frame_error(index: int) -> InputError:
    return InputError(f"The file is damaged: its compressed frame {index} cannot be decoded. Copy or export it again.")


def _parse_frame_encoding(header: Dataset, pixel_data: PixelDataLocation, data: bytes) -> _FrameEncoding:
    if pixel_data.compression == "RLE":
        segments, bits = data[0], header.BitsAllocated
        return _FrameEncoding(uid.RLELossless, bits, header.Rows, header.Columns, segments * 8 // bits)
    if pixel_data.compression == "JPEG 2000":
        # ITU-T T.800, A.5.1.
        position = data.index(b"\xff\x4f\xff\x51")
        right, bottom, left, top, samples, depth = struct.unpack_from(">8x4I16xHB", data, position)
        return _FrameEncoding(uid.JPEG2000, (depth & 0x7F) + 1, bottom - top, right - left, samples)
    position = 2
    while True:
        position = data.index(b"\xff", position)
        marker, length = struct.unpack_from(">xBH", data, position)
        if marker in _JPEG_SYNTAXES:
            bits, rows, columns, samples = struct.unpack_from(">BHHB", data, position + 4)
            return _FrameEncoding(_JPEG_SYNTAXES[marker], bits, rows or header.Rows, columns, samples)
        position += 1 if marker == 0xFF else 2 + length


def _can_decode_as_greyscale(frame: Array) -> bool:
    """Return whether the first component is the luminance, and there is no colour flow: a patch, unlike an ECG line."""
    mask = compute_colour_mask(frame)
    has_patch = (mask[1:, 1:] & mask[1:, :-1] & mask[:-1, 1:] & mask[:-1, :-1]).any()
    return not has_patch and is_ybr(frame) and not detect_conversion_error(frame)


def _decode_jpeg(header: Dataset, encoding: _FrameEncoding, data: bytes) -> Array:
    """Decode a JPEG or JPEG-LS frame with imagecodecs.

    Of pydicom's plugins, pylibjpeg-libjpeg is under the GPL, GDCM can crash, and pyjpegls has no wheel for 3.14.
    """
    if encoding.syntax == uid.JPEGLSNearLossless:
        frame = imagecodecs.jpegls_decode(data)
    else:
        # Equal input and output colour spaces disable the conversion. `is_ybr` detects the space from the pixels.
        colour_space = "YCBCR" if encoding.samples == 3 else "GRAYSCALE"
        frame = imagecodecs.jpeg8_decode(data, colorspace=colour_space, outcolorspace=colour_space)
    unused_bits = 8 * frame.itemsize - _get_bits_stored(header, encoding)
    is_signed = header.get("PixelRepresentation") == 1
    dtype = f"{'i' if is_signed else 'u'}{frame.itemsize}"
    return (frame << unused_bits).view(dtype) >> unused_bits if unused_bits or is_signed else frame


def _get_bits_stored(header: Dataset, encoding: _FrameEncoding) -> int:
    declared_bits = header.get("BitsStored") if header.BitsAllocated == encoding.bits_allocated else None
    return min(declared_bits or encoding.bits, encoding.bits)


def _decode_with_pydicom(header: Dataset, encoding: _FrameEncoding, data: bytes) -> Array:
    decoder: Any = get_decoder(encoding.syntax)
    frame, _ = decoder.as_array(
        encapsulate([data]),
        index=0,
        raw=True,
        decoding_plugin=_PYDICOM_PLUGINS[encoding.syntax],
        rows=encoding.rows,
        columns=encoding.columns,
        number_of_frames=1,
        samples_per_pixel=encoding.samples,
        # This disables the colour conversion. `is_ybr` detects the colour space from the pixels.
        photometric_interpretation="MONOCHROME2" if encoding.samples == 1 else "RGB",
        planar_configuration=0,
        bits_allocated=encoding.bits_allocated,
        bits_stored=_get_bits_stored(header, encoding),
        pixel_representation=header.get("PixelRepresentation") or 0,
    )
    return frame
