import math

import cv2
import numpy as np
import pytest

from LVEFEstimatorLib.core.choices import VOLUME_METHODS
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.datasets.camus import CamusDataSet
from LVEFEstimatorLib.datasets.traced_clips import ATRIUM_LABEL, CAVITY_LABEL
from LVEFEstimatorLib.measurement.geometry.frame import Landmarks, measure_frame, measure_frames
from support.phantoms import PIXEL_SIZE_MM, make_half_ellipse_mask, make_ventricle_mask


@pytest.mark.parametrize("seed", range(40))
def test_half_a_spheroid_has_its_known_volume_at_any_angle_and_pixel_shape(seed):
    random = np.random.default_rng(seed)
    length, degrees = random.uniform(60, 100), random.uniform(0, 360)
    radius, pixel_size = length * random.uniform(0.2, 0.42), tuple(random.uniform(0.3, 0.6, 2))
    geometry = measure_frame(make_half_ellipse_mask(length, radius, (440, 440), pixel_size, degrees), pixel_size)

    assert geometry.long_axis == pytest.approx(length, rel=0.015)
    for method in VOLUME_METHODS:
        assert geometry.compute_volume(method) == pytest.approx(2 / 3 * np.pi * radius**2 * length, rel=0.02)

    def to_phantom_plane(point):
        return complex((point[0] - 220) * pixel_size[0], (point[1] - 220) * pixel_size[1]) / np.exp(
            1j * np.radians(degrees)
        )

    assert abs(to_phantom_plane(geometry.landmarks.apex) + 0.5j * length) < 3.5
    for point, corner in zip(geometry.landmarks.annulus, (-radius, radius), strict=True):
        assert abs(to_phantom_plane(point) - complex(corner, length / 2)) < 3


@pytest.mark.parametrize("seed", range(30))
def test_a_full_spheroid_has_its_known_volume_though_it_has_no_base(seed):
    random = np.random.default_rng(seed)
    radius, (rows, columns) = random.uniform(35, 100), np.indices((300, 300)) - 150
    points = (columns + 1j * rows) * np.exp(1j * random.uniform(0, np.pi))
    geometry = measure_frame((points.real / 120) ** 2 + (points.imag / radius) ** 2 <= 1, (1, 1))
    for method in VOLUME_METHODS:
        assert geometry.compute_volume(method) == pytest.approx(4 / 3 * np.pi * 120 * radius**2, rel=0.02)


def test_holes_and_further_components_do_not_count():
    clean = make_ventricle_mask(100)
    fragmented = clean.copy()
    fragmented[80:86, 72:78], fragmented[2:9, 2:9] = False, True
    assert measure_frame(fragmented, PIXEL_SIZE_MM).compute_volume("area-length") == measure_frame(
        clean, PIXEL_SIZE_MM
    ).compute_volume("area-length")


def test_moved_landmarks_set_the_long_axis():
    geometry = measure_frame(make_ventricle_mask(100), PIXEL_SIZE_MM, Landmarks((75, 30), ((50, 130), (100, 130))))
    assert geometry.long_axis == pytest.approx(100 * PIXEL_SIZE_MM[1])


@pytest.mark.parametrize("seed", range(60))
def test_any_polyline_is_measured_or_skipped_without_an_error(seed):
    random = np.random.default_rng(seed)
    mask = np.zeros((64, 80), np.uint8)
    cv2.polylines(
        mask, [random.integers(-5, 85, (random.integers(1, 5), 2), np.int32)], False, 1, int(random.integers(1, 9))
    )
    geometry = measure_frame(mask > 0, PIXEL_SIZE_MM)
    assert geometry is None or all(0 <= geometry.compute_volume(method) < math.inf for method in VOLUME_METHODS)


def find_reference_axis(labels):
    """Return the cavity's farthest point from the middle of its border with the atrium, and that middle, in pixels."""
    cavity = labels == CAVITY_LABEL
    contact = np.argwhere(cavity & (cv2.dilate((labels == ATRIUM_LABEL).astype(np.uint8), np.ones((3, 3))) > 0))
    if len(contact) < 5:
        return None
    projections = contact @ np.linalg.svd(contact - contact.mean(axis=0), full_matrices=False)[2][0]
    base = contact[np.argsort(projections)[len(projections) // 2]]
    pixels = np.argwhere(cavity)
    apex = pixels[np.linalg.norm(pixels - base, axis=1).argmax()]
    return apex[::-1], base[::-1]


@pytest.fixture(scope="module")
def tracings(shared):
    return [
        traced
        for split in ("training", "validation", "sequences")
        for traced in CamusDataSet(shared / "camus").iterate_clips(split)
    ]


def test_expert_masks_give_the_ef_and_volumes_of_the_axis_from_the_atrium(tracings):
    is_close = []
    for traced in tracings:
        axes = [find_reference_axis(labels) for labels in traced.labels]
        if all(axis is not None for axis in axes):
            geometries = [measure_frame(labels == CAVITY_LABEL, (1, 1)) for labels in traced.labels]
            volumes = np.array([geometry.compute_volume("area-length") for geometry in geometries])
            # Pixel centres lie half a pixel inside either end.
            reference_volumes = volumes * [
                geometry.long_axis / (math.dist(*axis) + 1) for geometry, axis in zip(geometries, axes, strict=True)
            ]
            is_close.append(
                abs(volumes[1] / volumes[0] - reference_volumes[1] / reference_volumes[0]) <= 0.02
                and (abs(volumes / reference_volumes - 1) <= 0.04).all()
            )
    assert len(is_close) > 0.98 * len(tracings)
    assert np.mean(is_close) >= 0.99


def test_no_expert_mask_gets_a_wrong_apex_at_any_rotation(tracings):
    random = np.random.default_rng(0)
    failures = []
    for traced in tracings:
        for labels in traced.labels:
            side = int(np.hypot(*labels.shape))
            matrix = cv2.getRotationMatrix2D((labels.shape[1] / 2, labels.shape[0] / 2), random.uniform(0, 360), 1)
            matrix[:, 2] += (side - np.array(labels.shape[::-1])) / 2
            rotated = cv2.warpAffine((labels == CAVITY_LABEL).astype(np.float32), matrix, (side, side)) > 0.5
            apex = measure_frame(rotated, (1, 1)).landmarks.apex
            if (axis := find_reference_axis(labels)) and math.dist(apex, matrix @ (*axis[0], 1)) > 0.25 * math.dist(
                *axis
            ):
                failures.append((traced.patient, traced.view))
    assert failures == []


@pytest.mark.parametrize("degrees", range(0, 360, 40))
def test_a_round_ventricle_with_a_concave_base_keeps_its_apex(degrees):
    mask = cv2.ellipse(np.zeros((300, 300), np.float32), (150, 170), (70, 100), 0, 0, 360, 1, cv2.FILLED)
    mask[200:] = 0
    cv2.ellipse(mask, (150, 200), (58, 26), 0, 0, 360, 0, cv2.FILLED)
    rotation = cv2.getRotationMatrix2D((150, 150), degrees, 1)
    geometry = measure_frame(cv2.warpAffine(cv2.GaussianBlur(mask, (0, 0), 5), rotation, (300, 300)) > 0.5, (1, 1))
    assert np.linalg.norm(geometry.landmarks.apex - rotation @ (150, 70, 1)) < 25


@pytest.mark.parametrize("rules", ["ours", "paper"])
def test_a_frame_measures_exactly_the_same_alone_as_among_others(rules):
    random = np.random.default_rng(0)
    masks = [
        make_half_ellipse_mask(*random.uniform((40, 12), (90, 30)), degrees=random.uniform(0, 360)) for _ in range(21)
    ]
    masks[3] = np.zeros_like(masks[3])
    user_landmarks = [None] * len(masks)
    user_landmarks[5], user_landmarks[6] = (
        Landmarks((75, 30), ((50, 130), (100, 130))),
        Landmarks((75, 30), ((70, 30), (80, 30))),
    )
    geometries = measure_frames(MaskSequence.from_array(np.array(masks)), PIXEL_SIZE_MM, user_landmarks, rules)
    assert geometries == [
        measure_frame(mask, PIXEL_SIZE_MM, landmarks, rules)
        for mask, landmarks in zip(masks, user_landmarks, strict=True)
    ]
    assert [frame for frame, geometry in enumerate(geometries) if geometry is None] == [3, 6]
