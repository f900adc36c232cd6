"""The anatomical structures that can be segmented, with their labels, names, DICOM codes and colours."""

from dataclasses import dataclass
from typing import NamedTuple


class DicomCode(NamedTuple):
    value: str
    scheme: str
    meaning: str


@dataclass(frozen=True)
class Structure:
    segment_id: str
    """Identifies its segment in Slicer and in .seg.nrrd files, and is its key in stored records."""
    label: int
    """Its value in a label map, where the lower label wins an overlap, and its class index in a network's output."""
    name: str
    type_code: DicomCode
    region_code: DicomCode
    """Slicer's terminology uses this code, because it has the ventricle but not its cavity."""
    colour_rgb: tuple[float, float, float]
    is_solid: bool = True
    """Whether its mask is a single region without holes. A wall is not: it can be a ring, or have gaps."""

    @property
    def slicer_terminology(self) -> str:
        category, region = (f"{code.scheme}^{code.value}^{code.meaning}" for code in (CATEGORY_CODE, self.region_code))
        return (
            f"Segmentation category and type - DICOM master list~{category}~{region}~^^"
            "~Anatomic codes - DICOM master list~^^~^^"
        )


CATEGORY_CODE = DicomCode("123037004", "SCT", "Anatomical Structure")
VENTRICLE_CODE = DicomCode("87878005", "SCT", "Left ventricle")
_CAVITY_CODE = DicomCode("9466", "FMA", "Cavity of left ventricle")
_MYOCARDIUM_CODE = DicomCode("49848007", "SCT", "Left ventricle myocardium")
_ATRIUM_CODE = DicomCode("82471001", "SCT", "Left atrium")

LV_CAVITY = Structure("LeftVentricle", 1, "Left ventricular cavity", _CAVITY_CODE, VENTRICLE_CODE, (0.2, 0.85, 0.55))
MYOCARDIUM = Structure(
    "Myocardium", 2, "Myocardium", _MYOCARDIUM_CODE, _MYOCARDIUM_CODE, (0.9, 0.45, 0.4), is_solid=False
)
LEFT_ATRIUM = Structure("LeftAtrium", 3, "Left atrium", _ATRIUM_CODE, _ATRIUM_CODE, (0.4, 0.6, 1.0))
STRUCTURES = [LV_CAVITY, MYOCARDIUM, LEFT_ATRIUM]


def find_structure(segment_id: str) -> Structure | None:
    return next((structure for structure in STRUCTURES if structure.segment_id == segment_id), None)
