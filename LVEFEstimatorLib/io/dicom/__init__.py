"""Reading DICOM headers, pixel data and segmentations."""
