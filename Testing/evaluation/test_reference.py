import pytest

from LVEFEstimatorLib.evaluation.reference import compare_tables
from support.commands import read_csv_rows, run_lvef

RESULTS = """source,folder,status,ef_percent,id
/data/p1/IM1,p1_IM1,ok,60,
/data/p2/IM1,p2_IM1,review,35.5,
/data/Zoë.dcm,007,ok,45,007
/data/other.avi,other,withheld,,
"""


@pytest.fixture
def results(tmp_path):
    (tmp_path / "results.csv").write_text(RESULTS, encoding="utf-8")
    return tmp_path / "results.csv"


def compare_with_reference(results, text, encoding="utf-8", **columns):
    (path := results.with_name("lab.csv")).write_text(text, encoding=encoding, newline="")
    rows, notes = compare_tables(results, path, **columns)
    return [round(row.compute_error("ef_percent"), 3) for row in rows if row.predicted["ef_percent"]], notes


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("file,ef\np1/IM1,58\np2/IM1,40.5\nZoë.dcm,45\n", "utf-8"),
        ("Echo lab\r\n\r\nCase ID;LVEF (%)\r\np1_IM1;58 %\r\np2\\IM1;40,5\r\n7;45\r\n;\r\n", "utf-8-sig"),
        ("Video\tEF\nP1/im1\t0.58\np2/IM1\t0.405\nZoë\t.45", "utf-16"),
        ("file;ef\np1/IM1;58\np2/IM1;40,5\nZoë;45\n", "cp1252"),
    ],
)
def test_a_reference_is_read_in_each_spreadsheet_format(results, text, encoding):
    assert compare_with_reference(results, text, encoding)[0] == [2, -5, 0]


def test_every_row_that_is_not_compared_is_listed(results):
    errors, notes = compare_with_reference(
        results, "id,ef\nIM1,50\np1/IM1,n/a\nnobody,50\n007,44\n007,47\nother,50\np2/IM1,36.5\n"
    )
    assert errors == [-1]
    expected = ("matches 2 rows", "no number", "matches no row", "no usable row", "lines 5, 6 of", "no EF (withheld)")
    assert all(substring in note for substring, note in zip(expected, notes, strict=True))


def test_the_command_writes_tables_and_plots(results, tmp_path, capsys):
    (tmp_path / "lab.csv").write_text("Study;Reader 1\np1/IM1;58\np2/IM1;43,5\n007;45\nnobody;50\n")
    options = "--results", tmp_path, "--reference", tmp_path / "lab.csv", "--out", tmp_path / "scores"
    assert run_lvef("evaluate", *options) == 1
    assert "--ef-column" in capsys.readouterr().err
    assert run_lvef("evaluate", *options, "--id-column", "study", "--ef-column", "Reader 1") == 0
    scores = {row["measure"]: float(row["value"]) for row in read_csv_rows(tmp_path / "scores" / "scores.csv")}
    assert (scores["EF MAE, points"], scores["EF bias, points"]) == pytest.approx((10 / 3, -2), abs=1e-3)
    assert scores["Class F1, precision and recall, micro"] == pytest.approx(2 / 3, abs=1e-3)
    assert len(read_csv_rows(tmp_path / "scores" / "left-out.csv")) == 2
    assert (tmp_path / "scores" / "results.png").exists()
