import shutil
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from LVEFEstimatorLib.io.sample import get_sample_path
from support import file_variants
from support.commands import read_result_json, read_summary_rows, run_lvef
from support.phantoms import make_ventricle_mask


def test_every_input_gets_a_directory_and_a_row_and_a_bad_one_stops_nothing(tmp_path, sample_analysis, capsys):
    inputs = [tmp_path / name for name in ("empty.avi", "a/écho 心臓.DCM", "b/écho 心臓.DCM", "=1+1.dcm", "gone.mp4")]
    inputs[0].touch()
    for path in inputs[1:4]:
        path.parent.mkdir(exist_ok=True)
        shutil.copy(get_sample_path(), path)
    assert run_lvef("analyze", *inputs, "--out", tmp_path / "out") == 1

    rows = read_summary_rows(tmp_path / "out")
    assert [row["source"] for row in rows] == [str(path) for path in inputs]
    assert [row["folder"] for row in rows] == ["empty", "écho 心臓", "écho 心臓-2", "1+1", "gone"]
    assert [row["status"] for row in rows] == ["error", "review", "review", "review", "error"]
    failed_document, measured_document = (read_result_json(tmp_path / "out" / row["folder"]) for row in rows[:2])
    assert failed_document.keys() == measured_document.keys()
    assert failed_document["ef_percent"] is None
    assert failed_document["reasons"] == ["The file is empty. Copy or export it again."]
    assert measured_document["ef_percent"] == sample_analysis.measurement.ef_percent
    assert {"ed_frame", "es_frame", "ef_percent"} <= measured_document["beats"][0].keys()
    assert measured_document["edv_ml"] is None
    assert measured_document["method"] == "area-length"
    assert measured_document["model"]["name"] == "default"
    assert "Traceback" not in "".join(capsys.readouterr())


def test_without_out_the_results_go_to_the_working_directory_and_a_second_run_resumes(tmp_path, monkeypatch):
    shutil.copy(get_sample_path(), tmp_path / "clip.dcm")
    monkeypatch.chdir(tmp_path)
    assert [run_lvef("analyze", "."), run_lvef("analyze", ".")] == [0, 0]
    assert [row["folder"] for row in read_summary_rows(tmp_path / "lvef-results")] == ["clip"]


def test_a_second_run_overwrites_only_when_asked_and_keeps_the_users_columns(tmp_path):
    arguments = "analyze", get_sample_path(), "--out", tmp_path
    assert run_lvef(*arguments) == 0
    header, row = (tmp_path / "results.csv").read_text(encoding="utf-8").splitlines()
    (tmp_path / "results.csv").write_text(f"{header},reader\n{row},mine\n", encoding="utf-8-sig")
    run_lvef(*arguments, "--method", "simpson")
    run_lvef(*arguments, "--ed", 20, "--es", 3, "--overwrite")
    assert [read_result_json(directory)["beats"][0]["kind"] for directory in sorted(tmp_path.glob("*/"))] == [
        "filling",
        "chosen",
    ]
    assert [(row["folder"], row["reader"]) for row in read_summary_rows(tmp_path)] == [("examples_ybr_color-2", "mine")]


def test_a_foreign_results_table_is_left_alone(tmp_path, capsys):
    (tmp_path / "results.csv").write_text("id;ef\n1;55\n")
    assert run_lvef("analyze", get_sample_path(), "--out", tmp_path) == 1
    assert "another program" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["id;ef\n1;55\n"]


def test_given_masks_and_frames_are_measured_whatever_the_image_shows(tmp_path):
    labels = np.array([make_ventricle_mask(120), make_ventricle_mask(50)], np.uint8)
    labels[:, -10:] = 3
    for name, pixels in (("masks.nii.gz", labels), ("image.nii.gz", labels * 0)):
        image = sitk.GetImageFromArray(pixels)
        image.SetSpacing((0.8, 0.8, 1))
        image.SetOrigin((5, -7, 9))
        sitk.WriteImage(image, tmp_path / name)
    options = "--masks", tmp_path / "masks.nii.gz", "--ed", 0, "--es", 1, "--out", tmp_path
    run_lvef("analyze", tmp_path / "image.nii.gz", *options)
    document = read_result_json(tmp_path / "image")
    assert document["status"] == "ok"
    assert document["edv_ml"] == pytest.approx(120, rel=0.02)
    assert document["esv_ml"] == pytest.approx(50, rel=0.03)
    assert sitk.ReadImage(tmp_path / "image" / "masks.seg.nrrd").GetOrigin() == (5, -7, 9)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--ed", 3], "--ed needs --es"),
        (["--ed", 3, "--es", 99], "no frame 99"),
        (["--model", "nothing"], "no model nothing"),
        (["--masks", "nothing.nrrd"], "does not exist"),
        (["--pixel-size", 0, 1], "pixel size"),
    ],
)
def test_a_wrong_option_gets_a_message(tmp_path, capsys, options, expected):
    assert run_lvef("analyze", get_sample_path(), "--out", tmp_path, *options) == 1
    assert expected in "".join(capsys.readouterr())


def test_patient_details_reach_only_dicom_files(sample, tmp_path, capsys, caplog):
    source = file_variants.make_cine_dataset(
        sample.frames, PatientName="Testperson^Ann", SeriesDescription="Testperson", StudyDescription="Testperson"
    )
    path = file_variants.save_dicom_dataset(source, tmp_path / "clip.dcm")
    run_lvef("analyze", path, "--out", tmp_path / "out", "--dicom-seg", "--images", "--picture")
    texts = {path.name: path.read_bytes() for path in (tmp_path / "out").rglob("[!.]*.*")}
    texts["log"] = ("".join(capsys.readouterr()) + caplog.text).encode()
    assert len(texts) == 22
    assert [
        name for name, text in texts.items() if b"Testperson" in text or file_variants.PATIENT_ID.encode() in text
    ] == ["masks.seg.dcm"]


def test_the_demo_prints_its_beat_and_draws_the_overview(tmp_path, capsys):
    assert run_lvef("demo", "--out", tmp_path) == 0
    assert "filling" in capsys.readouterr().out
    red, green, _ = np.asarray(Image.open(tmp_path / "sample" / "overview.png").convert("RGB"), int).T
    assert (green - red > 100).sum() > 500


def run_python(code, root):
    return subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True, check=True).stdout


def test_help_imports_nothing_heavy(root):
    code = "import sys; from LVEFEstimatorLib.cli.main import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    assert not {"numpy", "cv2", "onnxruntime", "pydicom", "torch", "jinja2"} & set(run_python(code, root).split())


def test_jinja2_is_not_imported_until_a_report_is_written(root):
    assert (
        "jinja2" not in run_python("import sys, LVEFEstimatorLib.reporting.outputs; print(*sys.modules)", root).split()
    )


@pytest.mark.skipif(
    not shutil.which("strace"), reason="needs strace, which also sees the sockets of compiled libraries"
)
def test_an_analysis_opens_no_socket(root, sample, tmp_path):
    video = file_variants.FORMAT_WRITERS["MP4, lossy, no mm"](sample.frames, tmp_path)
    arguments = "analyze", get_sample_path(), video, "--out", tmp_path, "--dicom-seg", "--picture"
    command = "-m", "LVEFEstimatorLib", *arguments
    strace = "strace", "-f", "-e", "trace=socket,connect,execve", "-o", tmp_path / "calls"
    tracer = "env", "-u", "ORT_DISABLE_TELEMETRY", *strace
    subprocess.run([*tracer, sys.executable, *command], cwd=root, check=True)
    calls = (tmp_path / "calls").read_text()
    assert "execve(" in calls
    assert "AF_INET" not in calls


def test_a_closed_pipe_loses_no_results(root, tmp_path):
    command = [sys.executable, "-m", "LVEFEstimatorLib", "analyze", get_sample_path(), "--out", tmp_path]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, [row["status"] for row in read_summary_rows(tmp_path)]) == (0, ["review"])


def test_the_view_is_named_also_where_there_is_no_ef(tmp_path, sample):
    regions = [
        file_variants.make_ultrasound_region(sample.frames.shape),
        file_variants.make_ultrasound_region(sample.frames.shape, spatial_format=2),
    ]
    m_mode = file_variants.save_dicom_dataset(
        file_variants.make_cine_dataset(sample.frames, SequenceOfUltrasoundRegions=regions), tmp_path / "m.dcm"
    )
    Image.fromarray(sample.frames[20]).save(still := tmp_path / "still.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (200, 200), np.uint8)).save(noise := tmp_path / "n.png")
    run_lvef("analyze", get_sample_path(), still, m_mode, noise, "--out", output_directory := tmp_path / "out")
    views = [
        (row["view"], read_result_json(output_directory / row["folder"])["view"])
        for row in read_summary_rows(output_directory)
    ]
    assert views == [("a4c", "a4c")] * 2 + [("other", "other")] * 2
