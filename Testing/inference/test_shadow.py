"""Beats whose wall is hidden by a shadow."""

from dataclasses import replace

import numpy as np
import pytest

from LVEFEstimatorLib import Clip, Draft, analyze
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import has_finding
from support.phantoms import make_phantom_analysis


@pytest.fixture(scope="module")
def four_beats(sample):
    return np.tile(sample.frames[3:], (4, 1, 1))


def add_shadow(frames, masks, frame_slice):
    """Darken the lateral wall, as a rib does."""
    frames = frames.copy()
    frames[frame_slice, :, round(np.nonzero(masks[0])[1].mean()) + 8 :] //= 8
    return Clip(frames)


def test_a_beat_whose_wall_is_in_shadow_is_excluded_until_the_user_includes_or_corrects_it(four_beats, model):
    clear = analyze(Clip(four_beats), model)
    second_beat = clear.measurement.used_beats[1]
    assert clear.provenance.shadowed_frames == ()
    draft = Draft.of(
        analyze(add_shadow(four_beats, clear.masks, np.s_[second_beat.ed_frame - 3 : second_beat.es_frame + 4]), model)
    )
    (shadowed,) = (beat for beat in draft.measurement.beats if beat.left_out == "in shadow")
    assert abs(shadowed.es_frame - second_beat.es_frame) < 5
    assert has_finding(draft.measurement.findings, FindingCode.SHADOWED_BEATS_EXCLUDED)
    assert draft.measurement.ef_percent == pytest.approx(clear.measurement.ef_percent, abs=1.5)

    corrected = draft.with_masks({frame: clear.masks[frame] for frame in shadowed.span})
    for reviewed in (draft.with_beat_toggled(shadowed), corrected):
        assert len(reviewed.measurement.used_beats) == len(clear.measurement.used_beats)


@pytest.mark.parametrize("row_step", [1, -1])
def test_an_open_mitral_valve_is_no_shadow(sample, model, row_step):
    assert analyze(Clip(sample.frames[:, ::row_step]), model).provenance.shadowed_frames == ()


def test_where_every_beat_is_in_shadow_the_clip_is_for_review():
    draft = Draft.of(make_phantom_analysis())
    es_frames = tuple(beat.es_frame for beat in draft.measurement.beats)
    shadowed = replace(draft, provenance=replace(draft.provenance, shadowed_frames=es_frames)).measurement
    assert shadowed.ef_percent == draft.measurement.ef_percent
    assert (shadowed.status, shadowed.findings[0].code) == ("review", FindingCode.WALL_IN_SHADOW)
