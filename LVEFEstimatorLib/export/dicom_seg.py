"""Write masks as a DICOM Segmentation (PS3.3 A.51), each of whose frames references its frame of the clip.

highdicom writes none for a cine without a frame of reference, which is most ultrasound. No patient geometry is made up.
"""

import json
from itertools import chain, product
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, uid
from pydicom.tag import Tag

from ..core.mask_sequence import find_occluded_masks, pack_mask_bits
from ..core.structures import CATEGORY_CODE, LV_CAVITY, Structure
from ..io.dicom.segmentation import PRIVATE_CREATOR, PRIVATE_GROUP, RECORD_ELEMENT
from ..measurement.analysis import Analysis
from ..utils.version import __version__
from . import dicom_common
from .dicom_common import get_instance_uids, make_dicom_dataset, make_image_reference
from .file_names import SOFTWARE_NAME

_SERIES_NUMBER = 300
_SEGMENTATION_CODE = ("113076", "DCM", "Segmentation")
_SOURCE_IMAGE_CODE = ("121322", "DCM", "Source image for image processing operation")
_ARTIFICIAL_INTELLIGENCE_CODE = ("123110", "DCM", "Artificial Intelligence")
_DIMENSIONS = {
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
    "TemporalPositionIndex": "FrameContentSequence",
}


def write_dicom_seg(analysis: Analysis, image: Dataset, path: Path) -> None:
    """Write a segment for each structure. `image` is the header of the clip, or of any of its stills."""
    instance_uids, structures = get_instance_uids(analysis, image), analysis.structures
    # PS3.3 C.8.20.2.4: segment numbers count up from 1, so they can differ from the labels.
    frame_keys = list(product(range(1, len(structures) + 1), range(len(analysis.cavity))))
    has_overlap = any(find_occluded_masks(analysis.segmentation, structure) for structure in structures[1:])
    organization = {"DimensionOrganizationUID": uid.generate_uid(None)}
    references = [make_image_reference(image, instance_uid) for instance_uid in instance_uids]
    dataset = dicom_common.create_dicom_instance(
        uid.SegmentationStorage,
        image,
        Modality="SEG",
        SeriesNumber=_SERIES_NUMBER,
        ImageType=["DERIVED", "PRIMARY"],
        SeriesDescription=LV_CAVITY.name if len(structures) == 1 else "Cardiac structures",
        ContentLabel="LV_CAVITY" if len(structures) == 1 else "HEART",
        ContentDescription=dicom_common.RESEARCH_USE_DISCLAIMER,
        ContentCreatorName="",
        SegmentationType="BINARY",
        SegmentsOverlap="YES" if has_overlap else "NO",
        SegmentSequence=[_make_segment_item(analysis, *item) for item in enumerate(structures, start=1)],
        # PS3.3 C.8.20.2.2: an object that is derived from a lossy image is marked as lossy.
        LossyImageCompression="01" if image.get("LossyImageCompression") == "01" else "00",
        ReferencedSeriesSequence=make_dicom_dataset(
            SeriesInstanceUID=image.SeriesInstanceUID, ReferencedInstanceSequence=references
        ),
        DimensionOrganizationSequence=make_dicom_dataset(**organization),
        DimensionIndexSequence=[
            make_dicom_dataset(DimensionIndexPointer=Tag(index), FunctionalGroupPointer=Tag(group), **organization)
            for index, group in _DIMENSIONS.items()
        ],
        SharedFunctionalGroupsSequence=Dataset(),
        PerFrameFunctionalGroupsSequence=[_make_functional_groups(image, instance_uids, *key) for key in frame_keys],
    )
    dataset.update(dicom_common.make_image_elements((len(frame_keys), *analysis.cavity.frame_shape), 1))
    block = dataset.private_block(PRIVATE_GROUP, PRIVATE_CREATOR, create=True)
    block.add_new(RECORD_ELEMENT, "UT", json.dumps(analysis.to_embedded_record()))
    masks = chain.from_iterable(analysis.segmentation[structure] for structure in structures)
    dicom_common.save_with_pixel_data(dataset, pack_mask_bits(masks, "little"), path)


def _make_functional_groups(image: Dataset, instance_uids: tuple[str, ...], segment_number: int, frame: int) -> Dataset:
    instance_uid = instance_uids[frame if len(instance_uids) > 1 else 0]
    source = make_image_reference(image, instance_uid, PurposeOfReferenceCodeSequence=_SOURCE_IMAGE_CODE)
    source.SpatialLocationsPreserved = "YES"
    if len(instance_uids) == 1 and "NumberOfFrames" in image:
        source.ReferencedFrameNumber = frame + 1
    derivation = make_dicom_dataset(SourceImageSequence=source, DerivationCodeSequence=_SEGMENTATION_CODE)
    content = make_dicom_dataset(TemporalPositionIndex=frame + 1, DimensionIndexValues=[segment_number, frame + 1])
    segment = make_dicom_dataset(ReferencedSegmentNumber=segment_number)
    return make_dicom_dataset(
        DerivationImageSequence=derivation, FrameContentSequence=content, SegmentIdentificationSequence=segment
    )


def _encode_cielab(colour_rgb: tuple[float, float, float]) -> list[int]:
    """Convert sRGB to CIELab in steps of 0.1, scaled to 16 bits as in PS3.3 C.10.7.1.1."""
    lab = cv2.cvtColor(np.array([[colour_rgb]], np.float32), cv2.COLOR_RGB2Lab)[0, 0]
    lightness, *chroma = lab.astype(float).round(1).tolist()
    return [round(lightness * 655.35), *(round((value + 128) * 257) for value in chroma)]


def _make_segment_item(analysis: Analysis, segment_number: int, structure: Structure) -> Dataset:
    segment = make_dicom_dataset(
        SegmentNumber=segment_number,
        SegmentLabel=structure.name,
        SegmentedPropertyCategoryCodeSequence=CATEGORY_CODE,
        SegmentedPropertyTypeCodeSequence=structure.type_code,
        AnatomicRegionSequence=structure.region_code,
        RecommendedDisplayCIELabValue=_encode_cielab(structure.colour_rgb),
        SegmentAlgorithmType="MANUAL",
    )
    if checksum := analysis.provenance.model_sha256:
        has_overrides = structure == LV_CAVITY and analysis.overrides.has_corrections
        is_corrected = has_overrides or analysis.get_corrections(structure).changed_frames
        segment.SegmentAlgorithmType = "SEMIAUTOMATIC" if is_corrected else "AUTOMATIC"
        segment.SegmentAlgorithmName = SOFTWARE_NAME
        algorithm = make_dicom_dataset(
            AlgorithmFamilyCodeSequence=_ARTIFICIAL_INTELLIGENCE_CODE,
            AlgorithmName=SOFTWARE_NAME,
            AlgorithmVersion=__version__,
            AlgorithmParameters=f"Model {analysis.provenance.model_name}, SHA-256 {checksum}",
        )
        segment.SegmentationAlgorithmIdentificationSequence = [algorithm]
    return segment
