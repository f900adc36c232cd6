"""NIfTI, MetaImage and NRRD files give the values and the geometry that ITK finds in them."""

import gzip
import subprocess
import sys
import zipfile

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from LVEFEstimatorLib import InputError, read_clip
from LVEFEstimatorLib.io.volumes.reader import open_stack

VALUES = np.random.default_rng(0).integers(120, size=(5, 34, 41))
ROTATIONS = Rotation.random(2, random_state=0).as_matrix()


def assert_matches_itk(path):
    image, stack = sitk.ReadImage(str(path)), open_stack(path)
    assert np.allclose(list(stack.decode_frames()), sitk.GetArrayFromImage(image).squeeze(), rtol=1e-6)
    assert stack.spacing_mm == pytest.approx(image.GetSpacing()[:2])
    if image.GetDimension() == 3:
        axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        assert stack.placement.axes == pytest.approx(axes.T.ravel(), abs=1e-5)
        assert stack.placement.origin == pytest.approx(image.GetOrigin(), abs=1e-4)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mha", "a.mhd", "a.nrrd", "a.nhdr"])
def test_what_itk_writes_is_read_as_itk_reads_it(name, tmp_path):
    for index, dtype in enumerate(("u1", "i1", "u2", "i2", "u4", "i4", "i8", "f4", "f8", "colour")):
        values = (
            np.stack([VALUES, VALUES + 1, VALUES + 9], -1).astype("u1") if dtype == "colour" else VALUES.astype(dtype)
        )
        image = sitk.GetImageFromArray(values, isVector=dtype == "colour")
        image.SetSpacing((0.3, 0.45, 2))
        image.SetOrigin((5, -7, 11))
        image.SetDirection((ROTATIONS[0] * (1, 1, (-1) ** index)).ravel())
        sitk.WriteImage(image, str(tmp_path / name), useCompression=index % 2 == 0)
        assert_matches_itk(tmp_path / name)


@pytest.mark.parametrize(("qform", "sform"), [(0, 0), (1, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 1), (2, 2)])
def test_the_nifti_transform_is_the_one_that_itk_chooses(qform, sform, tmp_path):
    image = nibabel.Nifti1Image(VALUES.T.astype(">i2"), None, nibabel.Nifti1Header(endianness=">"), dtype=">i2")
    for rotation, origin, code, set_form in zip(
        ROTATIONS, ((1, 2, 3), (-9, 8, 7)), (sform, qform), (image.set_sform, image.set_qform), strict=True
    ):
        set_form(nibabel.affines.from_matvec(rotation * (0.3, 0.45, 2), origin), code)
    image.header.set_slope_inter(0.5, 3)
    nibabel.save(image, tmp_path / "a.nii")
    assert_matches_itk(tmp_path / "a.nii")


@pytest.mark.parametrize(
    ("lines", "files"),
    [
        ("HeaderSize = 7\nElementDataFile = all of it.raw", {"all of it.raw": slice(None)}),
        ("HeaderSize = -1\nElementDataFile = all.raw", {"all.raw": slice(None)}),
        ("ElementDataFile = LIST\n0.raw\n1.raw\n2.raw\n3.raw\n4.raw", {f"{index}.raw": index for index in range(5)}),
        ("ElementDataFile = %02d.raw 1 5 1", {f"0{index + 1}.raw": index for index in range(5)}),
    ],
    ids=["skipped bytes", "last bytes", "list", "pattern"],
)
def test_a_metaimage_header_finds_its_pixels(lines, files, tmp_path):
    for name, frame_range in files.items():
        (tmp_path / name).write_bytes(bytes(7 * ("HeaderSize" in lines)) + VALUES[frame_range].astype(">u2").tobytes())
    common_lines = (
        "ObjectType = Image\nNDims = 3\nDimSize = 41 34 5\nElementType = MET_USHORT\nElementByteOrderMSB = True\n"
    )
    (tmp_path / "a.mhd").write_text(f"{common_lines}ElementSize = 0.3 0.4 2\nPosition = 1 2 3\n{lines}\n")
    assert np.array_equal(read_clip(tmp_path / "a.mhd").frames, VALUES)
    assert_matches_itk(tmp_path / "a.mhd")
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match=f"{name} does not exist"):
        read_clip(tmp_path / "a.mhd")


def test_a_detached_data_file_may_have_a_non_ascii_name(tmp_path):
    (tmp_path / "Zoë 心臓.raw").write_bytes(VALUES.astype("u1").tobytes())
    headers = {
        "a.mhd": "NDims = 3\nDimSize = 41 34 5\nElementType = MET_UCHAR\nElementDataFile = Zoë 心臓.raw\n",
        "a.nhdr": "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 41 34 5\nencoding: raw\ndata file: Zoë 心臓.raw\n",
    }
    for name, text in headers.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
        assert np.array_equal(read_clip(tmp_path / name).frames, VALUES)


def test_a_big_endian_nrrd_is_read(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), VALUES.astype(">i2"), index_order="C")
    assert np.array_equal(read_clip(tmp_path / "a.nrrd").frames, VALUES)


def write_nifti(path, values, **fields):
    """Write `values` with header fields that nibabel would correct on saving."""
    data = nibabel.Nifti1Image(values, np.diag([0.3, 0.45, 2, 1])).to_bytes()
    header = nibabel.Nifti1Header(data[:348])
    for name, value in fields.items():
        header[name] = value
    path.write_bytes(header.binaryblock + data[348:])
    return path


def test_a_nifti_with_a_zero_qfac_and_a_rounded_quaternion_is_read_as_itk_reads_it(tmp_path):
    fields = {"pixdim": [0, 0.3, 0.45, 2, 1, 1, 1, 1], "quatern_b": 0.7072, "quatern_c": 0.7072}
    assert_matches_itk(write_nifti(tmp_path / "a.nii", VALUES.T.astype("u1"), qform_code=1, sform_code=0, **fields))


def test_the_fifth_axis_of_a_nifti_holds_colour_planes(tmp_path):
    values = np.stack([VALUES, VALUES + 1, VALUES + 9], -1).astype("u1")
    path = write_nifti(tmp_path / "a.nii", values.transpose(2, 1, 0, 3)[:, :, :, None])
    assert np.array_equal(list(open_stack(path).decode_frames()), values)


@pytest.mark.parametrize("datatype", [1, 32, 1536, 999], ids=["bits", "complex", "float128", "undefined"])
def test_a_nifti_with_an_unsupported_datatype_is_rejected(datatype, tmp_path):
    with pytest.raises(InputError, match=f"its datatype is {datatype}"):
        read_clip(write_nifti(tmp_path / "a.nii", VALUES.T.astype("u1"), datatype=datatype))


def test_a_truncated_nifti_reports_its_readable_frame_count(tmp_path):
    path = write_nifti(tmp_path / "a.nii", VALUES.T.astype("i2"))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="only 4 of its 5 frames"):
        read_clip(path)


def test_the_gzip_checksum_of_a_nifti_is_verified_whatever_its_suffix(tmp_path):
    path = write_nifti(tmp_path / "a.nii", VALUES.T.astype("u1"))
    path.write_bytes(data := gzip.compress(path.read_bytes()))
    assert np.array_equal(read_clip(path).frames, VALUES)
    path.write_bytes(data[:-8] + bytes(4) + data[-4:])
    with pytest.raises(InputError, match="CRC"):
        read_clip(path)


def test_nibabel_is_not_imported_for_other_formats(root, tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), VALUES.astype("u1"), index_order="C")
    code = "import sys, LVEFEstimatorLib as lvef; lvef.read_clip(sys.argv[1]); print('nibabel' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.nrrd"], cwd=root).strip() == b"False"


def test_a_header_in_a_zip_file_finds_its_data_in_a_subdirectory(tmp_path):
    header = "NDims = 3\nDimSize = 41 34 5\nElementType = MET_UCHAR\nElementDataFile = data/pixels.raw\n"
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("study/a.mhd", header)
        archive.writestr("study/data/pixels.raw", VALUES.astype("u1").tobytes())
    assert np.array_equal(read_clip(tmp_path / "a.zip" / "study" / "a.mhd").frames, VALUES)
