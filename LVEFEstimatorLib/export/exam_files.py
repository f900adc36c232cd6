"""The files that cover an entire exam, with both views if it is a pair."""

from collections.abc import Mapping
from pathlib import Path

from ..core.choices import ViewRole
from ..measurement.analysis import Analysis
from ..study.exam import Exam
from . import file_names
from .extras import Extras
from .view_files import WrittenView


def write_exam_files(
    exam: Exam[Analysis], written_views: Mapping[ViewRole, WrittenView], extras: Extras, output_directory: Path
) -> None:
    # Imported only when needed, because DICOM's code dictionary and Matplotlib are slow to load.
    if extras.dicom_sr:
        from .dicom_sr import write_dicom_sr

        headers = {role: view.header for role, view in written_views.items() if view.header is not None}
        write_dicom_sr(exam, headers, output_directory / file_names.DICOM_SR)
    if extras.picture or extras.figure:
        from .overview import write_overview

        crops = {role: view.crop for role, view in written_views.items()}
        names = (file_names.OVERVIEW,) * extras.picture + file_names.FIGURES * extras.figure
        write_overview(exam, crops, [output_directory / name for name in names])
        if extras.picture and exam.is_biplane:
            name = file_names.TWO_CHAMBER_PREFIX + file_names.OVERVIEW
            write_overview(exam, {"a2c": crops["a2c"]}, [output_directory / name])
