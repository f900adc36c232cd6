"""Stored records come back unchanged, and a damaged one is refused."""

import json
import random
from dataclasses import MISSING, fields, is_dataclass, replace

import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition, InputError, Overrides
from LVEFEstimatorLib.core.body import PatientBody
from LVEFEstimatorLib.core.choices import ORIENTATIONS, PANE_NAMES
from LVEFEstimatorLib.core.clip import ClipSource, EcgTrace, SpatialPlacement
from LVEFEstimatorLib.core.discontinuities import Discontinuity
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import Finding, create_finding
from LVEFEstimatorLib.core.panes import Pane
from LVEFEstimatorLib.core.provenance import VIEW_NAMES, ImageClarity, Provenance
from LVEFEstimatorLib.core.view_summary import DISC_COUNT, ViewSummary
from LVEFEstimatorLib.measurement.geometry.frame import Landmarks
from LVEFEstimatorLib.measurement.overrides import ChosenBeat

TEXT = 'é "心" \\ \udcff'
"""A path may hold a lone surrogate."""


def draw_floats(generator, count):
    return tuple(generator.uniform(0.01, 99) for _ in range(count))


def draw_frames(generator):
    return tuple(generator.sample(range(200), generator.randrange(5)))


def draw_body(generator):
    return PatientBody(generator.uniform(50, 200), generator.uniform(3, 99), generator.choice(["female", "male"]), True)


def draw_findings(generator):
    return tuple(
        Finding(code, code.severity, TEXT, {"message": TEXT, "rate_bpm": generator.random()}, draw_frames(generator))
        for code in generator.sample(list(FindingCode), 3)
    )


def draw_acquisition(generator):
    placement = SpatialPlacement(draw_floats(generator, 9), draw_floats(generator, 3))
    return Acquisition(
        pixel_size_mm=draw_floats(generator, 2),
        frame_times_s=np.cumsum(draw_floats(generator, generator.randrange(1, 9))),
        pixel_size_from=TEXT,
        pixel_size_doubt=TEXT,
        pixel_aspect=generator.random(),
        source=ClipSource(TEXT, ("1.2",), "1.3", "1.4", generator.random(), placement, ("ab",), draw_body(generator)),
        breaks=tuple(Discontinuity(frame, "pixel size", generator.random()) for frame in draw_frames(generator)),
        r_wave_frames=draw_floats(generator, 3),
        ecg=EcgTrace(draw_floats(generator, 4), draw_floats(generator, 4)),
        trim=(1, generator.randrange(2, 99)),
        panes=(Pane(generator.choice(PANE_NAMES), 0, 1, 2, 3, draw_floats(generator, 2)),),
    )


def draw_provenance(generator):
    return Provenance(
        model_name=TEXT,
        orientation=generator.choice(list(ORIENTATIONS)),
        findings=draw_findings(generator),
        ef_margin=generator.random(),
        two_chamber_log_odds=generator.gauss(),
        pane=generator.choice(PANE_NAMES),
        shadowed_frames=draw_frames(generator),
        view=generator.choice(VIEW_NAMES),
        three_chamber_log_odds=generator.gauss(),
        colour_flow=True,
        clarity=ImageClarity(*draw_floats(generator, 3)),
    )


def draw_overrides(generator):
    points = draw_floats(generator, 2), draw_floats(generator, 2)
    return Overrides(
        method="simpson",
        beats=tuple(
            ChosenBeat(frame, frame + 9, generator.random() < 0.5, generator.choice([None, True, False]))
            for frame in draw_frames(generator)
        ),
        find_beats=False,
        landmarks={frame: Landmarks(draw_floats(generator, 2), points) for frame in draw_frames(generator)},
        corrected_frames=frozenset(draw_frames(generator)),
        carried_frames=frozenset(draw_frames(generator)),
        carried_from=frozenset(draw_frames(generator)),
        pixel_size_mm=draw_floats(generator, 2),
        frame_rate_hz=generator.uniform(10, 99),
        measure_anyway=True,
        rules="paper",
        body=draw_body(generator),
    )


def draw_view_summary(generator):
    return ViewSummary(
        (draw_floats(generator, DISC_COUNT), draw_floats(generator, DISC_COUNT)),
        draw_floats(generator, 2),
        True,
        ef_percent=generator.random(),
        two_chamber_log_odds=generator.gauss(),
        body=draw_body(generator),
        findings=draw_findings(generator),
    )


def reset_random_fields(value, generator):
    optional_fields = [field for field in fields(value) if field.default is not MISSING]
    return replace(value, **{field.name: field.default for field in optional_fields if generator.random() < 0.3})


def to_comparable(value):
    if is_dataclass(value):
        return type(value), [to_comparable(getattr(value, field.name)) for field in fields(value)]
    return (value.dtype, value.tolist()) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("draw", [draw_acquisition, draw_provenance, draw_overrides, draw_view_summary])
def test_a_random_value_survives_json(draw):
    for seed in range(40):
        generator = random.Random(seed)
        value = reset_random_fields(draw(generator), generator)
        record = json.loads(json.dumps(value.to_record(), allow_nan=False))
        restored = type(value).from_record(record)
        assert to_comparable(restored) == to_comparable(value), seed
        assert restored.to_record() == record, seed


def test_renamed_fields_keep_their_stored_keys():
    finding = create_finding(FindingCode.INPUT_ERROR, [3], message="Text.")
    record = Provenance(findings=(finding,), two_chamber_log_odds=2).to_record()
    assert record["two_chamber"] == 2
    assert record["findings"] == [finding.to_record()]
    assert {"status": "error", "sentence": "Text."}.items() < finding.to_record().items()


def test_a_record_with_missing_keys_is_saved_again_in_full():
    assert Acquisition.from_record({"source": {}}).to_record() == Acquisition().to_record()


def test_numpy_scalars_are_stored_as_sorted_numbers():
    record = Overrides(corrected_frames=frozenset(np.array([17, 2, 8])), frame_rate_hz=np.float32(50)).to_record()
    assert json.dumps([record["corrected_frames"], record["frame_rate_hz"]]) == "[[2, 8, 17], 50.0]"


def test_patient_checksums_are_never_stored():
    assert "secret" not in json.dumps(Acquisition(source=ClipSource(patient={"PatientID": "secret"})).to_record())


def test_a_finding_code_of_a_later_release_is_unclassified():
    finding = create_finding(FindingCode.NOISE).to_record() | {"code": "new_code"}
    assert Provenance.from_record({"findings": [finding]}).findings[0].code is FindingCode.UNCLASSIFIED


@pytest.mark.parametrize(
    ("value_type", "record", "cause"),
    [
        (Acquisition, None, "null"),
        (Acquisition, {"frame_times_s": ["a"]}, "frame_times_s"),
        (Acquisition, {"breaks": [{}]}, "breaks"),
        (Provenance, {"view": "a5c"}, "view"),
        (Provenance, {"findings": [7]}, "findings"),
        (Overrides, [], "lacks"),
        (Overrides, {"format_version": 2}, "corrected_frames"),
        (Overrides, Overrides().to_record() | {"beats": [7]}, "beats"),
        (Overrides, Overrides().to_record() | {"landmarks": {"3": {"apex": [1]}}}, "landmarks"),
        (ViewSummary, {"disc_diameters": [], "long_axes": [], "calibrated": True, "ef_percent": 50}, "disc_diameters"),
    ],
)
def test_a_damaged_record_is_refused_with_its_cause(value_type, record, cause):
    with pytest.raises(InputError, match=f"{value_type.__name__} record is damaged.*{cause}"):
        value_type.from_record(record)


def test_overrides_of_a_later_release_are_refused():
    with pytest.raises(InputError, match="newer"):
        Overrides.from_record(Overrides().to_record() | {"format_version": 99})


def test_overrides_of_version_1_get_the_default_rules_and_body():
    record = {key: value for key, value in Overrides().to_record().items() if key not in ("rules", "body")}
    assert Overrides.from_record(record | {"format_version": 1}) == Overrides()
