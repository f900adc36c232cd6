"""One clip gives the same measurement in every format, and whatever surrounds it on the screen."""

import cv2
import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Clip, analyze, read_clip
from LVEFEstimatorLib.core.choices import ORIENTATIONS
from LVEFEstimatorLib.preprocessing.orientation import reorient_images
from support.file_variants import FORMAT_WRITERS, FPS, PIXEL_MM, assert_matches_reference, write_in_format


def make_calibrated_clip(frames):
    return Clip(frames, Acquisition((PIXEL_MM, PIXEL_MM), np.arange(len(frames)) / FPS))


@pytest.fixture(scope="module", params=["pydicom", "acuson"])
def frames(request):
    if request.param == "pydicom":
        return request.getfixturevalue("sample").frames
    return read_clip(request.getfixturevalue("shared") / "cines" / "apical" / "acuson_a4c").frames


@pytest.fixture(scope="module")
def reference(frames, model):
    return analyze(make_calibrated_clip(frames), model)


@pytest.mark.parametrize("format_name", FORMAT_WRITERS)
def test_every_format_gives_the_same_measurement(format_name, frames, reference, model, tmp_path):
    path = write_in_format(format_name, frames, tmp_path)
    assert_matches_reference(format_name, analyze(path, model).measurement, reference.measurement)


@pytest.mark.parametrize(
    ("format_name", "message"),
    [("DICOM YBR called RGB", "pixels are YBR"), ("DICOM stale region, no mm", "was resized")],
)
def test_a_header_that_disagrees_with_the_pixels_is_reported(format_name, message, sample, model, tmp_path):
    result = analyze(write_in_format(format_name, sample.frames, tmp_path), model).measurement
    assert message in " ".join(result.reasons + result.notes)


def add_overlays(frames):
    """Add a banner, a side panel, a grey bar and a scrolling ECG."""
    screen = np.pad(frames, ((0, 0), (50, 70), (60, 140)))
    for index, frame in enumerate(screen):
        frame[:36] = 90
        cv2.putText(frame, f"GENERAL HOSPITAL  12:00:{index:02}", (8, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2)
        for line in range(6):
            cv2.putText(frame, "Gain 13 dB", (frame.shape[1] - 120, 80 + 22 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 220)
        frame[70:200, 12:28] = np.linspace(255, 0, 130)[:, None]
        columns = np.arange(20, frame.shape[1] - 20)
        trace = frame.shape[0] - 15 - 40 * np.exp(-(((columns + 9 * index) % 130 - 20) ** 2) / 12)
        cv2.polylines(frame, [np.column_stack([columns, trace]).astype(np.int32)], False, 200, 2)
    return screen


@pytest.mark.parametrize(
    "transform",
    [
        add_overlays,
        lambda frames: (frames * 0.35).round().astype(np.uint8),
        lambda frames: (frames * 0.55 + 100).round().astype(np.uint8),
    ],
    ids=["overlays", "dim", "washed out"],
)
def test_the_screen_around_the_heart_and_its_brightness_do_not_matter(transform, frames, reference, model):
    assert_matches_reference(
        "lossy", analyze(make_calibrated_clip(transform(frames)), model).measurement, reference.measurement
    )


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_the_orientation_is_detected_and_masks_match_the_input_frames(orientation, frames, reference, model):
    analysis = analyze(make_calibrated_clip(np.ascontiguousarray(reorient_images(frames, orientation))), model)
    assert analysis.provenance.orientation == orientation
    assert np.array_equal(reorient_images(analysis.masks, orientation), reference.masks)
    assert_matches_reference("", analysis.measurement, reference.measurement)


def test_the_orientation_can_be_overridden(sample, model):
    assert analyze(sample, model, orientation="mirrored").provenance.orientation == "mirrored"
