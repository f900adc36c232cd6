"""No work is lost, and no stale number stays."""

import json
import os
import shutil

import numpy as np
import pytest

from LVEFEstimatorLib import Draft, InputError, analyze, analyze_masks, write_results
from LVEFEstimatorLib.core.choices import get_primary
from LVEFEstimatorLib.storage import revisions
from support.commands import read_csv_rows, read_result_json, read_summary_rows, run_lvef, start_lvef
from support.result_edits import (
    SimulatedReaderSession,
    find_result_row,
    list_queued_results,
    overwrite_masks_externally,
    read_mask_array,
    run_analyze_command,
    simulate_file_lock,
    widen_draft_mask,
    write_numbered_clip,
)


@pytest.fixture
def clip(tmp_path, sample):
    return write_numbered_clip(tmp_path / "study" / "a.dcm", sample)


@pytest.fixture
def output_directory(tmp_path, clip):
    run_analyze_command(tmp_path / "out", clip)
    return tmp_path / "out"


def get_approximate_ef(row):
    return pytest.approx(float(row["ef_percent"]), abs=1e-4)


def read_top_level_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@pytest.mark.parametrize("masks_date", [0, 2**31])
def test_masks_overwritten_are_measured_as_a_correction_whatever_their_date(output_directory, clip, masks_date):
    expected = widen_draft_mask(Draft.of(analyze(clip)), 5)
    overwrite_masks_externally(output_directory / "a")
    saved = (output_directory / "a" / "masks.seg.nrrd").read_bytes()
    copy = shutil.copytree(output_directory, output_directory.with_name("copy"), copy_function=shutil.copy)
    os.utime(copy / "a" / "masks.seg.nrrd", (masks_date, masks_date))
    for options in ([], ["--overwrite", "--method", "simpson"]):
        run_analyze_command(copy, clip, *options)
        (row,) = read_summary_rows(copy)
        assert (get_approximate_ef(row), row["corrected"], row["read_by"]) == (
            expected.measurement.ef_percent,
            "True",
            "another program",
        )
        assert (
            read_result_json(copy / "a")["automatic_ef_percent"]
            == expected.automatic_ef_percent
            > get_approximate_ef(row).expected + 3
        )
        assert (copy / "a" / "masks.seg.nrrd").read_bytes() == saved
    assert analyze_masks(clip, copy / "a" / "masks.seg.nrrd").measurement.ef_percent == get_approximate_ef(row)
    assert np.array_equal(read_mask_array(copy / "a" / "model_masks.seg.nrrd"), analyze(clip).masks)


def test_overwritten_masks_are_measured_though_the_run_is_for_another_clip(output_directory, sample):
    before = find_result_row(output_directory, "a")
    overwrite_masks_externally(output_directory / "a")
    run_analyze_command(output_directory, write_numbered_clip(output_directory.parent / "b.dcm", sample, 1))
    assert float(find_result_row(output_directory, "a")["ef_percent"]) < float(before["ef_percent"]) - 3


@pytest.mark.parametrize("reviewed", ["accepted", "corrected"])
def test_a_height_and_weight_that_are_listed_later_reach_a_reviewed_clip(output_directory, clip, reviewed):
    session = SimulatedReaderSession(output_directory / "a", "Ann")
    before = (session.correct() if reviewed == "corrected" else session).save(reviewed)
    list_path = clip.with_name("list.csv")
    for weight, bsa_m2, disposition in ((90, 2, "analysed"), (90, 2, "corrected"), (40, 4 / 3, "analysed")):
        list_path.write_text(f"clip,height,weight\na.dcm,160,{weight}\n")
        (outcome,) = run_analyze_command(output_directory, list_path)
        after = outcome.result.record
        assert (outcome.disposition, after.measurement.bsa_m2, after.review_label) == (
            disposition,
            pytest.approx(bsa_m2),
            f"{reviewed} by Ann",
        )
        assert (after.segmentation.masks_sha256, after.measurement.ef_percent) == (
            before.segmentation.masks_sha256,
            before.measurement.ef_percent,
        )
        assert float(find_result_row(output_directory, "a")["bsa_m2"]) == pytest.approx(bsa_m2, abs=1e-4)
    run_analyze_command(output_directory, clip)
    assert read_result_json(output_directory / "a")["bsa_m2"] == pytest.approx(4 / 3)


def test_the_same_masks_in_other_bytes_are_no_correction(output_directory):
    before = read_summary_rows(output_directory)
    overwrite_masks_externally(output_directory / "a", pixels=0)
    assert run_lvef("results", output_directory) == 0
    assert read_summary_rows(output_directory) == before


def test_a_changed_sequence_of_labels_counts_too(tmp_path, clip):
    run_analyze_command(output_directory := tmp_path / "out", clip, "--images")
    edited = widen_draft_mask(Draft.of(analyze(clip)), 5).analysis()
    write_results(edited, tmp_path / "other")
    overwrite_masks_externally(tmp_path / "other", 0)
    shutil.copy(tmp_path / "other" / "masks.seg.nrrd", output_directory / "a" / "labels.seq.nrrd")
    run_lvef("results", output_directory)
    assert get_approximate_ef(find_result_row(output_directory, "a")) == edited.measurement.ef_percent
    assert np.array_equal(read_mask_array(output_directory / "a" / "masks.seg.nrrd"), edited.masks)


@pytest.mark.parametrize("obstacle", ["unreadable", "clip gone"])
def test_changed_masks_that_cannot_be_measured_cost_the_number_until_they_can(output_directory, clip, obstacle):
    masks = output_directory / "a" / "masks.seg.nrrd"
    overwrite_masks_externally(output_directory / "a")
    damaged_path = masks if obstacle == "unreadable" else clip
    content = damaged_path.read_bytes()
    damaged_path.write_bytes(b"cut short")
    run_lvef("results", output_directory)
    row = find_result_row(output_directory, "a")
    assert (row["status"], row["ef_percent"], read_result_json(output_directory / "a")["ef_percent"]) == (
        "error",
        "",
        None,
    )
    assert "changed outside" in row["reasons"]
    assert damaged_path.read_bytes() == b"cut short"
    damaged_path.write_bytes(content)
    run_lvef("results", output_directory)
    assert (
        get_approximate_ef(find_result_row(output_directory, "a"))
        == widen_draft_mask(Draft.of(analyze(clip)), 5).measurement.ef_percent
    )


@pytest.mark.parametrize("name", ["masks.seg.nrrd", "result.json"])
def test_a_deleted_file_comes_back_from_the_latest_revision(output_directory, name):
    SimulatedReaderSession(output_directory / "a", "Ann").correct().save()
    before = read_top_level_files(output_directory / "a")
    (output_directory / "a" / name).unlink()
    run_lvef("results", output_directory)
    assert read_top_level_files(output_directory / "a") == before


def test_a_correction_saved_while_a_run_overwrites_stays(output_directory, clip):
    session = SimulatedReaderSession(output_directory / "a", "Ann").correct()
    (outcome,) = run_analyze_command(
        output_directory, clip, "--overwrite", "--method", "simpson", before_first_commit=session.save
    )
    assert (outcome.disposition, get_approximate_ef(find_result_row(output_directory, "a"))) == (
        "corrected",
        session.exam.measurement.ef_percent,
    )


def test_a_correction_saved_after_a_run_has_overwritten_becomes_the_latest(output_directory, clip):
    session = SimulatedReaderSession(output_directory / "a", "Ann").correct()
    run_analyze_command(output_directory, clip, "--overwrite", "--method", "simpson")
    session.save()
    assert [row["read_by"] for row in read_csv_rows(output_directory / "readings.csv")] == ["model", "model", "Ann"]
    assert get_approximate_ef(find_result_row(output_directory, "a")) == session.exam.measurement.ef_percent


def test_a_correction_never_lands_in_another_patients_directory(output_directory, clip, sample):
    session = SimulatedReaderSession(output_directory / "a", "Ann").correct()
    run_analyze_command(output_directory, write_numbered_clip(clip, sample, 1), "--overwrite")
    other_row = find_result_row(output_directory, "a")
    session.save()
    assert find_result_row(output_directory, "a") == other_row
    assert get_approximate_ef(find_result_row(output_directory, "a-2")) == session.exam.measurement.ef_percent
    assert [row["source"] for row in read_summary_rows(output_directory)] == [str(clip), ""]


def test_two_runs_at_once_give_each_clip_one_directory_and_one_good_row(tmp_path, sample):
    clips = [
        write_numbered_clip(tmp_path / f"{number // 3}" / f"{number % 3}.dcm", sample, number) for number in range(6)
    ]
    runs = [
        start_lvef("analyze", *run_clips, "--out", tmp_path / "out", "--workers", 1)
        for run_clips in (clips[:4], clips[2:])
    ]
    assert [process.wait() for process in runs] == [0, 0]
    rows = read_summary_rows(tmp_path / "out")
    assert sorted(row["source"] for row in rows) == sorted(map(str, clips))
    assert all(row["ef_percent"] for row in rows)


def test_a_run_takes_what_another_has_just_finished(tmp_path, clip):
    output_directory = tmp_path / "out"
    (outcome,) = run_analyze_command(
        output_directory, clip, before_first_commit=lambda: run_analyze_command(output_directory, clip)
    )
    assert outcome.disposition == "finished"
    assert [path.name for path in output_directory.glob("*/")] == ["a"]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_correction_follows_its_clip_to_another_directory(output_directory, clip, move):
    corrected = SimulatedReaderSession(output_directory / "a", "Ann").correct().save()
    move(clip.parent, renamed := clip.parent.with_name("renamed"))
    run_analyze_command(output_directory, renamed)
    (row,) = read_summary_rows(output_directory)
    assert (row["source"], row["folder"], get_approximate_ef(row)) == (
        str(renamed / "a.dcm"),
        "a",
        corrected.measurement.ef_percent,
    )
    assert (
        SimulatedReaderSession(output_directory / "a", "Bob").exam.measurement.ef_percent
        == corrected.measurement.ef_percent
    )


def test_corrections_follow_their_clips_when_two_files_swap_names(output_directory, clip, sample):
    run_analyze_command(output_directory, other := write_numbered_clip(clip.with_name("b.dcm"), sample, 1))
    corrected, content = SimulatedReaderSession(output_directory / "a", "Ann").correct().save(), clip.read_bytes()
    other.replace(clip)
    other.write_bytes(content)
    run_analyze_command(output_directory, clip.parent)
    assert {row["source"]: row["corrected"] for row in read_summary_rows(output_directory)} == {
        str(other): "True",
        str(clip): "False",
    }
    assert get_approximate_ef(find_result_row(output_directory, "a")) == corrected.measurement.ef_percent


def test_a_correction_goes_into_the_pair_when_a_two_chamber_clip_is_added(tmp_path, clip, sample):
    output_directory, list_path = tmp_path / "out", clip.with_name("list.csv")
    for number, name in enumerate(("b.dcm", "c.dcm"), start=1):
        write_numbered_clip(clip.with_name(name), sample, number)

    def run_list(*lines):
        list_path.write_text("\n".join(lines))
        run_analyze_command(output_directory, list_path)
        assert [result.directory.name for result in list_queued_results(output_directory)] == ["001"]
        return read_result_json(output_directory / "001")

    run_list("id,clip", "001,a.dcm")
    single_record = SimulatedReaderSession(output_directory / "001", "Ann").correct().save()
    pair = run_list("id,clip,a2c", "1,a.dcm,b.dcm")
    assert (pair["method"], pair["a4c"]["ef_percent"], pair["id"]) == (
        "biplane-simpson",
        single_record.measurement.ef_percent,
        "1",
    )
    assert (pair["reading"]["reader"], pair["reviewed"], find_result_row(output_directory, "001")["corrected"]) == (
        "Ann",
        "corrected",
        "True",
    )

    pair_record = SimulatedReaderSession(output_directory / "001", "Bob").correct(role="a2c").save()
    assert not run_list("id,clip,a2c", "1,a.dcm,c.dcm")["a2c"]["corrected"]
    assert run_list("id,clip,a2c", "1,a.dcm,b.dcm")["ef_percent"] == pair_record.measurement.ef_percent
    assert run_list("id,clip", "1,a.dcm")["ef_percent"] == pair_record.measurement.ef_percent


def test_a_clip_that_was_corrected_alone_is_corrected_as_a_two_chamber_clip(output_directory, clip, sample):
    single_record = SimulatedReaderSession(output_directory / "a", "Ann").correct().save()
    run_analyze_command(output_directory, write_numbered_clip(clip.with_name("four.dcm"), sample, 1), "--a2c", clip)
    assert read_result_json(output_directory / "four")["a2c"]["ef_percent"] == single_record.measurement.ef_percent


def test_a_correction_made_while_the_pair_is_analysed_goes_into_it(output_directory, clip, sample):
    session = SimulatedReaderSession(output_directory / "a", "Ann").correct()
    run_analyze_command(
        output_directory,
        clip,
        "--a2c",
        write_numbered_clip(clip.with_name("b.dcm"), sample, 1),
        before_first_commit=session.save,
    )
    assert len(read_summary_rows(output_directory)) == 1
    assert read_result_json(output_directory / "a")["a4c"]["ef_percent"] == session.exam.measurement.ef_percent


def test_another_patients_file_at_the_same_path_gets_its_own_number(tmp_path, clip, sample):
    output_directory, corrected = tmp_path / "out", widen_draft_mask(Draft.of(analyze(clip)), 6)
    write_results(corrected.analysis(), output_directory / "a")
    run_analyze_command(output_directory, write_numbered_clip(clip, sample, 1), "--overwrite")
    first, second = read_summary_rows(output_directory)
    assert (first["source"], get_approximate_ef(first)) == ("", corrected.measurement.ef_percent)
    assert first["row_remark"]
    assert (second["source"], get_approximate_ef(second)) == (str(clip), analyze(clip).measurement.ef_percent)
    run_analyze_command(output_directory, moved := clip.rename(tmp_path / "moved.dcm"))
    assert [row["source"] for row in read_summary_rows(output_directory)] == ["", str(moved)]


def test_every_readers_revision_stays_and_the_row_shows_the_one_that_is_asked_for(output_directory, clip):
    automatic, first = (
        read_result_json(output_directory / "a")["ef_percent"],
        SimulatedReaderSession(output_directory / "a", "Ann").correct(2),
    )
    first.save()
    ann = first.correct(3).save()
    bob = SimulatedReaderSession(output_directory / "a", "=Bob <b>").correct(4).save()
    revision_rows = read_csv_rows(output_directory / "readings.csv")
    assert [(row["read_by"], get_approximate_ef(row)) for row in revision_rows] == [
        ("model", automatic),
        ("Ann", ann.measurement.ef_percent),
        ("'=Bob <b>", bob.measurement.ef_percent),
    ]
    assert all(
        analyze_masks(clip, output_directory / row["masks"]).measurement.ef_percent == get_approximate_ef(row)
        for row in revision_rows
    )
    assert all(row["read_at"] for row in revision_rows)
    assert "by =Bob &lt;b&gt;" in (output_directory / "report.html").read_text("utf-8")
    for options, expected in ((["--reader", "ann"], ann.measurement.ef_percent), (["--reader", "model"], automatic)):
        run_lvef("results", output_directory, *options)
        assert get_approximate_ef(find_result_row(output_directory, "a")) == expected
        assert f"{expected:.1f}" in (output_directory / "report.html").read_text("utf-8")
    run_lvef("results", output_directory, "--reader", "Cy")
    assert (
        find_result_row(output_directory, "a")["ef_percent"],
        find_result_row(output_directory, "a")["reasons"],
    ) == (
        "",
        "There is no reading of this clip by Cy.",
    )
    run_analyze_command(output_directory, clip)
    assert get_approximate_ef(find_result_row(output_directory, "a")) == bob.measurement.ef_percent
    assert (
        get_primary(SimulatedReaderSession(output_directory / "a", "Cy").exam.views)
        .without_corrections()
        .measurement.ef_percent
        == automatic
    )


@pytest.mark.parametrize("name", ["masks.seg.nrrd", "curve.csv", "preview.jpg", "result.json"])
def test_a_file_that_is_open_elsewhere_leaves_the_result_as_it_was_and_a_retry_works(output_directory, name):
    before, session = (
        read_top_level_files(output_directory / "a"),
        SimulatedReaderSession(output_directory / "a", "Ann").correct(),
    )
    with simulate_file_lock(output_directory / "a" / name):
        for _ in range(2):
            with pytest.raises(InputError, match=f"{name} in a is open in another program"):
                session.save()
            assert read_top_level_files(output_directory / "a") == before
    saved = session.save()
    assert (
        get_approximate_ef(find_result_row(output_directory, "a"))
        == saved.measurement.ef_percent
        == session.exam.measurement.ef_percent
    )
    assert [row["read_by"] for row in read_csv_rows(output_directory / "readings.csv")] == ["model", "Ann"]


def test_an_open_file_stops_only_its_own_clip_in_a_run(output_directory, clip, sample):
    write_numbered_clip(clip.with_name("b.dcm"), sample, 1)
    with simulate_file_lock(output_directory / "a" / "beats.csv"):
        run_analyze_command(output_directory, clip.parent, "--overwrite", "--method", "simpson")
    assert [row["status"] for row in read_summary_rows(output_directory)] == ["error", "review"]
    assert read_result_json(output_directory / "a")["method"] != "simpson"
    run_analyze_command(output_directory, clip.parent, "--overwrite", "--method", "simpson")
    assert [(row["folder"], row["method"]) for row in read_summary_rows(output_directory)] == [
        ("a", "simpson"),
        ("b", "simpson"),
    ]


@pytest.mark.parametrize("file_count", [0, 1, 3, 6])
def test_a_save_that_is_killed_half_way_is_finished_later(output_directory, monkeypatch, file_count):
    session, remaining_calls, replace_file = (
        SimulatedReaderSession(output_directory / "a", "Ann").correct(),
        iter(range(file_count)),
        revisions._replace_or_remove_file,
    )

    def replace_until_killed(new, target):
        if next(remaining_calls, None) is None:
            raise SystemExit
        replace_file(new, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(revisions, "_replace_or_remove_file", replace_until_killed)
        session.save()
    run_lvef("results", output_directory)
    assert get_approximate_ef(find_result_row(output_directory, "a")) == session.exam.measurement.ef_percent
    assert [row["read_by"] for row in read_csv_rows(output_directory / "readings.csv")] == ["model", "Ann"]
    assert np.array_equal(
        read_mask_array(output_directory / "a" / "masks.seg.nrrd"), get_primary(session.exam.views).analysis().masks
    )


def test_a_result_of_a_newer_release_is_left_alone(output_directory, clip, capsys):
    (output_directory / "a" / "result.json").write_text(
        json.dumps(read_result_json(output_directory / "a") | {"format_version": 2})
    )
    before = read_top_level_files(output_directory / "a")
    assert run_lvef("analyze", clip, "--out", output_directory, "--overwrite") == 1
    assert "newer" in capsys.readouterr().err
    assert read_top_level_files(output_directory / "a") == before
