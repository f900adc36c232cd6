import cv2
import numpy as np
import pytest

from LVEFEstimatorLib.utils.images import compute_order_statistic, resize_to_square_fast


@pytest.mark.parametrize("count", [1, 2, 24, 300])
def test_the_order_statistic_equals_that_of_a_sort(count):
    images = np.random.default_rng(count).choice(np.uint8([0, 1, 2, 77, 127, 128, 200, 254, 255]), (count, 9, 11))
    for rank in {0, count // 2, count - 1}:
        assert np.array_equal(compute_order_statistic(images, rank), np.sort(images, axis=0)[rank])


@pytest.mark.parametrize("shape", [(40, 50), (64, 64), (100, 90), (128, 131), (201, 255), (257, 130), (700, 1300)])
def test_fast_resizing_preserves_the_centroid_of_a_disc_and_averages_speckle(shape):
    rows, columns = shape
    disc_centre, radii = (columns // 3, rows // 2), (columns // 5, rows // 4)
    disc = cv2.ellipse(np.zeros(shape, np.uint8), disc_centre, radii, 0, 0, 360, 255, cv2.FILLED)
    before, after = cv2.moments(disc), cv2.moments(resize_to_square_fast(disc, 64))
    for moment, side in (("m10", columns), ("m01", rows)):
        centre = (before[moment] / before["m00"] + 0.5) * 64 / side - 0.5
        assert after[moment] / after["m00"] == pytest.approx(centre, abs=0.05)
    assert after["m00"] / 64**2 == pytest.approx(before["m00"] / disc.size, rel=0.01)
    speckle = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    # Interpolating weighs the pixels less evenly than averaging does. Skipping any would leave twice as much.
    averaged = cv2.resize(speckle, (64, 64), interpolation=cv2.INTER_AREA)
    assert resize_to_square_fast(speckle, 64).std() < 1.4 * averaged.std()
