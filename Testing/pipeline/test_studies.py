"""From a tree as PACS exports it to one row for each study."""

import shutil
import subprocess
import zipfile

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.fileset import FileSet

from LVEFEstimatorLib import InputError, Overrides, analyze, read_clip
from LVEFEstimatorLib.core.clip import Clip
from LVEFEstimatorLib.datasets.camus import CamusDataSet
from LVEFEstimatorLib.io.checksums import compute_clip_checksums
from LVEFEstimatorLib.pipeline.inputs import CohortInputs
from LVEFEstimatorLib.pipeline.request import AnalysisRequest, RecordingInput
from support.commands import read_csv_rows, read_result_json, read_summary_rows, run_lvef
from support.pacs import make_patient_header, with_colour_flow, write_jpeg_cine, write_stub_structured_report

TINY_FRAMES = np.random.default_rng(0).integers(0, 255, (3, 32, 32), np.uint8)


def build_requests(*paths, include_identifiers=False, **options):
    defaults = AnalysisRequest({"single": RecordingInput(paths[0])}, include_identifiers=include_identifiers)
    return CohortInputs(paths, **options).build_requests(defaults, paths[0] / "out")


def list_study_groups(requests):
    by_key = {}
    for request in requests:
        by_key.setdefault(request.study and (request.study.title, request.study.key), []).append(request.name)
    return [(key and key[0], names) for key, names in by_key.items()]


@pytest.fixture
def tree(tmp_path):
    for number in (1, 2):
        study = tmp_path / "pacs" / f"P{number}" / "DICOM" / "ST000000"
        for name in ("IM1", "IM2"):
            write_jpeg_cine(study / "SE000000" / name, TINY_FRAMES, make_patient_header(number))
        write_stub_structured_report(study / "SE000001" / "IM1", make_patient_header(number))
    return tmp_path / "pacs"


EXPECTED_GROUPS = [(f"P{n}", [f"P{n}_SE000000_IM1", f"P{n}_SE000000_IM2"]) for n in (1, 2)]


def test_studies_and_their_clips_are_named_after_the_patients_directories_and_reports_are_skipped(tree):
    assert list_study_groups(build_requests(tree)) == EXPECTED_GROUPS
    assert list_study_groups(build_requests(tree / "P1", tree / "P2")) == EXPECTED_GROUPS
    assert list_study_groups(build_requests(tree / "P1")) == EXPECTED_GROUPS[:1]
    shutil.rmtree(tree / "P2")
    assert list_study_groups(build_requests(tree)) == EXPECTED_GROUPS[:1]
    assert {request.study.patient_id for request in build_requests(tree)} == {None}
    label = build_requests(tree, include_identifiers=True)[0].study
    assert (label.patient_id, label.date) == (make_patient_header(1)["PatientID"], "2019-03-01")


def test_a_zip_file_is_read_as_the_directory_that_it_holds(tree, tmp_path):
    archive = tmp_path / shutil.make_archive(tmp_path / "pacs", "zip", tree)
    requests = build_requests(archive)
    assert list_study_groups(requests) == EXPECTED_GROUPS
    inside, plain = requests[0].clip, tree / requests[0].clip.relative_to(archive)
    assert np.array_equal(read_clip(inside).frames, read_clip(plain).frames)
    assert (
        read_clip(inside).acquisition.source.checksums
        == compute_clip_checksums(inside)
        == compute_clip_checksums(plain)
    )
    with pytest.raises(InputError, match="holds 4 clips"):
        read_clip(archive)
    (cut := tmp_path / "cut.zip").write_bytes(archive.read_bytes()[:-200])
    assert run_lvef("analyze", cut, "--out", tmp_path / "out") == 1
    assert "zip file is truncated or damaged" in read_summary_rows(tmp_path / "out")[0]["reasons"]


def test_names_in_a_zip_file_lead_nowhere_else(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "one.zip", "w") as file:
        file.writestr(
            "../..\\up/IM1", write_jpeg_cine(tmp_path / "IM", TINY_FRAMES, make_patient_header(1)).read_bytes()
        )
    assert read_clip(archive).acquisition.source.path == str(archive / "up" / "IM1")


def test_a_disc_is_read_by_its_index_without_its_viewer_and_a_lost_file_gets_a_row(tree, tmp_path):
    disc = FileSet()
    for path in tree.glob("*/*/*/SE000000/*"):
        disc.add(pydicom.dcmread(path))
    disc.write(tmp_path / "disc")
    (tmp_path / "disc" / "VERSION").write_text("1")
    (tmp_path / "disc" / "web").mkdir()
    Image.fromarray(TINY_FRAMES[0]).save(tmp_path / "disc" / "web" / "thumbnail.jpg")
    (lost := sorted((tmp_path / "disc").glob("PT*/*/*/*"))[0]).unlink()
    for given in (tmp_path / "disc", tmp_path / "disc" / "DICOMDIR"):
        requests = build_requests(given)
        assert sorted(len(names) for title, names in list_study_groups(requests) if title) == [1, 2]
        assert [request.clip for request in requests if not request.study] == [lost]


def test_stages_and_patients_under_one_uid_are_kept_apart(tmp_path):
    stages = [{"StageName": "Rest", "StageNumber": 1}, {"StageName": "Peak", "StageNumber": 2}]
    for number, elements in enumerate([*stages, *stages, {**stages[0], "PatientID": "another"}]):
        write_jpeg_cine(tmp_path / "stress" / f"IM{number}", TINY_FRAMES, make_patient_header(1, **elements))
    expected = [
        ("stress_IM0, Rest", ["IM0", "IM2"]),
        ("stress_IM0, Peak", ["IM1", "IM3"]),
        ("stress_IM4, Rest", ["IM4"]),
    ]
    assert list_study_groups(build_requests(tmp_path / "stress")) == expected
    # In a run of its own, it is still not taken for the first patient's.
    assert (
        build_requests(tmp_path / "stress" / "IM4")[0].study.key
        != build_requests(tmp_path / "stress" / "IM0")[0].study.key
    )


def test_clips_without_uids_are_grouped_only_by_a_list_or_on_request(tmp_path):
    for name in ("a/1.avi", "a/2.avi", "b/1.avi"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"RIFF....AVI ")
    assert list_study_groups(build_requests(tmp_path)) == [(None, ["a_1", "a_2", "b_1"])]
    assert list_study_groups(build_requests(tmp_path, group_by_directory=True)) == [
        ("a", ["a_1", "a_2"]),
        ("b", ["b_1"]),
    ]
    rows = ["clip,study,Height (cm),weight,sex", "a/1.avi,S1,1.65 m,,F", "b/1.avi,S1,,60 kg,", "a/2.avi,,NA,,2"]
    (tmp_path / "list.csv").write_text("\n".join(rows))
    requests = build_requests(tmp_path / "list.csv", log_message=(messages := []).append)
    assert list_study_groups(requests) == [("S1", ["1", "1"]), (None, ["2"])]
    assert [(request.body.bsa_m2, request.body.sex) for request in requests] == [
        *[(pytest.approx(1.658, 1e-3), "female")] * 2,
        (None, None),
    ]
    assert ["line 4" in message for message in messages] == [True, True]


def test_a_report_among_the_stills_of_a_clip_is_no_frame(tmp_path):
    header = make_patient_header(1, SeriesInstanceUID="1.2.3")
    for number, frame in enumerate(TINY_FRAMES):
        write_jpeg_cine(tmp_path / f"IM{number}", frame[None], header | {"InstanceNumber": number})
    write_stub_structured_report(tmp_path / "SR1", header)
    assert [request.clip for request in build_requests(tmp_path)] == [tmp_path]
    assert len(read_clip(tmp_path).frames) == 3


def test_stills_of_two_views_give_no_ef_and_are_listed_one_by_one(shared, model, tmp_path):
    camus = CamusDataSet(shared / "camus")
    four_chamber, two_chamber = (
        camus.read_traced_clip(name).clip.frames for name in camus.list_clip_names("validation")[:2]
    )
    mixed = np.array([four_chamber[0], cv2.resize(two_chamber[1], four_chamber.shape[:0:-1])])
    assert "different views" in " ".join(analyze(Clip(mixed), model).measurement.reasons)
    assert "different views" not in " ".join(analyze(Clip(four_chamber), model).measurement.reasons)
    for number, frame in enumerate(mixed):
        write_jpeg_cine(tmp_path / "in" / f"IM{number}", frame[None], make_patient_header(1, SeriesInstanceUID="1.2.3"))
    measurement = analyze(tmp_path / "in", model, Overrides.for_frames(0, 1)).measurement
    assert measurement.ef_percent is None
    assert "different views" in measurement.reasons[0]
    for _ in range(2):
        run_lvef("analyze", tmp_path / "in", "--out", tmp_path / "out")
        assert [(row["view"], row["ef_percent"]) for row in read_summary_rows(tmp_path / "out")] == [
            ("a4c", ""),
            ("a2c", ""),
        ]


def test_a_real_study_is_measured_on_its_plain_loops_as_if_they_were_given_as_a_pair(shared, tmp_path, capsys):
    views = {name: read_clip(shared / "cines" / "study" / name).frames[::2] for name in ("a4c", "a2c", "a3c", "plax")}
    four_chamber, squeeze = views["a4c"], np.array([[1, 0, 0], [0, 0.86, 8]])
    loops = views | {
        "blurred": np.array([cv2.GaussianBlur(frame, (0, 0), 3) for frame in four_chamber]),
        "colour": with_colour_flow(four_chamber),
        "short": np.array([cv2.warpAffine(frame, squeeze, frame.shape[::-1]) for frame in four_chamber]),
    }
    header = make_patient_header(1, PatientSex="F", PatientSize=1.65, PatientWeight=60)
    files = {name: write_jpeg_cine(tmp_path / "in" / "P1" / name, frames, header, 25) for name, frames in loops.items()}
    write_jpeg_cine(tmp_path / "in" / "P1" / "0_fast", views["a2c"], header, 45)
    write_stub_structured_report(tmp_path / "in" / "P1" / "SR", header)
    for _ in range(2):
        assert run_lvef("analyze", tmp_path / "in", "--out", tmp_path / "out", "--dicom-sr") == 0
    assert "8 finished before" in capsys.readouterr().out

    (row,) = read_csv_rows(tmp_path / "out" / "studies.csv")
    assert (row["a4c_source"], row["a2c_source"]) == (str(files["a4c"]), str(files["a2c"]))
    assert (row["status"], row["method"], row["a4c_other_loops"]) == ("ok", "biplane-simpson", "2")
    for phrase in ("blurred is less sharp", "colour shows colour flow", "shorter", "fast has a heart rate less like"):
        assert phrase in row["why_chosen"]
    clips = {row["folder"]: row["view"] for row in read_summary_rows(tmp_path / "out")}
    assert (len(clips), clips["P1_plax"], clips["P1_a3c"]) == (8, "other", "a3c")

    run_lvef("analyze", files["a4c"], "--a2c", files["a2c"], "--out", tmp_path / "pair")
    given, selected = read_result_json(tmp_path / "pair" / "a4c"), read_result_json(tmp_path / "out" / row["folder"])
    for name in ("ef_percent", "ef_low_percent", "edv_ml", "edv_index_ml_m2", "ef_grade", "notes"):
        assert selected[name] == given[name] is not None
    assert float(row["esv_index_ml_m2"]) == pytest.approx(given["esv_ml"] / (165 * 60 / 3600) ** 0.5, abs=1e-3)
    report = tmp_path / "out" / row["folder"] / "measurements.sr.dcm"
    assert "125207" in str(pydicom.dcmread(report))
    leaks = ["grep", "-rlE", f"{header['PatientID']}|Placeholder|2019-?03-?01", "--exclude=*.dcm", tmp_path / "out"]
    assert subprocess.run(leaks, capture_output=True).stdout == b""
