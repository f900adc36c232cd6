"""Which files to write besides those that every result has."""

from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

from . import file_names

# Each option, and the files that show that a result was written with it.
_FILE_NAMES_BY_OPTION = {
    "dicom_seg": (file_names.DICOM_SEG,),
    "images": (file_names.LABEL_SEQUENCE,),
    "picture": (file_names.OVERVIEW,),
    "dicom_sr": (file_names.DICOM_SR,),
    "figure": file_names.FIGURES,
    "gif": (file_names.GIF, file_names.TWO_CHAMBER_PREFIX + file_names.GIF),
}


@dataclass(frozen=True)
class Extras:
    """Files to write besides the result, the masks and the tables. It is false if it asks for none."""

    dicom_seg: bool = False
    images: bool = False
    picture: bool = False
    """The overview as PNG."""
    moved_sources: tuple[Path, ...] = ()
    """Further paths at which to look for the clip's DICOM file."""
    preview: bool = False
    """The small image for a cohort's report."""
    _: KW_ONLY
    dicom_sr: bool = False
    figure: bool = False
    """The overview as SVG and PDF."""
    gif: bool = False

    @classmethod
    def from_directory(cls, directory: Path, moved_sources: tuple[Path, ...] = ()) -> "Extras":
        """Return the options that write the files in `directory` again."""
        names_by_option = _FILE_NAMES_BY_OPTION.items()
        options = {option: any((directory / name).exists() for name in names) for option, names in names_by_option}
        return cls(moved_sources=moved_sources, preview=True, **options)

    def __or__(self, other: "Extras") -> "Extras":
        names = *_FILE_NAMES_BY_OPTION, "preview"
        options: dict[str, Any] = {name: getattr(self, name) or getattr(other, name) for name in names}
        return Extras(moved_sources=self.moved_sources + other.moved_sources, **options)

    def __bool__(self) -> bool:
        return self.requires_frames(is_dicom=False)

    @property
    def exam_extras(self) -> "Extras":
        """The options for only those files that cover both views of a pair."""
        return replace(self, dicom_seg=False, images=False, preview=False, gif=False)

    @property
    def references_dicom(self) -> bool:
        return self.dicom_seg or self.dicom_sr

    def requires_frames(self, is_dicom: bool) -> bool:
        has_pixel_data = self.images or self.picture or self.figure or self.gif or self.preview
        return has_pixel_data or (self.references_dicom and not is_dicom)
