"""The ultrasound studies, and the files, in Slicer's DICOM database."""

from collections.abc import Iterable
from pathlib import Path

import slicer


def list_ultrasound_studies() -> dict[str, str]:
    """Return the studies' UIDs by label. A label names the patient, so it may be displayed but never stored."""
    database = getattr(slicer, "dicomDatabase", None)
    uids_by_label: dict[str, str] = {}
    if not (database and database.isOpen):
        return uids_by_label
    for patient in database.patients():
        for study_uid in filter(_list_ultrasound_series, database.studiesForPatient(patient)):
            details = (database.fieldForStudy(field, study_uid) for field in ("StudyDate", "StudyDescription"))
            names = (database.fieldForPatient(field, patient) for field in ("PatientsName", "PatientID"))
            uids_by_label[f"{len(uids_by_label) + 1}. {', '.join(filter(None, (*names, *details)))}"] = study_uid
    return uids_by_label


def list_study_files(study_uid: str) -> list[Path]:
    series_uids = _list_ultrasound_series(study_uid)
    return [Path(file) for uid in series_uids for file in slicer.dicomDatabase.filesForSeries(uid)]


def find_instance_files(uids: Iterable[str]) -> tuple[Path, ...]:
    """Return the files of these instances, or an empty tuple unless the database has all of them."""
    database = getattr(slicer, "dicomDatabase", None)
    files = [database.fileForInstance(uid) for uid in uids] if database and database.isOpen else []
    return tuple(map(Path, files)) if all(files) else ()


def _list_ultrasound_series(study_uid: str) -> list[str]:
    database = slicer.dicomDatabase
    return [uid for uid in database.seriesForStudy(study_uid) if database.fieldForSeries("Modality", uid) == "US"]
