"""The pixels of a DICOM file decide how it is read, whatever its header says of them."""

import struct
import subprocess
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import convert_color_space

from LVEFEstimatorLib import InputError, read_clip
from LVEFEstimatorLib.io.dicom.frame_count import read_header_with_frame_count
from LVEFEstimatorLib.io.frame_sampling import sample_frames
from LVEFEstimatorLib.io.frames import select_stratified_indices
from support import file_variants
from support.file_variants import (
    FPS,
    PIXEL_MM,
    encapsulate_frames,
    make_cine_dataset,
    save_dicom_dataset,
    to_tinted_rgb,
    to_ybr,
)


@pytest.fixture(scope="module")
def small_frames(sample):
    """Frames with an odd row count and column count."""
    return sample.frames[:15, 50:143, 110:211]


def assert_decodes_to(path, frames, tolerance=0):
    """`tolerance` is the mean error, in grey levels, that a lossy format may have."""
    clip = read_clip(path)
    assert clip.frames.shape == frames.shape
    assert abs(clip.frames.astype(int) - frames).mean() <= tolerance
    assert clip.acquisition.pixel_size_mm == pytest.approx((PIXEL_MM, PIXEL_MM))
    assert clip.acquisition.frame_rate_hz == pytest.approx(FPS)
    assert clip.colour is None
    sampled, count = sample_frames(path, 3)
    assert count == len(frames)
    assert abs(sampled.frames.astype(int) - clip.frames[select_stratified_indices(count, 3)]).max() <= tolerance


def to_ybr_422(frames):
    pairs = np.full((frames.size // 2, 4), 128, np.uint8)
    pairs[:, :2] = frames.reshape(-1, 2)
    return pairs


LAYOUTS = {
    "grey": lambda frames: frames,
    "RGB": to_tinted_rgb,
    "YBR": to_ybr,
    "RGB planes": lambda frames: np.moveaxis(to_tinted_rgb(frames), 3, 1),
    "YBR planes": lambda frames: np.moveaxis(to_ybr(frames), 3, 1),
    "422": to_ybr_422,
}
COLOUR_HEADERS = [("RGB", 0), ("RGB", 1), ("YBR_FULL", None), ("YBR_FULL_422", 0), ("YBR_FULL_422", 1)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_of_uncompressed_colours_is_detected_under_any_header(layout, small_frames, tmp_path):
    frames = small_frames[..., :100]
    for photometric, planar in [*COLOUR_HEADERS, ("MONOCHROME2", None)]:
        dataset = make_cine_dataset(
            frames if photometric == "MONOCHROME2" else to_tinted_rgb(frames),
            "RGB" if "M" not in photometric else photometric,
        )
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = photometric, planar
        dataset.PixelData = LAYOUTS[layout](frames).tobytes()
        assert_decodes_to(save_dicom_dataset(dataset, tmp_path / "clip"), frames)
        if (layout == "grey") == (photometric == "MONOCHROME2"):
            dataset.NumberOfFrames = None
            assert_decodes_to(save_dicom_dataset(dataset, tmp_path / "clip"), frames)


def encode_jpegs(pixels, **options):
    def encode(frame):
        Image.fromarray(frame).save(buffer := BytesIO(), "JPEG", quality=95, **options)
        return buffer.getvalue()

    return [encode(frame) for frame in pixels]


def remove_adobe_marker(encoded):
    start = encoded.index(b"\xff\xee")
    return encoded[:start] + encoded[start + 16 :]


def number_components(encoded):
    for letters, numbers in ((b"R\x11\0G\x11\0B", b"\1\x11\0\2\x11\0\3"), (b"\3R\0G\0B", b"\3\1\0\2\0\3")):
        assert letters in encoded
        encoded = encoded.replace(letters, numbers, 1)
    return encoded


def encode_rgb_jpegs(frames):
    return encode_jpegs(to_tinted_rgb(frames), keep_rgb=True, subsampling=0)


def make_dcmtk_encoder(*command, make_source=lambda frames: make_cine_dataset(frames)):
    def make_dataset(frames, directory):
        file_variants.require_program(command[0])
        subprocess.run(
            [*command, save_dicom_dataset(make_source(frames), directory / "plain"), directory / "packed"], check=True
        )
        return dcmread(directory / "packed")

    return make_dataset


def make_jpeg_encoder(encode):
    return lambda frames, directory: encapsulate_frames(
        make_cine_dataset(to_tinted_rgb(frames), "RGB"), encode(frames), uid.JPEGBaseline8Bit
    )


def encode_jpeg_ls(frames, directory):
    return encapsulate_frames(
        make_cine_dataset(to_tinted_rgb(frames), "RGB"),
        list(map(imagecodecs.jpegls_encode, to_tinted_rgb(frames))),
        uid.JPEGLSLossless,
    )


def encode_rle(frames, directory):
    (dataset := make_cine_dataset(to_ybr(frames), "YBR_FULL")).compress(uid.RLELossless, encoding_plugin="pydicom")
    return dataset


ENCODERS = {
    "JPEG, lossy": make_jpeg_encoder(lambda frames: encode_jpegs(to_tinted_rgb(frames))),
    "JPEG grey, lossy": make_jpeg_encoder(encode_jpegs),
    "JPEG progressive, lossy": make_jpeg_encoder(lambda frames: encode_jpegs(to_tinted_rgb(frames), progressive=True)),
    "JPEG RGB, lossy": make_jpeg_encoder(encode_rgb_jpegs),
    "JPEG RGB by its letters, lossy": make_jpeg_encoder(
        lambda frames: [*map(remove_adobe_marker, encode_rgb_jpegs(frames))]
    ),
    "JPEG RGB unmarked, lossy": make_jpeg_encoder(
        lambda frames: [number_components(remove_adobe_marker(data)) for data in encode_rgb_jpegs(frames)]
    ),
    "JPEG of YBR taken for RGB, lossy": make_jpeg_encoder(lambda frames: encode_jpegs(to_ybr(frames), subsampling=0)),
    "lossless JPEG": make_dcmtk_encoder("dcmcjpeg", "+e1"),
    "lossless JPEG RGB": make_dcmtk_encoder(
        "dcmcjpeg", "+el", "+sv", "6", make_source=lambda frames: make_cine_dataset(to_tinted_rgb(frames), "RGB")
    ),
    "lossless JPEG YBR": make_dcmtk_encoder(
        "dcmcjpeg", "+e1", make_source=lambda frames: make_cine_dataset(to_ybr(frames), "YBR_FULL")
    ),
    "lossless JPEG 12 bits": make_dcmtk_encoder(
        "dcmcjpeg", "+e1", make_source=lambda frames: make_cine_dataset(frames.astype("u2"), bits=12)
    ),
    "JPEG 12 bits, lossy": make_dcmtk_encoder(
        "dcmcjpeg",
        "+ee",
        "+bt",
        "+q",
        "100",
        make_source=lambda frames: make_cine_dataset(frames.astype("u2"), bits=12),
    ),
    "JPEG-LS": encode_jpeg_ls,
    "JPEG-LS planes": make_dcmtk_encoder(
        "dcmcjpls", "+in", make_source=lambda frames: make_cine_dataset(to_tinted_rgb(frames), "RGB")
    ),
    "JPEG-LS lines": make_dcmtk_encoder(
        "dcmcjpls", "+il", make_source=lambda frames: make_cine_dataset(to_tinted_rgb(frames), "RGB")
    ),
    "JPEG-LS 12 bits": make_dcmtk_encoder(
        "dcmcjpls", make_source=lambda frames: make_cine_dataset(frames.astype("u2"), bits=12)
    ),
    "JPEG-LS, lossy": make_dcmtk_encoder("dcmcjpls", "+en"),
    "JPEG 2000": lambda frames, directory: file_variants.make_compressed_cine(
        to_tinted_rgb(frames), uid.JPEG2000Lossless, "YBR_RCT", format="JPEG2000", no_jp2=True, mct=1
    ),
    "RLE": encode_rle,
}


def split_frames(dataset):
    return list(generate_frames(dataset.PixelData, number_of_frames=dataset.NumberOfFrames))


@pytest.mark.parametrize("format_name", ENCODERS)
def test_compressed_frames_are_read_as_they_are_under_any_header(format_name, small_frames, tmp_path):
    dataset, tolerance = ENCODERS[format_name](small_frames, tmp_path), 3 if "lossy" in format_name else 0
    encoded = split_frames(dataset)
    assert_decodes_to(save_dicom_dataset(dataset, tmp_path / "clip"), small_frames, tolerance)
    for photometric, samples, count, syntax, fragments, has_offset_table in (
        ("RGB", 3, None, uid.JPEGBaseline8Bit, 1, False),
        ("YBR_FULL_422", 3, 1, uid.JPEGLSLossless, 3, False),
        ("MONOCHROME2", 1, 7, uid.JPEG2000, 2, True),
    ):
        dataset.update({"PhotometricInterpretation": photometric, "SamplesPerPixel": samples, "PlanarConfiguration": 1})
        dataset.NumberOfFrames = count
        encapsulate_frames(dataset, encoded, syntax, fragments_per_frame=fragments, has_bot=has_offset_table)
        assert_decodes_to(save_dicom_dataset(dataset, tmp_path / "clip"), small_frames, tolerance)


@pytest.mark.parametrize("count", ["absent", None, 0, 1])
@pytest.mark.parametrize(
    "make_dataset",
    [make_cine_dataset, lambda frames: file_variants.make_jpeg_cine(frames, "MONOCHROME2")],
    ids=["plain", "JPEG"],
)
def test_a_blanked_count_does_not_turn_a_cine_into_a_still(make_dataset, count, small_frames, tmp_path):
    dataset = make_dataset(small_frames)
    if count == "absent":
        del dataset.NumberOfFrames
    else:
        dataset.NumberOfFrames = count
    assert_decodes_to(path := save_dicom_dataset(dataset, tmp_path / "clip"), small_frames, 3)
    assert read_header_with_frame_count(path).NumberOfFrames == len(small_frames)


def replace_transfer_syntax(data, syntax):
    """A `syntax` of None removes the entire file meta group."""
    body = data[144 + struct.unpack_from("<I", data, 140)[0] :]
    if syntax is None:
        return body
    value = syntax.encode() + bytes(len(syntax) % 2)
    return data[:132] + struct.pack("<HH2sH", 2, 0x10, b"UI", len(value)) + value + body


@pytest.mark.parametrize(
    "syntax", [None, "", uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.JPEGBaseline8Bit, uid.MPEG2MPML]
)
def test_a_missing_or_wrong_transfer_syntax_does_not_matter(syntax, small_frames, tmp_path):
    implicit = make_cine_dataset(small_frames)
    implicit.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    for dataset, tolerance in (
        (make_cine_dataset(small_frames), 0),
        (implicit, 0),
        (file_variants.make_jpeg_cine(to_tinted_rgb(small_frames), "YBR_FULL_422"), 3),
    ):
        path = save_dicom_dataset(dataset, tmp_path / "clip")
        path.write_bytes(replace_transfer_syntax(path.read_bytes(), syntax))
        assert_decodes_to(path, small_frames, tolerance)


def test_big_endian_bytes_that_are_swapped_in_pairs_are_read(small_frames, tmp_path):
    dataset = make_cine_dataset(to_tinted_rgb(small_frames), "RGB")
    dataset.PixelData = np.frombuffer(dataset.PixelData, "<u2").byteswap().tobytes()
    dataset["PixelData"].VR, dataset.file_meta.TransferSyntaxUID = "OW", uid.ExplicitVRBigEndian
    dcmwrite(tmp_path / "clip", dataset, enforce_file_format=True)
    assert_decodes_to(tmp_path / "clip", small_frames)


def test_a_wrong_offset_table_does_not_matter(small_frames, tmp_path):
    dataset = file_variants.make_jpeg_cine(small_frames, "MONOCHROME2")
    dataset.PixelData = (
        dataset.PixelData[:12] + bytes(4 * len(small_frames) - 4) + dataset.PixelData[8 + 4 * len(small_frames) :]
    )
    assert_decodes_to(save_dicom_dataset(dataset, tmp_path / "clip"), small_frames, 3)


def test_frames_padded_to_complete_blocks_are_read_but_resized_frames_are_refused(small_frames, tmp_path):
    dataset = encapsulate_frames(
        make_cine_dataset(small_frames),
        encode_jpegs(np.pad(small_frames, ((0, 0), (0, 3), (0, 11)))),
        uid.JPEGBaseline8Bit,
    )
    assert_decodes_to(save_dicom_dataset(dataset, tmp_path / "clip"), small_frames, 3)
    with pytest.raises(InputError, match="51 x 47 pixels, but the header says 101 x 93"):
        read_clip(
            save_dicom_dataset(
                encapsulate_frames(dataset, encode_jpegs(small_frames[:, ::2, ::2]), uid.JPEGBaseline8Bit),
                tmp_path / "clip",
            )
        )


def test_a_palette_applies_to_compressed_frames_too(small_frames, tmp_path):
    (dataset := file_variants.make_palette_cine(small_frames)).compress(uid.RLELossless, encoding_plugin="pydicom")
    assert_decodes_to(save_dicom_dataset(dataset, tmp_path / "clip"), small_frames)


@pytest.mark.parametrize("format_name", ["DICOM RGB", "DICOM JPEG", "video", "images"])
def test_a_second_conversion_to_rgb_is_reported(format_name, sample, tmp_path):
    green = convert_color_space(to_tinted_rgb(sample.frames[:14]), "YBR_FULL", "RGB")
    if format_name == "images":
        path = file_variants.make_image_series_writer(".png")(green, tmp_path)
    elif format_name == "video":
        path = file_variants.encode_with_ffmpeg(green, tmp_path / "clip.mp4", "-pix_fmt", "yuv420p")
    else:
        path = save_dicom_dataset(
            make_cine_dataset(green, "RGB")
            if format_name == "DICOM RGB"
            else file_variants.make_jpeg_cine(green, "YBR_FULL_422"),
            tmp_path / "clip",
        )
    for read in (read_clip, lambda path: sample_frames(path, 3)):
        with pytest.raises(InputError, match="green and purple"):
            read(path)


def test_a_green_tint_is_no_wrong_conversion(small_frames, tmp_path):
    assert (
        read_clip(
            save_dicom_dataset(make_cine_dataset(to_tinted_rgb(small_frames, (0.1, 1, 0.1)), "RGB"), tmp_path / "clip")
        ).colour
        is None
    )


@pytest.mark.parametrize(
    "format_name", ["JPEG-LS", "JPEG, lossy", "lossless JPEG", "lossless JPEG 12 bits", "JPEG 2000", "RLE"]
)
def test_a_truncated_frame_is_reported(format_name, small_frames, tmp_path):
    dataset = ENCODERS[format_name](small_frames, tmp_path)
    for index in (0, 7):
        encoded = split_frames(ENCODERS[format_name](small_frames, tmp_path))
        encoded[index] = encoded[index][: len(encoded[index]) // 4 * 2]
        dataset.PixelData = encapsulate(encoded)
        with pytest.raises(InputError, match=f"damaged: its compressed frame {index} "):
            read_clip(save_dicom_dataset(dataset, tmp_path / "clip"))


def test_damaged_jpeg_ls_does_not_decode_silently(small_frames, tmp_path):
    dataset = encapsulate_frames(
        make_cine_dataset(small_frames[:3]), list(map(imagecodecs.jpegls_encode, small_frames[:3])), uid.JPEGLSLossless
    )
    first, second, third = split_frames(dataset)
    for start in range(100, len(second) - 100, len(second) // 12):
        dataset.PixelData = encapsulate([first, second[:start] + b"\x55" * 40 + second[start + 40 :], third])
        with pytest.raises(InputError, match="damaged"):
            read_clip(save_dicom_dataset(dataset, tmp_path / "clip"))


def test_a_cine_without_its_count_is_refused_if_it_ends_between_two_frames(small_frames, tmp_path):
    dataset = file_variants.make_jpeg_cine(small_frames, "MONOCHROME2")
    dataset.NumberOfFrames = None
    data = (path := save_dicom_dataset(dataset, tmp_path / "clip")).read_bytes()
    path.write_bytes(data[: data.rindex(b"\xfe\xff\x00\xe0")])
    with pytest.raises(InputError, match="truncated"):
        read_clip(path)


def test_an_unsupported_compression_is_reported(small_frames, tmp_path):
    dataset = encapsulate_frames(
        make_cine_dataset(small_frames), [b"\xff\x0a" + bytes(40)] * len(small_frames), uid.JPEGBaseline8Bit
    )
    data = (path := save_dicom_dataset(dataset, tmp_path / "clip")).read_bytes()
    with pytest.raises(InputError, match="damaged: its frames are not JPEG Baseline"):
        read_clip(path)
    jpeg_xl = "1.2.840.10008.1.2.4.112"
    path.write_bytes(replace_transfer_syntax(data, jpeg_xl))
    with pytest.raises(InputError, match="no decoder for the way in which this clip is compressed"):
        read_clip(path)


@pytest.mark.parametrize("encoder", [("dcmcjpeg", "+e1"), ("dcmcjpls",)])
def test_signed_values_in_lossless_jpeg_and_jpeg_ls_keep_their_order(small_frames, tmp_path, encoder):
    make_dataset = make_dcmtk_encoder(
        *encoder, make_source=lambda frames: make_cine_dataset(frames.astype("i2") * 8 - 1000, bits=12)
    )
    frames = read_clip(save_dicom_dataset(make_dataset(small_frames, tmp_path), tmp_path / "clip")).frames
    assert np.array_equal(frames, read_clip(tmp_path / "plain").frames)
