"""What `measure` and `Acquisition` accept, and how they refuse the rest."""

import tracemalloc

import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, InputError, Overrides, measure
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from support.phantoms import PIXEL_SIZE_MM, make_phantom_analysis, make_ventricle_mask

STILLS = np.array([make_ventricle_mask(120), make_ventricle_mask(50)])
ED_ES = Overrides.for_frames(0, 1)


@pytest.fixture(scope="module")
def analysis():
    return make_phantom_analysis()


@pytest.mark.parametrize("sequence_type", [list, tuple, np.array])
def test_any_sequence_gives_the_pixel_size_and_the_frame_times(analysis, sequence_type):
    acquisition = Acquisition(sequence_type(PIXEL_SIZE_MM), sequence_type(analysis.acquisition.frame_times_s.tolist()))
    result, expected = measure(analysis.cavity, acquisition), analysis.measurement
    assert (result.edv_ml, result.heart_rate_bpm) == (expected.edv_ml, expected.heart_rate_bpm)
    assert acquisition.to_record() == analysis.acquisition.to_record()


@pytest.mark.parametrize("pixel_size_mm", [0.5, "0.5", (), (1, 2, 3), (0, 1), (-1, 1), (np.nan, 1), (None, 1), {}])
def test_an_unusable_pixel_size_is_refused_by_name(pixel_size_mm):
    with pytest.raises(InputError, match="pixel_size_mm must be"):
        Acquisition(pixel_size_mm)


@pytest.mark.parametrize("frame_times_s", [30, "fast", [0, 0], [1, 0], [0, np.inf], [[0, 1]], [0, [1]]])
def test_unusable_frame_times_are_refused_by_name(frame_times_s):
    with pytest.raises(InputError, match="frame_times_s must be"):
        Acquisition(None, frame_times_s)


@pytest.mark.parametrize("time_count", [0, 1, 3])
def test_frame_times_must_match_the_frame_count(time_count):
    with pytest.raises(InputError, match=f"frame_times_s has {time_count} times, but the clip has 2 frames"):
        measure(STILLS, Acquisition(None, range(time_count)), ED_ES)


@pytest.mark.parametrize("label", [1, np.uint8(255), -1, 2.0])
def test_a_single_label_is_the_cavity(label):
    expected = measure(STILLS, Acquisition(), ED_ES).ef_percent
    assert measure(STILLS * label, Acquisition(), ED_ES).ef_percent == expected


@pytest.mark.parametrize(
    ("labels", "listed"),
    [
        (STILLS + 2 * (np.roll(STILLS, 5, axis=2) & ~STILLS), "1, 2,"),
        (STILLS * np.array([1, 3])[:, None, None], "1, 3,"),
        (STILLS * np.linspace(0.5, 1, STILLS.shape[2]), ".* and more,"),
    ],
)
def test_several_labels_are_refused_with_the_remedy(labels, listed):
    with pytest.raises(InputError, match=f"labels {listed}.*masks == label"):
        measure(labels, Acquisition(), ED_ES)


@pytest.mark.parametrize("masks", [STILLS[0], STILLS[..., None], None, [STILLS[0], STILLS[1, 1:]]])
def test_masks_that_are_no_stack_of_frames_are_refused(masks):
    with pytest.raises(InputError, match="frames x rows x columns"):
        measure(masks, Acquisition())


def test_a_mask_sequence_gives_the_geometry_of_its_array(analysis):
    assert measure(analysis.cavity, analysis.acquisition).frames == measure(analysis.masks, analysis.acquisition).frames


def test_a_mask_sequence_is_never_expanded_in_full(analysis):
    # Few frames have an outline, so that the test is quick.
    empty_mask = MaskSequence.from_array(np.zeros((1, 1, 1), bool)).packed_masks
    masks = MaskSequence((500, 500), analysis.cavity.packed_masks[:2] + empty_mask * 1000)
    tracemalloc.start()
    try:
        measure(masks, Acquisition(), ED_ES)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < np.prod(masks.shape) / 4
