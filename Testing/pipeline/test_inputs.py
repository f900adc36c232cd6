import pytest
from PIL import Image

from LVEFEstimatorLib import InputError
from LVEFEstimatorLib.core.choices import get_primary
from LVEFEstimatorLib.pipeline.input_list import read_clip_list
from LVEFEstimatorLib.pipeline.request import AnalysisRequest, RecordingInput
from support.commands import read_result_json, read_summary_rows, run_lvef, write_sample_copies


def test_a_directory_is_searched_to_any_depth_and_its_own_results_are_no_clips(tmp_path, sample, capsys):
    write_sample_copies(tmp_path, "p1/IM1", "p2/visit/IM1", ".hidden/IM1")
    (tmp_path / "p1" / "notes.docx").write_text("x")
    (tmp_path / "p1" / "cut.avi").write_text("RIFF")
    (tmp_path / "p2" / "loop").symlink_to(tmp_path)
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(sample.frames):
        Image.fromarray(frame).save(tmp_path / "frames" / f"{number}.png")
    for _ in range(2):
        assert run_lvef("analyze", tmp_path, "--out", tmp_path / "out") == 1
        statuses = {row["folder"]: row["status"] for row in read_summary_rows(tmp_path / "out")}
        assert statuses == {"frames": "review", "p1_cut": "error", "p1_IM1": "review", "p2_visit_IM1": "review"}
    output = capsys.readouterr().out
    assert "notes.docx" in output
    assert "4 clips: 0 ok, 3 review, 0 withheld, 1 error; 3 finished before" in output


def test_a_list_gives_ids_partners_and_overrides(tmp_path):
    write_sample_copies(tmp_path, "clips/a.dcm", "clips/b.dcm")
    rows = ["ID,File,A2C,ED,ES,Pixel size,Method", "007,clips/a.dcm,,20,3,0.9,Simpson", "=8,clips/a.dcm,clips/b.dcm"]
    (tmp_path / "list.csv").write_text("\n".join(rows))
    assert run_lvef("analyze", tmp_path / "list.csv", "--out", tmp_path / "out") == 0
    assert [row["id"] for row in read_summary_rows(tmp_path / "out")] == ["007", "'=8"]
    single, pair = read_result_json(tmp_path / "out" / "007"), read_result_json(tmp_path / "out" / "8")
    assert (single["method"], single["beats"][0]["ed_frame"], single["pixel_size_mm"]) == ("simpson", 20, [0.9, 0.9])
    assert (pair["method"], pair["a2c"]["source"]) == ("biplane-simpson", str(tmp_path / "clips" / "b.dcm"))


def read_list(directory, text, encoding="utf-8"):
    (directory / "list.csv").write_text(text, encoding=encoding, newline="")
    return read_clip_list(directory / "list.csv", AnalysisRequest({"single": RecordingInput(directory)}))[0]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id;clip;pixel_size\r\nZoë;a\\é.dcm;0,5\r\n;;\r\n", "cp1252"),
        ('sep=,\r\n"ID", "Clip","Pixel size (mm)"\r\n\r\n Zoë , a/é.dcm ,0.50 mm\r\n', "utf-8-sig"),
        ("My cohort\n\nclip\tid\tpixel_size\tcomment\na/é.dcm\tZoë\t0.5\tgood\n", "utf-16"),
    ],
)
def test_a_list_as_spreadsheets_save_it(tmp_path, text, encoding):
    (request,) = read_list(tmp_path, text, encoding)
    assert (request.id, request.clip, get_primary(request.recordings).pixel_size_mm) == (
        "Zoë",
        tmp_path / "a" / "é.dcm",
        (0.5, 0.5),
    )


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("id,name\n1,a", "no column headed clip"),
        ("clip,ed\na,3", "line 2: ed and es need each other"),
        ("clip,pixel_size\na,0,5", "line 2: it has more cells"),
        ("clip,ed,es\na,1,2\nb,3.5,9", "line 3.*no whole number"),
        ("clip,method\na,teichholz", "must be one of"),
        ("clip\n", "lists no clips"),
    ],
)
def test_a_wrong_list_is_rejected_by_its_line(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_list(tmp_path, text)
