"""Writers of one clip in every file format and variant that users have."""

import shutil
import struct
import subprocess
from io import BytesIO

import cv2
import imagecodecs
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from isal import igzip
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

PIXEL_MM, FPS = 0.8, 25
PATIENT_NAME, PATIENT_ID = "Wiśniewska^Zażółć=山田^太郎", "ID90817263"


def make_test_dataset(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def make_ultrasound_region(shape, delta_cm=(PIXEL_MM / 10, PIXEL_MM / 10), spatial_format=1, units=3):
    return make_test_dataset(
        RegionSpatialFormat=spatial_format,
        RegionDataType=1,
        RegionLocationMinX0=0,
        RegionLocationMinY0=0,
        RegionLocationMaxX1=shape[2] - 1,
        RegionLocationMaxY1=shape[1] - 1,
        PhysicalUnitsXDirection=units,
        PhysicalUnitsYDirection=units,
        PhysicalDeltaX=delta_cm[0],
        PhysicalDeltaY=delta_cm[1],
    )


def make_cine_dataset(pixels, photometric="MONOCHROME2", bits=8, **changes):
    """A change to None removes the element."""
    dataset = make_test_dataset(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uid.UltrasoundMultiFrameImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        Modality="US",
        PatientName=PATIENT_NAME,
        PatientID=PATIENT_ID,
        FrameTime=1000 / FPS,
        SequenceOfUltrasoundRegions=[make_ultrasound_region(pixels.shape)],
    )
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits, generate_instance_uid=False)
    for keyword, value in changes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def save_dicom_dataset(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    return path


def to_tinted_rgb(frames, tint=(1, 1, 1)):
    palette = np.arange(256, dtype=np.uint8)[:, None] * np.array(tint, np.float32)
    return palette.round().astype(np.uint8).take(frames, axis=0)


def to_ybr(frames):
    return convert_color_space(to_tinted_rgb(np.arange(256)), "RGB", "YBR_FULL").take(frames, axis=0)


def make_compressed_cine(pixels, syntax, photometric, **options):
    def encode(frame):
        Image.fromarray(frame).save(buffer := BytesIO(), **options)
        return buffer.getvalue()

    dataset = make_cine_dataset(
        pixels, "RGB" if pixels.ndim == 4 else photometric, PhotometricInterpretation=photometric
    )
    return encapsulate_frames(dataset, [encode(frame) for frame in pixels], syntax)


def encapsulate_frames(dataset, frames, syntax, **options):
    dataset.PixelData = encapsulate(frames, **options)
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def make_jpeg_cine(pixels, photometric):
    return make_compressed_cine(pixels, uid.JPEGBaseline8Bit, photometric, format="JPEG", quality=90)


def make_rle_cine(frames):
    """Encode each frame as one segment of PackBits rows (PS3.5 G). pydicom's own encoder is pure Python, and slow."""
    header = struct.pack("<2I56x", 1, 64)
    encoded_frames = [header + imagecodecs.packbits_encode(np.ascontiguousarray(frame), axis=1) for frame in frames]
    return encapsulate_frames(make_cine_dataset(frames), encoded_frames, uid.RLELossless)


def make_planar_cine(frames):
    return make_cine_dataset(
        to_tinted_rgb(frames),
        "RGB",
        PlanarConfiguration=1,
        PixelData=np.moveaxis(to_tinted_rgb(frames), 3, 1).tobytes(),
    )


def make_palette_cine(frames):
    order = np.random.default_rng(0).permutation(256)
    dataset = make_cine_dataset(order.astype(np.uint8)[frames], "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", (np.argsort(order) * 257).astype("<u2").tobytes())
    return dataset


def make_anisotropic_cine(frames):
    stretched = np.array([cv2.resize(frame, None, fx=1.5, fy=1, interpolation=cv2.INTER_CUBIC) for frame in frames])
    return make_cine_dataset(
        stretched, SequenceOfUltrasoundRegions=[make_ultrasound_region(stretched.shape, (PIXEL_MM / 15, PIXEL_MM / 10))]
    )


def make_multi_region_cine(frames):
    dummy, ecg = (
        make_ultrasound_region(frames.shape, (0, 0), 0, 0),
        make_ultrasound_region(frames.shape, (0.004, 1), 4, 4),
    )
    return make_cine_dataset(
        frames,
        SequenceOfUltrasoundRegions=[
            dummy,
            ecg,
            make_ultrasound_region(frames.shape),
            make_ultrasound_region(frames.shape),
        ],
    )


def require_program(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def make_converting_writer(program, *options):
    def write(frames, directory):
        require_program(program)
        subprocess.run(
            [
                program,
                *options,
                save_dicom_dataset(make_cine_dataset(frames), directory / "plain"),
                directory / "clip.dcm",
            ],
            check=True,
        )
        return directory / "clip.dcm"

    return write


def write_without_preamble(frames, directory):
    dataset = make_cine_dataset(frames)
    del dataset.file_meta
    dataset.save_as(directory / "IM_0001", implicit_vr=True, little_endian=True)
    return directory / "IM_0001"


def write_anonymised_dicom(frames, directory):
    dataset = make_cine_dataset(frames)
    dataset.save_as(directory / "clip.dcm", enforce_file_format=True)
    for keyword in ("SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID", "Modality", "PatientName", "HeartRate"):
        setattr(dataset, keyword, None)
    dataset.preamble = bytes(128)
    dataset.save_as(directory / "clip.dcm")
    return directory / "clip.dcm"


def write_dicom_stills(frames, directory):
    common_uids = {keyword: uid.generate_uid() for keyword in ("StudyInstanceUID", "SeriesInstanceUID")}
    for index, frame in enumerate(frames):
        still = make_cine_dataset(
            frame[None], SOPClassUID=uid.UltrasoundImageStorage, FrameTime=None, NumberOfFrames=None, **common_uids
        )
        still.InstanceNumber, still.TriggerTime = index + 1, index * 1000 / FPS
        save_dicom_dataset(still, directory / still.SOPInstanceUID)
    return directory


def make_video_writer(name, codec, size=None):
    def write(frames, directory):
        writer = cv2.VideoWriter(
            str(directory / name), cv2.VideoWriter.fourcc(*codec), FPS, size or frames.shape[:0:-1]
        )
        for frame in frames:
            writer.write(to_tinted_rgb(letterbox_frame(frame, size) if size else frame))
        writer.release()
        return directory / name

    return write


def encode_with_ffmpeg(frames, path, *options):
    require_program("ffmpeg")
    size, pixel_format = f"{frames.shape[2]}x{frames.shape[1]}", "gray" if frames.ndim == 3 else "rgb24"
    source = ["-f", "rawvideo", "-pix_fmt", pixel_format, "-s", size, "-r", str(FPS), "-i", "-"]
    subprocess.run(["ffmpeg", "-y", "-v", "error", *source, *options, path], input=frames.tobytes(), check=True)
    return path


def write_h264(frames, directory):
    even = frames[:, : frames.shape[1] // 2 * 2, : frames.shape[2] // 2 * 2]
    return encode_with_ffmpeg(
        even, directory / "clip.mp4", "-c:v", "libx264", "-pix_fmt", "yuv420p", "-movflags", "faststart"
    )


def letterbox_frame(frame, size):
    scale = min(np.divide(size, frame.shape[::-1]))
    fitted = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    padding = np.subtract(size[::-1], fitted.shape)
    return np.pad(fitted, np.column_stack([padding // 2, padding - padding // 2]))


def write_gif_clip(frames, directory):
    first, *rest = map(Image.fromarray, frames)
    first.save(directory / "clip.GIF", save_all=True, append_images=rest, duration=1000 // FPS)
    return directory / "clip.GIF"


def make_image_series_writer(suffix):
    def write(frames, directory):
        for index, frame in enumerate(frames):
            Image.fromarray(frame).save(directory / f"frame {index}{suffix}", quality=92)
        (directory / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0")
        return directory

    return write


def make_itk_writer(name, transform=lambda frames: frames):
    def write(frames, directory):
        pixels = transform(frames)
        image = sitk.GetImageFromArray(pixels, isVector=pixels.shape[-1] == 3)
        image.SetSpacing((PIXEL_MM, PIXEL_MM, 1, 1)[: image.GetDimension()])
        sitk.WriteImage(image, str(directory / f"x{name.lower()}"), useCompression="gz" in name or "mha" in name)
        return (directory / f"x{name.lower()}").rename(directory / f"écho 心臓{name}")

    return write


def write_nifti_with_time(frames, directory):
    image = nibabel.Nifti1Image(frames.T[:, :, None].astype(np.float32) / 255, np.diag([PIXEL_MM, PIXEL_MM, 1, 1]))
    image.header.set_zooms((PIXEL_MM, PIXEL_MM, 1, 1000 / FPS))
    image.header.set_xyzt_units("mm", "msec")
    (directory / "clip.nii.gz").write_bytes(igzip.compress(image.to_bytes(), 1))
    return directory / "clip.nii.gz"


def write_legacy_slicer_sequence(frames, directory):
    header = {
        "kinds": ["list", "domain", "domain", "domain"],
        "space": "right-anterior-superior",
        "space directions": [[np.nan] * 3, [-PIXEL_MM, 0, 0], [0, -PIXEL_MM, 0], [0, 0, 1]],
        "units": ["s", "", "", ""],
        "axis 0 index values": " ".join(str(frame / FPS) for frame in range(len(frames))),
    }
    nrrd.write(str(directory / "clip.seq.nrrd"), frames.transpose(0, 2, 1)[..., None], header, compression_level=1)
    return directory / "clip.seq.nrrd"


def make_dicom_writer(make_dataset):
    return lambda frames, directory: save_dicom_dataset(make_dataset(frames), directory / "Écho (1).DCM")


# The words in a name say what the format loses: "lossy" pixels, "no mm", "no times".
FORMAT_WRITERS = {
    "DICOM": make_dicom_writer(make_cine_dataset),
    "DICOM MONOCHROME1": make_dicom_writer(lambda frames: make_cine_dataset(~frames, "MONOCHROME1")),
    "DICOM 12 bits": make_dicom_writer(lambda frames: make_cine_dataset(frames.astype(np.uint16) * 16, bits=12)),
    "DICOM 12 bits MONOCHROME1": make_dicom_writer(
        lambda frames: make_cine_dataset(4095 - frames.astype(np.uint16) * 16, "MONOCHROME1", 12)
    ),
    "DICOM 16 bits signed": make_dicom_writer(
        lambda frames: make_cine_dataset((frames.astype(int) * 257 - 32768).astype(np.int16), bits=16)
    ),
    "DICOM RGB": make_dicom_writer(lambda frames: make_cine_dataset(to_tinted_rgb(frames), "RGB")),
    "DICOM planar RGB": make_dicom_writer(make_planar_cine),
    "DICOM YBR": make_dicom_writer(lambda frames: make_cine_dataset(to_ybr(frames), "YBR_FULL")),
    "DICOM YBR called RGB": make_dicom_writer(lambda frames: make_cine_dataset(to_ybr(frames), "RGB")),
    "DICOM palette": make_dicom_writer(make_palette_cine),
    "DICOM tinted, lossy": make_dicom_writer(
        lambda frames: make_cine_dataset(to_tinted_rgb(frames, (1, 0.8, 0.45)), "RGB")
    ),
    "DICOM RLE": make_dicom_writer(make_rle_cine),
    "DICOM JPEG grey, lossy": make_dicom_writer(lambda frames: make_jpeg_cine(frames, "MONOCHROME2")),
    "DICOM JPEG colour, lossy": make_dicom_writer(lambda frames: make_jpeg_cine(to_tinted_rgb(frames), "YBR_FULL_422")),
    "DICOM JPEG called RGB, lossy": make_dicom_writer(lambda frames: make_jpeg_cine(to_tinted_rgb(frames), "RGB")),
    "DICOM JPEG 2000": make_dicom_writer(
        lambda frames: make_compressed_cine(frames, uid.JPEG2000Lossless, "MONOCHROME2", format="JPEG2000", no_jp2=True)
    ),
    "DICOM lossless JPEG": make_converting_writer("dcmcjpeg", "+e1"),
    "DICOM JPEG-LS": make_converting_writer("dcmcjpls"),
    "DICOM big endian": make_converting_writer("dcmconv", "+tb"),
    "DICOM deflated": make_converting_writer("dcmconv", "+td"),
    "DICOM FrameTimeVector": make_dicom_writer(
        lambda frames: make_cine_dataset(frames, FrameTime=None, FrameTimeVector=[0] + [40] * (len(frames) - 1))
    ),
    "DICOM CineRate": make_dicom_writer(lambda frames: make_cine_dataset(frames, FrameTime=None, CineRate=FPS)),
    "DICOM, no times": make_dicom_writer(lambda frames: make_cine_dataset(frames, FrameTime=None)),
    "DICOM several regions": make_dicom_writer(make_multi_region_cine),
    "DICOM negative deltas": make_dicom_writer(
        lambda frames: make_cine_dataset(
            frames, SequenceOfUltrasoundRegions=[make_ultrasound_region(frames.shape, (-0.08, -0.08))]
        )
    ),
    "DICOM oblong pixels, lossy": make_dicom_writer(make_anisotropic_cine),
    "DICOM PixelSpacing": make_dicom_writer(
        lambda frames: make_cine_dataset(frames, SequenceOfUltrasoundRegions=None, PixelSpacing=[PIXEL_MM] * 2)
    ),
    "DICOM stale region, no mm": make_dicom_writer(
        lambda frames: make_cine_dataset(frames, SequenceOfUltrasoundRegions=[make_ultrasound_region((1, 1200, 1600))])
    ),
    "DICOM without preamble": write_without_preamble,
    "DICOM anonymised": write_anonymised_dicom,
    "DICOM stills": write_dicom_stills,
    "AVI, lossy, no mm": make_video_writer("clip.AVI", "MJPG"),
    "MP4, lossy, no mm": make_video_writer("écho 心臓.mp4", "mp4v"),
    "MP4 H.264, lossy, no mm": write_h264,
    "MOV, lossy, no mm": make_video_writer("clip.mov", "mp4v"),
    "AVI 112, lossy, no mm": make_video_writer("clip.avi", "MJPG", (112, 112)),
    "MP4 full HD, lossy, no mm": make_video_writer("clip.mp4", "mp4v", (1920, 1080)),
    "GIF, no mm": write_gif_clip,
    "PNG folder, no mm, no times": make_image_series_writer(".png"),
    "JPEG folder, lossy, no mm, no times": make_image_series_writer(".JPG"),
    "NRRD, no times": make_itk_writer(".nrrd"),
    "NRRD floats, no times": make_itk_writer(".NRRD", lambda frames: frames / 255),
    "NRRD x y 1 t, no times": make_itk_writer(".nrrd", lambda frames: frames[:, None]),
    "NRRD colour, no times": make_itk_writer(".nrrd", to_tinted_rgb),
    "NRRD older sequence": write_legacy_slicer_sequence,
    "NIfTI, no times": make_itk_writer(".nii.gz"),
    "NIfTI 16 bits, no times": make_itk_writer(".NII", lambda frames: frames.astype(np.int16) * 100),
    "NIfTI colour, no times": make_itk_writer(".nii", to_tinted_rgb),
    "NIfTI x y 1 t": write_nifti_with_time,
    "MetaImage, no times": make_itk_writer(".mha"),
    "MetaImage x y 1 t floats, no times": make_itk_writer(".MHA", lambda frames: frames[:, None].astype(np.float32)),
}


def write_in_format(format_name, frames, directory):
    return FORMAT_WRITERS[format_name](frames, directory)


def assert_matches_reference(format_name, result, reference):
    assert result.ef_percent == pytest.approx(reference.ef_percent, abs=3 if "lossy" in format_name else 1), (
        result.reasons
    )
    for volume in ("edv_ml", "esv_ml"):
        assert getattr(result, volume) == (
            None if "no mm" in format_name else pytest.approx(getattr(reference, volume), rel=0.08)
        )
    times = result.acquisition.frame_times_s
    assert times is None if "no times" in format_name else np.median(np.diff(times)) == pytest.approx(1 / FPS, rel=0.01)
