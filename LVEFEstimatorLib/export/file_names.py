"""The names of a result's files."""

SOFTWARE_NAME = "LVEFEstimator"
"""The creator that the files' metadata name."""
MASKS, MODEL_MASKS = "masks.seg.nrrd", "model_masks.seg.nrrd"
BEATS, CURVE, LANDMARKS = "beats.csv", "curve.csv", "landmarks.csv"
MEAN_CYCLE = "mean_cycle.csv"
DICOM_SEG, DICOM_IMAGE, DICOM_SR = "masks.seg.dcm", "image.dcm", "measurements.sr.dcm"
IMAGE, IMAGE_SEQUENCE, LABEL_SEQUENCE = "image.nrrd", "image.seq.nrrd", "labels.seq.nrrd"
PREVIEW, OVERVIEW, GIF = "preview.jpg", "overview.png", "overlay.gif"
FIGURES = ("overview.svg", "overview.pdf")
TWO_CHAMBER_PREFIX = "a2c_"
"""The prefix of the files of a pair's two-chamber view."""

EXAM_FILE_NAMES: tuple[str, ...] = (DICOM_SR, OVERVIEW, *FIGURES, DICOM_IMAGE, TWO_CHAMBER_PREFIX + DICOM_IMAGE)
"""The files that cover both views of a pair, and the images that the SR refers to if the clips were not DICOM."""
ALL_FILE_NAMES: tuple[str, ...] = (
    *(MASKS, MODEL_MASKS, BEATS, CURVE, LANDMARKS, MEAN_CYCLE, DICOM_SEG, DICOM_IMAGE, DICOM_SR),
    *(IMAGE, IMAGE_SEQUENCE, LABEL_SEQUENCE, PREVIEW, OVERVIEW, *FIGURES, GIF),
)
