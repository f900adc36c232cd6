"""Studies as PACS exports them."""

import io

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from support.stored_release import STORED_DIRECTORY

SHARED_STUDY_UID = "1.2.826.0.1.3680043.8.498.1"
COLLIDING_PATIENT_IDS = "P002", "P115"
"""Under that UID, these two patients get the same study key."""


def make_patient_header(number, **elements):
    """Return the header that a study's files share."""
    return {
        "PatientID": f"MRN{number}00731",
        "PatientName": f"Placeholder^{number}",
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=[str(number)]),
        "StudyDate": f"2019030{number}",
        "StudyTime": "101500",
        "StudyID": "1",
        **elements,
    }


def _make_dataset(sop_class, modality, header):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.Modality = sop_class, uid.generate_uid(), modality
    dataset.SeriesInstanceUID, dataset.SeriesNumber, dataset.InstanceNumber = uid.generate_uid(), 1, 1
    dataset.update(header)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _save_dataset(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_stub_structured_report(path, header):
    return _save_dataset(_make_dataset(uid.ComprehensiveSRStorage, "SR", header), path)


def write_jpeg_cine(path, frames, header, fps=50, mm=0.309):
    """Write grey or RGB frames as JPEG-compressed DICOM. A single frame becomes a still."""
    rgb = frames if frames.ndim == 4 else np.repeat(frames[..., None], 3, -1)
    sop_class = uid.UltrasoundMultiFrameImageStorage if len(frames) > 1 else uid.UltrasoundImageStorage
    dataset, encoded_frames = _make_dataset(sop_class, "US", header), []
    dataset.set_pixel_data(np.ascontiguousarray(rgb if len(rgb) > 1 else rgb[0]), "RGB", 8)
    for frame in rgb:
        Image.fromarray(frame).save(buffer := io.BytesIO(), "JPEG", quality=92, subsampling=1)
        encoded_frames.append(buffer.getvalue())
    dataset.PixelData = encapsulate(encoded_frames)
    dataset["PixelData"].is_undefined_length = True
    dataset.PhotometricInterpretation, dataset.file_meta.TransferSyntaxUID = "YBR_FULL_422", uid.JPEGBaseline8Bit
    dataset.PixelSpacing = [mm, mm]
    if len(frames) > 1:
        dataset.FrameIncrementPointer, dataset.FrameTime = 0x00181063, round(1000 / fps, 4)
    return _save_dataset(dataset, path)


def with_colour_flow(frames):
    """Add a jet in the atrium for a third of the time, which leaves the ventricle clear."""
    rgb, (_, rows, columns) = np.repeat(frames[..., None], 3, -1), frames.shape
    jet = np.s_[round(0.66 * rows) : round(0.8 * rows), round(0.48 * columns) : round(0.58 * columns)]
    rgb[np.arange(len(rgb)) % 24 < 8, *jet] = (30, 90, 230)
    return rgb


def write_phantom_view(path, view, patient_id, **elements):
    """Write a small clip of the view "a4c" or "a2c" that gives `ok`, under a UID that all patients share."""
    dataset = pydicom.dcmread(STORED_DIRECTORY / "clips" / "P1" / {"a4c": "IM1", "a2c": "IM2"}[view])
    dataset.update({"PatientID": patient_id, "StudyInstanceUID": SHARED_STUDY_UID, "StudyDate": "20190301", **elements})
    dataset.PatientName = dataset.PatientBirthDate = ""
    return _save_dataset(dataset, path)
