"""Which segment of a mask file is the cavity, and how much memory reading and writing masks takes."""

import hashlib
import tracemalloc
from dataclasses import replace

import nrrd
import numpy as np
import pydicom
import pytest

from LVEFEstimatorLib import Acquisition, Clip, InputError, analyze_masks
from LVEFEstimatorLib.core.clip import ClipSource
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.structures import LV_CAVITY, MYOCARDIUM
from LVEFEstimatorLib.export.dicom_common import make_dicom_dataset
from LVEFEstimatorLib.export.dicom_seg import write_dicom_seg
from LVEFEstimatorLib.export.nrrd_files import write_label_sequence, write_segmentation
from LVEFEstimatorLib.io.masks import read_masks
from support.file_variants import make_cine_dataset
from support.phantoms import make_phantom_analysis

TISSUE_CODE = ("85756007", "SCT", "Tissue")
VENTRICLE_CODE = ("87878005", "SCT", "Left ventricle")


@pytest.fixture(scope="module")
def analysis():
    """A phantom whose label 1, which the tests rename, is a wall around the true cavity of label 2."""
    phantom = make_phantom_analysis(1)
    wall = (np.roll(phantom.masks, 9, axis=2) | np.roll(phantom.masks, -9, axis=2)) & ~phantom.masks
    return replace(phantom, segmentation={LV_CAVITY: MaskSequence.from_array(wall), MYOCARDIUM: phantom.cavity})


@pytest.fixture(scope="module")
def labels(analysis):
    return (analysis.masks + 2 * analysis.segmentation[MYOCARDIUM].to_array()).astype(np.uint8)


@pytest.fixture(scope="module")
def image_header():
    return make_cine_dataset(np.zeros((2, 8, 8), np.uint8))


@pytest.fixture
def write_seg_nrrd(labels, tmp_path):
    def write(*names, codes=(TISSUE_CODE, TISSUE_CODE), voxels=labels, **fields):
        header = {}
        for index, (name, (value, scheme, meaning)) in enumerate(zip(names, codes, strict=False)):
            terminology = f"General~SCT^85756007^Tissue~{scheme}^{value}^{meaning}~^^~Anatomic codes~^^~^^"
            segment = {"ID": f"Segment_{index + 1}", "Name": name, "LabelValue": index + 1, "Layer": 0}
            segment["Tags"] = f"Segmentation.Status:inprogress|TerminologyEntry:{terminology}|"
            header |= {f"Segment{index}_{key}": str(value) for key, value in segment.items()}
        path = tmp_path / "drawn.seg.nrrd"
        nrrd.write(str(path), voxels, header | fields, compression_level=1, index_order="C")
        return path

    return write


@pytest.fixture
def write_foreign_dicom_seg(analysis, image_header, tmp_path):
    def write(*names, codes=(TISSUE_CODE, TISSUE_CODE)):
        write_dicom_seg(analysis, image_header, path := tmp_path / "drawn.dcm")
        dataset = pydicom.dcmread(path)
        dataset.remove_private_tags()
        for segment, name, code in zip(dataset.SegmentSequence, names, codes, strict=True):
            segment.update(make_dicom_dataset(SegmentLabel=name, SegmentedPropertyTypeCodeSequence=code))
        dataset.save_as(path)
        return path

    return write


@pytest.fixture(params=["write_seg_nrrd", "write_foreign_dicom_seg"])
def write_mask_file(request):
    return request.getfixturevalue(request.param)


def read_cavity_label(path, labels):
    """Return the label whose pixels were read as the cavity."""
    cavity = read_masks(path, labels.shape, ClipSource()).cavity.to_array()
    (label,) = (label for label in (1, 2) if np.array_equal(cavity, labels == label))
    return label


def test_the_ef_is_that_of_the_segment_named_cavity_and_not_of_label_1(analysis, labels, write_mask_file):
    path = write_mask_file("Myocardium", "Left ventricular cavity")
    imported = analyze_masks(Clip(np.zeros_like(labels), analysis.acquisition), path)
    assert imported.measurement.ef_percent == analysis.measurement.ef_percent


@pytest.mark.parametrize(
    "names",
    [
        ("LV myocardium", "LV"),
        ("LV wall", "LV cavity"),
        ("Left ventricle wall", "left ventricle"),
        ("epicardium", "endocardium"),
        ("LV_epi", "LV_endo"),
        ("LVEpi", "LVEndo"),
        ("LA", "blood pool"),
        ("RV cavity", "Cavity"),
        ("RightVentricle", "leftVentricle"),
        ("Left atrial blood pool", "LV blood pool incl. papillary muscles"),
        ("Segment_1", "lv"),
        ("Papillary muscles", "LV cavity + papillary muscles"),
        ("LV apex", "LV cavity to mitral annulus"),
        ("Wall", "LV endocardial wall"),
        ("LV septum", "LV (Sept 2024)"),
    ],
    ids=" and ".join,
)
def test_the_cavity_is_identified_by_its_usual_names(labels, write_seg_nrrd, names):
    assert read_cavity_label(write_seg_nrrd(*names), labels) == 2


@pytest.mark.parametrize(
    ("names", "codes"),
    [
        (("LV", "Segment_2"), (TISSUE_CODE, LV_CAVITY.type_code)),
        (("LV", "Segment_2"), (TISSUE_CODE, VENTRICLE_CODE)),
        (("Segment_1", "Segment_2"), (TISSUE_CODE, ("T-32600", "SRT", "Left Ventricle"))),
        (("Wall", "Segment_2"), (VENTRICLE_CODE, VENTRICLE_CODE)),
        (("Segment_1", "Endo"), (VENTRICLE_CODE, VENTRICLE_CODE)),
        (("LV", "LV"), (MYOCARDIUM.type_code, TISSUE_CODE)),
    ],
)
def test_a_code_takes_precedence_and_a_name_breaks_a_tie(labels, write_mask_file, names, codes):
    assert read_cavity_label(write_mask_file(*names, codes=codes), labels) == 2


@pytest.mark.parametrize(
    ("names", "codes"),
    [
        (("LV", "LV cavity"), (TISSUE_CODE, TISSUE_CODE)),
        (("Left ventricle", "LV_endo"), (TISSUE_CODE, TISSUE_CODE)),
        (("Left ventricle", "Cavity of the left ventricle"), (VENTRICLE_CODE, TISSUE_CODE)),
        (("Left ventricle", "Cavity"), (VENTRICLE_CODE, TISSUE_CODE)),
        (("Myocardium", "Left ventricular cavity"), (LV_CAVITY.type_code, TISSUE_CODE)),
        (("Segment_1", "LV cavity"), (TISSUE_CODE, ("74281007", "SCT", "Myocardium"))),
        (("Segment_1", "LV, no papillary muscles"), (TISSUE_CODE, TISSUE_CODE)),
    ],
)
def test_an_explicit_cavity_name_outranks_the_ventricle_and_a_stale_code(labels, write_mask_file, names, codes):
    assert read_cavity_label(write_mask_file(*names, codes=codes), labels) == 2


def test_an_exported_segment_that_was_renamed_as_a_wall_yields_to_one_named_cavity(labels, write_seg_nrrd):
    path = write_seg_nrrd("Myocardium", "Left ventricular cavity", Segment0_ID=LV_CAVITY.segment_id)
    assert read_cavity_label(path, labels) == 2


def test_an_empty_segment_does_not_make_a_file_ambiguous(labels, write_seg_nrrd):
    assert read_cavity_label(write_seg_nrrd("Segment_1", "Segment_2", voxels=labels % 2), labels) == 1


def test_an_empty_cavity_beside_a_painted_segment_is_refused(labels, write_seg_nrrd):
    path = write_seg_nrrd(LV_CAVITY.name, "Segment_2", voxels=labels & 2, Segment0_ID=LV_CAVITY.segment_id)
    with pytest.raises(InputError, match="must be label 1, but the file has only others, up to 2"):
        read_cavity_label(path, labels)


def test_segments_without_label_values_are_numbered_in_order(labels, tmp_path):
    header = {"Segment0_Name": "Myocardium", "Segment1_Name": "LV cavity"}
    nrrd.write(str(path := tmp_path / "drawn.seg.nrrd"), labels, header, compression_level=1, index_order="C")
    assert read_cavity_label(path, labels) == 2


def test_the_segment_id_takes_precedence_over_codes_and_names(labels, write_seg_nrrd):
    path = write_seg_nrrd("LV", "my wall", codes=(VENTRICLE_CODE, TISSUE_CODE), Segment1_ID=LV_CAVITY.segment_id)
    assert read_cavity_label(path, labels) == 2


@pytest.mark.parametrize(
    "names",
    [("LV reader 1", "LV reader 2"), ("Myocardium", "LA"), ("Myocardium", "Segment_2"), ("Segment_1", "Segment_2")],
    ids=" and ".join,
)
def test_an_ambiguous_file_is_refused_with_its_segments_and_the_remedy(labels, write_mask_file, names):
    with pytest.raises(InputError, match='"{}" .*"{}" .*Name the cavity\'s segment "LV cavity"'.format(*names)):
        read_cavity_label(write_mask_file(*names), labels)


def test_a_dicom_label_map_is_refused_with_the_remedy(labels, write_foreign_dicom_seg):
    dataset = pydicom.dcmread(path := write_foreign_dicom_seg("Myocardium", "LV cavity"))
    dataset.SOPClassUID, dataset.SegmentationType = "1.2.840.10008.5.1.4.1.1.66.7", "LABELMAP"
    dataset.save_as(path)
    with pytest.raises(InputError, match="Save it with the segmentation type BINARY"):
        read_cavity_label(path, labels)


def test_a_file_whose_only_segment_is_another_structure_is_refused(labels, write_seg_nrrd):
    with pytest.raises(InputError, match="No segment is identified as the left ventricular cavity"):
        read_cavity_label(write_seg_nrrd("Myocardium", voxels=labels % 2), labels)


@pytest.mark.parametrize("names", [(), ("Segment_1",), ("Herz",), ("Segment_1", "LA")], ids=str)
def test_label_1_is_the_cavity_where_no_name_says_otherwise(labels, write_seg_nrrd, names):
    assert read_cavity_label(write_seg_nrrd(*names), labels) == 1


def test_a_cropped_segmentation_with_layers_is_read_on_the_clips_grid(labels, write_seg_nrrd):
    frame_count, row_count, column_count = labels.shape
    labels = labels * (np.arange(frame_count) > 1)[:, None, None]
    geometry = f"1;0;0;0;0;1;0;0;0;0;1;0;0;0;0;1;0;{column_count - 1};0;{row_count - 1};0;{frame_count - 1};"
    path = write_seg_nrrd(
        *("Epicardium", "Endocardium"),
        voxels=np.stack([labels > 0, labels == 2], axis=-1)[2:, 5:-3, 7:-4].astype(np.uint8),
        kinds=["list", "domain", "domain", "domain"],
        Segment1_Layer="1",
        Segment1_LabelValue="1",
        Segmentation_ConversionParameters=f"Reference image geometry|{geometry}|Grid&",
        Segmentation_ReferenceImageExtentOffset="7 5 2",
    )
    assert read_cavity_label(path, labels) == 2


@pytest.mark.parametrize(("segment_id", "name"), [("Segment_2", "LV"), (MYOCARDIUM.segment_id, MYOCARDIUM.name)])
def test_a_segment_that_the_user_added_is_no_structure_and_no_change(analysis, labels, tmp_path, segment_id, name):
    exported = replace(analysis, segmentation={LV_CAVITY: analysis.cavity})
    write_segmentation(exported, path := tmp_path / "masks.seg.nrrd")
    header = nrrd.read_header(str(path)) | {
        "Segment1_ID": segment_id,
        "Segment1_Name": name,
        "Segment1_LabelValue": "2",
    }
    nrrd.write(str(path), labels, header, compression_level=1, index_order="C")
    mask_file = read_masks(path, labels.shape, ClipSource())
    assert mask_file.segmentation == exported.segmentation
    assert mask_file.is_unmodified


def test_the_checksum_is_that_of_all_frames_bits_without_padding_between_them():
    masks = np.random.default_rng(0).random((11, 5, 7)) > 0.5
    assert MaskSequence.from_array(masks).sha256 == hashlib.sha256(np.packbits(masks)).hexdigest()


@pytest.mark.parametrize("file_name", ["masks.seg.nrrd", "labels.seq.nrrd", "masks.seg.dcm"])
def test_masks_are_written_and_read_without_expanding_all_frames(analysis, image_header, tmp_path, file_name):
    frame_shape = 1000, 1000
    masks = MaskSequence(frame_shape, analysis.cavity.packed_masks * 3)
    large = replace(analysis, segmentation={LV_CAVITY: masks}, acquisition=Acquisition())
    large = replace(large, measurement=replace(analysis.measurement, acquisition=large.acquisition))
    write = {
        "masks.seg.nrrd": write_segmentation,
        "labels.seq.nrrd": write_label_sequence,
        "masks.seg.dcm": lambda analysis, path: write_dicom_seg(analysis, image_header, path),
    }[file_name]
    tracemalloc.start()
    try:
        write(large, tmp_path / file_name)
        is_unmodified = read_masks(tmp_path / file_name, masks.shape, ClipSource()).is_unmodified
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert is_unmodified
    assert peak_bytes < 0.5 * np.prod(masks.shape)
