"""Dual and quad screens: each pane is a clip of its own."""

import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Clip, InputError, analyze, analyze_masks, read_clip
from LVEFEstimatorLib.preprocessing.panes import find_panes
from support import file_variants
from support.commands import read_result_json, read_summary_rows, run_lvef
from support.quad_screens import make_pane_clips, tile_quad_screen, write_quad_with_regions
from support.result_edits import SimulatedReaderSession, run_analyze_command

PANE_NAMES = ["top-left", "top-right", "bottom-left", "bottom-right"]


@pytest.fixture(scope="module")
def pane_clips(sample):
    return make_pane_clips(sample)


def find_pane_names(frames):
    return [pane.name for pane in find_panes(Clip(frames))]


def test_panes_are_detected_in_the_frames(sample, pane_clips):
    first, frozen, *others = pane_clips
    assert find_pane_names(tile_quad_screen([first, others[1], *others])) == PANE_NAMES
    assert find_pane_names(tile_quad_screen([first, *others, 0 * frozen])) == PANE_NAMES[:3]
    assert find_pane_names(np.concatenate([first, others[0]], axis=2)) == ["left", "right"]
    assert find_pane_names(np.concatenate([first, others[0]], axis=1)) == ["top", "bottom"]
    assert find_pane_names(sample.frames) == find_pane_names(first) == find_pane_names(first * 0) == []


def test_a_frozen_pane_beside_moving_ones_leaves_them_panes(pane_clips):
    assert {"top-left", "bottom-left", "bottom-right"} <= set(find_pane_names(tile_quad_screen(pane_clips)))


def test_no_real_clip_is_taken_for_several(shared):
    paths = [*(shared / "cines").glob("[ahl]*/*.[amd]*"), *(shared / "cines" / "stills").glob("*.png")]
    assert len(paths) > 100
    assert [path.name for path in paths if find_panes(read_clip(path))] == []


def test_a_colour_box_in_the_tissues_region_is_no_pane(sample, tmp_path):
    box = file_variants.make_ultrasound_region((1, 180, 250))
    box.RegionLocationMinX0 = box.RegionLocationMinY0 = 60
    dataset = file_variants.make_cine_dataset(
        sample.frames, SequenceOfUltrasoundRegions=[box, file_variants.make_ultrasound_region(sample.frames.shape)]
    )
    assert find_panes(read_clip(file_variants.save_dicom_dataset(dataset, tmp_path / "a"))) == ()


def test_a_screen_with_several_panes_needs_a_pane_name(pane_clips, model):
    with pytest.raises(InputError, match=r"shows 2 pictures.*left, right"):
        analyze(Clip(np.concatenate(pane_clips[::2], axis=2)), model)
    with pytest.raises(InputError, match="no pane left"):
        analyze(Clip(pane_clips[0]), model, pane="left")


def test_each_pane_gets_its_own_result_and_keeps_its_own_correction(pane_clips, model, tmp_path):
    path, output_directory = write_quad_with_regions(pane_clips, tmp_path / "quad.dcm"), tmp_path / "out"
    run_analyze_command(output_directory, path, "--dicom-seg")
    assert [(row["folder"], row["pane"]) for row in read_summary_rows(output_directory)] == [
        (f"quad_{name}", name) for name in PANE_NAMES
    ]
    for name, frames, pixel_mm in zip(PANE_NAMES, pane_clips, (0.6, 0.6, 1.2, 1.2), strict=True):
        expected, result = (
            analyze(Clip(frames, Acquisition((pixel_mm, pixel_mm))), model).measurement,
            read_result_json(output_directory / f"quad_{name}"),
        )
        assert (result["ef_percent"], result["edv_ml"]) == pytest.approx((expected.ef_percent, expected.edv_ml))
        reimported = analyze_masks(path, output_directory / f"quad_{name}" / "masks.seg.dcm").measurement
        assert (reimported.ef_percent, reimported.edv_ml) == (result["ef_percent"], result["edv_ml"])

    corrected = SimulatedReaderSession(output_directory / "quad_bottom-left", "Ann").correct().save()
    outcomes = run_analyze_command(output_directory, path.rename(tmp_path / "moved.dcm"), "--dicom-seg")
    assert [outcome.disposition for outcome in outcomes] == ["finished", "finished", "corrected", "finished"]
    assert [row["corrected"] for row in read_summary_rows(output_directory)] == ["False", "False", "True", "False"]
    assert read_result_json(output_directory / "quad_bottom-left")["edv_ml"] == corrected.measurement.edv_ml > 100

    run_analyze_command(
        output_directory,
        file_variants.save_dicom_dataset(file_variants.make_cine_dataset(pane_clips[0]), tmp_path / "moved.dcm"),
    )
    assert [(row["pane"], bool(row["source"])) for row in read_summary_rows(output_directory)] == [
        ("bottom-left", False),
        ("", True),
    ]


def test_two_panes_of_one_screen_can_be_a_pair(pane_clips, tmp_path):
    path = write_quad_with_regions(pane_clips, tmp_path / "quad.dcm")
    run_lvef("analyze", path, "--a2c", path, "--out", tmp_path)
    assert "--a2c-pane" in read_result_json(tmp_path / "quad")["reasons"][0]
    run_lvef("analyze", path, "--pane", "top-left", "--a2c", path, "--a2c-pane", "bottom-left", "--out", tmp_path)
    (row,) = read_summary_rows(tmp_path)
    assert row["ef_percent"]
    assert read_result_json(tmp_path / row["folder"])["a2c"]["pane"] == "bottom-left"
