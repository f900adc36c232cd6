"""Whatever happens to a results directory, in any order: every revision survives, and every row is true."""

import json
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from LVEFEstimatorLib import Draft, Exam, Extras, InputError, analyze, analyze_masks, read_clip
from LVEFEstimatorLib.core.choices import get_primary
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.export.file_names import MASKS, MODEL_MASKS
from LVEFEstimatorLib.io.checksums import compute_clip_checksums
from LVEFEstimatorLib.storage.repository import ResultsRepository
from LVEFEstimatorLib.storage.signatures import create_signature
from LVEFEstimatorLib.storage.staging import stage_result
from LVEFEstimatorLib.storage.stored_result import StoredResult
from support.commands import read_csv_rows, read_result_json, read_summary_rows
from support.pacs import COLLIDING_PATIENT_IDS, SHARED_STUDY_UID
from support.result_edits import (
    CONFLICT_NAMINGS,
    SimulatedReaderSession,
    convert_to_release_0_4,
    list_queued_results,
    merge_as_sync_service,
    overwrite_masks_externally,
    read_all_files,
    read_mask_array,
    rewrite_as_excel_csv,
    run_analyze_command,
    simulate_file_lock,
    widen_draft_mask,
    write_detached_clip,
    write_numbered_clip,
)

# The two DICOM clips are of patients whose study keys collide.
PATIENT_IDS = dict(zip(("01.dcm", "02.dcm"), COLLIDING_PATIENT_IDS, strict=True))
FILE_NAMES = (*PATIENT_IDS, "03.mhd")
SEEDS = range(int(os.environ.get("LVEF_SEEDS", 4)))


def compute_masks_sha256(masks):
    return MaskSequence.from_array(masks).sha256


class Simulation:
    """A results directory, with a model of what it must hold."""

    def __init__(self, directory, sample, seed):
        self.random, self.directory, self.sample = random.Random(seed), directory, sample
        self.input_directory, self.output_directory = directory / "in", directory / "out"
        self.has_ids, self.is_paired, self.is_identified = seed % 2, False, False
        # Clips and the checksums of masks are keyed by the clips' checksums.
        self.clips, self.automatic_masks, self.latest_masks = {}, {}, {}
        self.cached_analyses = {}
        self.expected_revisions, self.user_headings, self.user_contents = set(), set(), set()
        for name in (*FILE_NAMES, "two.mhd"):
            self.write_new_clip(name)
        self.run_cohort()

    def write_new_clip(self, name):
        path, number = self.input_directory / name, len(self.clips)
        if name in PATIENT_IDS:
            header = {"PatientID": PATIENT_IDS[name], "PatientName": "", "StudyInstanceUID": SHARED_STUDY_UID}
            write_numbered_clip(path, self.sample, number % 3, **header)
        else:
            frames = np.roll(self.sample.frames, 14 * (number % 3), axis=2)
            frames[0, 0, 0] = number
            write_detached_clip(path, frames)
        checksums = compute_clip_checksums(path)
        self.clips[checksums] = clip = read_clip(path)
        self.automatic_masks[checksums] = analyze(clip).cavity.sha256

    def choose_result(self):
        """Choose a result whose clip still exists."""
        checksums = {compute_clip_checksums(self.input_directory / name) for name in FILE_NAMES}
        results = list_queued_results(self.output_directory)
        return self.random.choice([result for result in results if result.record.identity.source_sha256 in checksums])

    def expect_revision(self, reader, checksums, masks_sha256):
        self.expected_revisions.add((reader, checksums, masks_sha256))
        self.latest_masks[checksums] = masks_sha256

    def prepare_correction(self, directory):
        """Correct the result in `directory`, and return the function that saves the correction."""
        session = SimulatedReaderSession(directory, self.random.choice(["Ann", "Bob"]))
        session.correct(self.random.choice([-3, -2, 2, 3]))

        def save_correction():
            cavity = get_primary(session.exam.views).cavity
            self.expect_revision(session.reader, session.result.record.identity.source_sha256, cavity.sha256)
            session.save()

        return save_correction

    def run_cohort(self, *options, **callbacks):
        lines = (f"{name[:2] * self.has_ids},{name},{'two.mhd' * self.is_paired}" for name in FILE_NAMES)
        (list_path := self.input_directory / "list.csv").write_text("\n".join(["id,clip,a2c", *lines]))
        options = options or self.random.choice([(), ("--identify",), ("--overwrite",), ("--method", "simpson")])
        self.is_identified = "--identify" in options
        run_analyze_command(self.output_directory, list_path, *options, **callbacks)

    def correct_clip(self):
        self.prepare_correction(self.choose_result().directory)()

    def correct_during_run(self):
        pending_saves = [self.prepare_correction(self.choose_result().directory)]
        options = "--overwrite", "--frame-rate", self.random.randint(20, 60)
        self.run_cohort(*options, before_first_commit=lambda: pending_saves.pop()())
        while pending_saves:
            pending_saves.pop()()

    def correct_with_locked_file(self):
        save_correction = self.prepare_correction(directory := self.choose_result().directory)
        name = self.random.choice(["masks.seg.nrrd", "curve.csv", "result.json"])
        with simulate_file_lock(directory / name), suppress(InputError):
            save_correction()

    def correct_on_two_computers(self):
        directory = (
            ResultsRepository(self.output_directory).load_current_result(self.choose_result().directory).directory
        )
        remote_directory = shutil.copytree(directory, self.directory / f"remote{self.random.random()}" / directory.name)
        for path in (directory, remote_directory):
            self.prepare_correction(path)()
        rename, suffix = self.random.choice(list(CONFLICT_NAMINGS.values())), self.random.random()
        merge_as_sync_service(
            directory,
            remote_directory,
            lambda stem, extension: rename(stem, f" {suffix}{extension}"),
            lambda _: self.random.random() < 0.5,
        )

    def overwrite_masks(self):
        result = ResultsRepository(self.output_directory).load_current_result(self.choose_result().directory)
        masks = overwrite_masks_externally(result.directory, self.random.choice([-4, 4]))
        self.expect_revision("another program", result.record.identity.source_sha256, compute_masks_sha256(masks))

    def edit_generated_file(self):
        path = self.choose_result().directory / self.random.choice(["beats.csv", "landmarks.csv"])
        self.user_contents -= {path.read_bytes()}
        path.write_bytes(content := path.read_bytes() + f"{self.random.random()}\n".encode())
        self.user_contents.add(content)

    def damage_record(self):
        result = ResultsRepository(self.output_directory).load_current_result(self.choose_result().directory)
        damage = self.random.choice([{"beats": [{}]}, {"size": 3}, {"ef_percent": "high"}])
        (result.directory / "result.json").write_text(json.dumps(read_result_json(result.directory) | damage))

    def downgrade_records(self):
        convert_to_release_0_4(self.output_directory, lambda view: view.update(view=None))

    def export_clip(self):
        # A change by another program counts from when it is noticed.
        (repository := ResultsRepository(self.output_directory)).reconcile_results()
        clip = read_clip(self.input_directory / self.random.choice(FILE_NAMES))
        analysis = widen_draft_mask(Draft.of(analyze(clip)), self.random.randint(2, 7)).analysis()
        with repository.create_staging_directory() as parent:
            staged = stage_result(Exam({"single": analysis}), {}, Extras(), parent)
            repository.add_export("export", staged, create_signature("Cy"))
        self.expect_revision("Cy", clip.acquisition.source.checksums, analysis.cavity.sha256)

    def copy_results(self):
        copy_path = self.directory / f"out{self.random.random()}"
        self.output_directory = shutil.copytree(self.output_directory, copy_path, copy_function=shutil.copy)
        for path in self.output_directory.rglob("*"):
            os.utime(path, (time := self.random.uniform(0, 2e9), time))

    def rename_input_directory(self):
        self.input_directory = self.input_directory.rename(self.directory / f"in{self.random.random()}")

    def replace_clip(self):
        # Changed masks are measured with their clip's calibration, so the clip must still exist for that.
        ResultsRepository(self.output_directory).reconcile_results()
        self.write_new_clip(self.random.choice(FILE_NAMES))

    def toggle_pairing(self):
        self.is_paired = not self.is_paired

    def add_spreadsheet_column(self):
        self.user_headings.add(heading := f"note {len(self.user_headings)}")
        rewrite_as_excel_csv(self.output_directory / "results.csv", lambda row: [heading], [heading])

    def check_files(self):
        revisions = {
            (
                revision.record.bookkeeping.signature.reader,
                revision.record.identity.source_sha256,
                compute_masks_sha256(read_mask_array(revision.get_file_path("masks.seg.nrrd"))),
            )
            for result in ResultsRepository(self.output_directory).list_results()
            for revision in result.revisions
        }
        assert self.expected_revisions <= revisions
        files = read_all_files(self.output_directory)
        assert self.user_contents <= set(files.values())
        identified_names = [
            name for name, content in files.items() if f'"{COLLIDING_PATIENT_IDS[0]}"'.encode() in content
        ]
        assert bool(identified_names) == self.is_identified

    def check_tables(self):
        all_rows = read_summary_rows(self.output_directory)
        rows = [row for row in all_rows if row["status"]]
        assert sorted(row["source"] for row in rows if row["source"]) == [
            str(self.input_directory / name) for name in FILE_NAMES
        ]
        assert {row["folder"] for row in rows} == {
            result.directory.name for result in list_queued_results(self.output_directory)
        }
        assert all(any(row[heading] == heading for row in all_rows) for heading in self.user_headings)
        assert any(row["patient_id"] for row in all_rows) == self.is_identified
        assert [row["files"] for row in read_csv_rows(self.output_directory / "studies.csv")] == ["1", "1"]
        assert dict(map(self.check_row, rows)).items() >= self.latest_masks.items()

    def measure_stored_view(self, result, role):
        """Measure a view's mask file, unless the same files and the same record have been measured before."""
        view, paths = result.record.views[role], [result.get_file_path(name, role) for name in (MASKS, MODEL_MASKS)]
        checksums = view.identity.source_sha256
        key = checksums, repr(view.segmentation), *(path.is_file() and path.read_bytes() for path in paths)
        if key not in self.cached_analyses:
            self.cached_analyses[key] = analyze_masks(self.clips[checksums], paths[0])
        return self.cached_analyses[key]

    def check_row(self, row):
        """Return the checksums of the row's clip, and of its masks."""
        result = StoredResult.from_directory(self.output_directory / row["folder"])
        views = {role: self.measure_stored_view(result, role) for role in result.record.views}
        checksums, analysis = result.record.identity.source_sha256, get_primary(views)
        assert float(row["ef_percent"]) == pytest.approx(Exam.of(views).measurement.ef_percent, abs=1e-4)
        if row["source"]:
            assert compute_clip_checksums(Path(row["source"])) == checksums
            assert len(views) > self.is_paired
        assert row["corrected"] == str(checksums in self.latest_masks)
        assert Draft.of(analysis).without_corrections().cavity.sha256 == self.automatic_masks[checksums]
        return checksums, analysis.cavity.sha256

    def run_and_check(self):
        self.run_cohort()
        self.check_files()
        self.check_tables()


# These leave a directory that needs the command before anyone can go on working in it.
STEPS_THAT_NEED_A_RUN = (
    *(Simulation.rename_input_directory, Simulation.replace_clip, Simulation.add_spreadsheet_column),
    Simulation.damage_record,
)
STEPS = (
    *(Simulation.correct_clip, Simulation.correct_during_run, Simulation.correct_with_locked_file),
    *(Simulation.correct_on_two_computers, Simulation.overwrite_masks, Simulation.edit_generated_file),
    *(Simulation.export_clip, Simulation.copy_results, Simulation.toggle_pairing, Simulation.downgrade_records),
    *STEPS_THAT_NEED_A_RUN,
)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_revision_survives_and_every_row_is_true(tmp_path, sample, seed):
    simulation = Simulation(tmp_path, sample, seed)
    for step in simulation.random.choices(STEPS, k=12):
        print(step.__name__)
        step(simulation)
        if step in STEPS_THAT_NEED_A_RUN or simulation.random.random() < 0.4:
            simulation.run_and_check()
    simulation.run_and_check()
