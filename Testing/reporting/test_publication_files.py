import re
from dataclasses import replace
from pathlib import Path

import pytest

from LVEFEstimatorLib import Acquisition, Draft, Exam, Overrides, __version__, write_results
from LVEFEstimatorLib.core.clip import ClipSource
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import create_finding
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.core.study_label import StudyLabel
from LVEFEstimatorLib.inference.model_card import read_model_card
from LVEFEstimatorLib.reporting.methods_file import write_methods
from LVEFEstimatorLib.reporting.methods_text import build_methods_text
from LVEFEstimatorLib.reporting.tables.beats import write_beats_table
from LVEFEstimatorLib.storage.current_results import ResultRow, with_reader_revision
from LVEFEstimatorLib.storage.repository import ResultsRepository
from LVEFEstimatorLib.storage.schema import ResultRecord
from LVEFEstimatorLib.storage.signatures import RevisionSignature
from LVEFEstimatorLib.storage.stored_result import StoredResult
from LVEFEstimatorLib.storage.studies import StudyResult
from LVEFEstimatorLib.study.outcomes import SelectedView
from LVEFEstimatorLib.utils.errors import InputError
from support.commands import read_csv_rows
from support.exams import make_narrower_analysis, remeasure_analysis
from support.phantoms import make_phantom_analysis
from support.result_edits import widen_draft_mask

CARD = read_model_card("default")
PUBLICATION_FILENAMES = ("all_beats.csv", "methods.txt")


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """The rows of a results directory that several runs and readers have filled, by directory name."""
    output_directory, phantom = tmp_path_factory.mktemp("results"), make_phantom_analysis(2)
    default_provenance = Provenance(CARD.name, CARD.sha256, "upright", view="a4c")

    def make_analysis(name, acquisition=phantom.acquisition, provenance=default_provenance, **changes):
        source = ClipSource(f"/wards/Marlow/{name}.avi", checksums=(name,))
        return remeasure_analysis(
            phantom, acquisition=acquisition.with_source(source), provenance=provenance, **changes
        )

    exams = {
        "plain": make_analysis("=plain"),
        "simpson": make_analysis("simpson", Acquisition(), overrides=Overrides("simpson")),
        "custom": make_analysis("custom", provenance=Provenance("ward", "1" * 64)),
        "withheld": make_analysis(
            "withheld", provenance=replace(default_provenance, findings=(create_finding(FindingCode.NOT_APICAL),))
        ),
        "pair": Exam.of({"a4c": make_analysis("four"), "a2c": make_narrower_analysis(make_analysis("two"))}),
        "by Ann": widen_draft_mask(Draft.of(make_analysis("first")), 1).analysis(),
        "by Bob": widen_draft_mask(Draft.of(make_analysis("second")), 1).analysis(),
    }
    for name, exam in exams.items():
        write_results(exam, output_directory / name, reader=name[3:] if name.startswith("by") else None)
    return {row.result.directory.name: row for row in ResultsRepository(output_directory).list_rows()}


def write_publication_files(directory, rows, studies=()):
    write_beats_table(directory / "all_beats.csv", rows, studies)
    write_methods(directory / "methods.txt", rows, studies, None)


def test_the_table_has_every_beat_of_every_view_as_its_own_table_has_it(rows, tmp_path):
    write_publication_files(tmp_path, list(rows.values()))
    lines = read_csv_rows(tmp_path / "all_beats.csv")
    clip_beats = [
        beat
        for row in rows.values()
        for role in row.record.views
        for beat in read_csv_rows(row.result.get_file_path("beats.csv", role))
    ]
    shared_columns = ("ed_frame", "es_frame", "kind", "left_out", "ef_percent", "edv_ml", "esv_ml", "corrected")
    assert [[line[name] for name in shared_columns] for line in lines] == [
        [beat[name] for name in shared_columns] for beat in clip_beats
    ]
    assert {(line["view"], line["file"]) for line in lines if line["folder"] == "pair"} == {
        ("a4c", "four.avi"),
        ("a2c", "two.avi"),
    }
    assert {line["file"] for line in lines if line["folder"] == "plain"} == {"'=plain.avi"}
    assert {line["folder"] for line in lines if line["counted"] == "True"} == rows.keys() - {"withheld"}
    assert not any("Marlow" in (tmp_path / name).read_text() for name in PUBLICATION_FILENAMES)


def test_the_paragraph_of_one_plain_clip_says_only_what_was_done(rows):
    text = build_methods_text([rows["plain"]], (), None)
    for phrase in (f"LVEFEstimator {__version__},", CARD.sha256, "area-length", "over 2 beats", f"[1] {CARD.citation}"):
        assert phrase in text
    assert "without manual correction" in text
    assert "Of 1 clip, 1 passed" in text
    assert not re.search("Simpson|biplane|reader|stud(y|ies)|ASE|user", text)


def test_the_paragraph_of_a_mixed_directory_counts_each_kind_and_names_no_one(rows):
    rejected_record = ResultRecord.from_error(Path("broken"), InputError("It is empty."))
    old_record = rows["plain"].record.with_bookkeeping(
        software_version="0.3.0", reviewed="accepted", signature=RevisionSignature("ann", None)
    )
    results = (StoredResult(Path("elsewhere"), record) for record in (rejected_record, old_record))
    text = build_methods_text(
        [*rows.values(), *(ResultRow(result, (result,), None, None) for result in results)], (), None
    )
    for phrase in (
        f"LVEFEstimator 0.3.0 and {__version__}",
        'in 8 clips by the neural network "default"',
        f'in 1 clip by the neural network "ward" (SHA-256 {"1" * 64}). [This model does not come',
        "area-length method in 7 clips and by the single-plane method of discs (Simpson, 20 discs) in 1 clip",
        "biplane method",
        "No absolute volumes were obtained in 1 clip",
        "2 were corrected by hand and 1 was checked and accepted without change. This was done by 2 readers.",
        "Of 8 single clips, 6 passed the automatic quality checks, 1 had the EF withheld and 1 could not be analysed.",
        "Of 1 pair of clips",
    ):
        assert phrase in text
    assert not re.search(r"\b(Ann|Bob)\b", text, re.IGNORECASE)
    assert text.count(CARD.citation) == 1


def test_one_readers_paragraph_leaves_out_what_they_have_not_read(rows):
    text = build_methods_text([with_reader_revision(row, "Ann") for row in rows.values()], (), "Ann")
    assert "by 1 reader." in text
    assert "leaves out 6 results" in text
    assert "withheld" not in text


def test_studies_are_counted_by_method_and_status_and_their_chosen_loops_are_marked(rows, tmp_path):
    label = StudyLabel("key", "ward 3")
    four_chamber, two_chamber, alternative = (
        replace(rows[name], study=label) for name in ("plain", "simpson", "custom")
    )
    pair_views = SelectedView("a4c", four_chamber), SelectedView("a2c", two_chamber)
    reader_view = SelectedView("a4c", replace(four_chamber, study=replace(label, chosen_as="a4c")))
    studies = [
        StudyResult(
            label=label,
            relative_directory="a",
            rows=(four_chamber, two_chamber, alternative),
            record=rows["pair"].record,
            selected_views=pair_views,
        ),
        StudyResult(
            label=label, relative_directory="b", rows=(), record=four_chamber.record, selected_views=(reader_view,)
        ),
        StudyResult(
            label=label, relative_directory="given", rows=(), record=rows["pair"].record, given_pair=rows["pair"]
        ),
        StudyResult(label=label, relative_directory="c", rows=(), record=rows["withheld"].record),
    ]
    write_publication_files(tmp_path, [four_chamber, two_chamber, alternative], studies)
    text = (tmp_path / "methods.txt").read_text()
    assert "biplane in 2 studies and from a single view in 1 study" in text
    assert "biplane method of discs" in text
    assert "In 1 study, the user gave the two" in text
    assert "In 1 study, a reader chose" in text
    assert re.search("Of 4 studies, .* and 1 had the EF withheld", text)
    selection_flags = {line["folder"]: line["chosen_for_study"] for line in read_csv_rows(tmp_path / "all_beats.csv")}
    assert selection_flags == {"plain": "True", "simpson": "True", "custom": "False"}


@pytest.mark.parametrize("name", PUBLICATION_FILENAMES)
def test_a_file_follows_the_results_until_the_user_has_written_in_it(rows, tmp_path, name):
    path, texts = tmp_path / name, []
    for names in (["plain"], ["plain", "pair"]):
        write_publication_files(tmp_path, [rows[row_name] for row_name in names])
        texts.append(path.read_text())
    assert texts[0] != texts[1]
    for user_text in (f"My notes,{texts[1]}", "", "id,beat\n"):
        path.write_text(user_text)
        write_publication_files(tmp_path, [rows["plain"]])
        assert path.read_text() == user_text


def test_the_citation_file_has_this_release_and_the_paper_that_the_models_licence_asks_for(root):
    text = (root / "CITATION.cff").read_text()
    assert f"\nversion: {__version__}\n" in text
    assert f"doi: {CARD.citation.partition('doi:')[2]}\n" in text
