"""What users stored opens whole in every later release. The files, of a phantom, are never written again."""

import json

import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, Clip, Draft, analyze_masks
from LVEFEstimatorLib.storage.record_codec import encode_result_record, read_record
from support.stored_release import contains_document


def check_version_1(stored):
    (beat,) = stored.measurement.beats
    assert (beat.ed_frame, beat.es_frame, stored.measurement.ef_percent) == (6, 13, pytest.approx(51, abs=0.5))
    assert stored.automatic_ef_percent == pytest.approx(57.9, abs=0.5)
    overrides = stored.overrides
    assert (overrides.method, overrides.frame_rate_hz, overrides.corrected_frames) == ("simpson", 25, {6})
    assert overrides.landmarks[13].apex == (75, 28)


def test_exported_masks_of_version_1(root):
    clip = Clip(np.zeros((24, 160, 150), np.uint8), Acquisition((0.8, 0.8)))
    check_version_1(analyze_masks(clip, root / "Testing" / "stored" / "masks-1.seg.nrrd"))


def test_a_scenes_draft_of_version_1(root):
    check_version_1(Draft.from_record(json.loads((root / "Testing" / "stored" / "draft-1.json").read_text())))


def test_every_stored_record_is_read_with_every_value(root):
    paths = list((root / "Testing" / "stored").rglob("*result.json"))
    assert paths
    for path in paths:
        expected = json.loads(path.read_text())
        # A stamp of the inputs' dates, which no release after 0.2.0 has read.
        (expected.get("run") or {}).pop("inputs_stamp", None)
        assert contains_document(encode_result_record(read_record(path)), expected), path


def test_overrides_of_version_2(root):
    clip = Clip(np.zeros((24, 160, 150), np.uint8), Acquisition((0.8, 0.8)))
    overrides = analyze_masks(clip, root / "Testing" / "stored" / "masks-2.seg.nrrd").overrides
    assert (overrides.rules, overrides.method, overrides.corrected_frames) == ("paper", "simpson", {6})
