"""What people and other programs do to a results directory."""

import csv
import errno
import json
import os
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from LVEFEstimatorLib import Draft, Extras
from LVEFEstimatorLib.cli.main import make_parser
from LVEFEstimatorLib.cli.requests import make_requests
from LVEFEstimatorLib.pipeline.cohort import run_cohort
from LVEFEstimatorLib.pipeline.executors import run_tasks_in_process
from LVEFEstimatorLib.pipeline.publication import publish_results
from LVEFEstimatorLib.pipeline.review_queue import build_review_queue
from LVEFEstimatorLib.storage.repository import ResultsRepository
from LVEFEstimatorLib.storage.result_loader import reopen_result
from LVEFEstimatorLib.storage.review import save_review_revision
from LVEFEstimatorLib.storage.signatures import create_signature
from LVEFEstimatorLib.storage.stored_result import StoredResult
from LVEFEstimatorLib.utils.atomic_write import generate_unique_name
from LVEFEstimatorLib.utils.progress import ignore_progress
from support import file_variants
from support.commands import read_summary_rows

CONFLICT_NAMINGS = {
    "Dropbox": "{} (Bob's conflicted copy 2027-01-10){}".format,
    "OneDrive": "{}-LAPTOP-7F3K{}".format,
    "Nextcloud": "{} (conflicted copy 2027-01-10 093612){}".format,
    "Syncthing": "{}.sync-conflict-20270110-093612-ABCDEFG{}".format,
    "Google Drive": "{} (1){}".format,
}


def write_detached_clip(path, frames):
    """Write a MetaImage header, and its pixels into a file whose name does not follow from the header's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    sizes = " ".join(map(str, frames.shape[::-1]))
    path.write_text(
        f"NDims = 3\nDimSize = {sizes}\nElementType = MET_UCHAR\nElementDataFile = {path.stem}_pixels.bin\n"
    )
    path.with_name(f"{path.stem}_pixels.bin").write_bytes(frames.tobytes())
    return path


def write_numbered_clip(path, sample, number=0, **header):
    """Write the sample as DICOM, shifted so that each `number` gives other masks of the same shape."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = np.roll(sample.frames, (-9 * (number // 3), 14 * (number % 3)), axis=(1, 2))
    return file_variants.save_dicom_dataset(file_variants.make_cine_dataset(frames, **header), path)


def run_analyze_command(output_directory, *arguments, before_first_commit=lambda: None):
    """Run `lvef analyze` in this process. `before_first_commit` is called once, after the first clip's analysis."""
    options = make_parser().parse_args(["analyze", *map(str, arguments), "--out", str(output_directory)])
    repository, callbacks = ResultsRepository(output_directory), [before_first_commit]

    def execute_tasks(tasks):
        for task_and_result in run_tasks_in_process(tasks, ignore_progress):
            while callbacks:
                callbacks.pop()()
            yield task_and_result

    return list(run_cohort(make_requests(options), repository, execute_tasks, options.overwrite, options.reader))


def widen_draft_mask(draft, pixels):
    frame = draft.measurement.beats[0].es_frame
    return draft.with_mask(frame, draft.mask(frame) | np.roll(draft.mask(frame), pixels, axis=1))


class SimulatedReaderSession:
    """A result that a reader has open, as the panel has."""

    def __init__(self, directory, reader):
        self.result, self.reader = ResultsRepository(directory.parent).load_current_result(directory), reader
        self.session_id, self.opened = generate_unique_name(), reopen_result(self.result, [])
        self.exam = self.opened.exam.map_views(Draft.of)

    def correct(self, pixels=4, role=None):
        role = role or next(iter(self.exam.views))
        self.exam = replace(self.exam, views={**self.exam.views, role: widen_draft_mask(self.exam.views[role], pixels)})
        return self

    def save(self, reviewed="corrected"):
        opened = replace(self.result, record=self.result.record.with_bookkeeping(reviewed=reviewed))
        extras, signature = Extras.from_directory(opened.directory), create_signature(self.reader, self.session_id)
        self.result = save_review_revision(
            opened, self.exam.map_views(Draft.analysis), self.opened.frames, extras, signature
        )
        publish_results(ResultsRepository(self.result.directory.parent))
        return self.result.record


def read_mask_array(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path)) == 1


def overwrite_masks_externally(directory, pixels=5, name="masks.seg.nrrd"):
    """Widen the end-systolic mask and save it without the embedded record, as ITK-SNAP would."""
    masks = read_mask_array(directory / name)
    frame = StoredResult.from_directory(directory).latest_revision.record.measurement.beats[0].es_frame
    masks[frame] |= np.roll(masks[frame], pixels, axis=1)
    sitk.WriteImage(sitk.GetImageFromArray(masks.astype(np.uint8)), directory / name, True)
    return masks


def find_result_row(output_directory, name):
    (row,) = (row for row in read_summary_rows(output_directory) if row["folder"] == name)
    return row


def rewrite_as_excel_csv(path, get_added_cells=lambda row: [], headings=()):
    """Save the table with semicolons, decimal commas, Windows-1252, and without the zeros that start a number."""
    with path.open(newline="", encoding="utf-8-sig") as file:
        original_headings, *rows = csv.reader(file)

    def convert_cell(text):
        return (text.lstrip("0") or "0") if text.isdigit() else text.replace(".", ",") if text[:1].isdigit() else text

    with path.open("w", newline="", encoding="cp1252") as file:
        lines = (
            [*map(convert_cell, row), *get_added_cells(dict(zip(original_headings, row, strict=True)))] for row in rows
        )
        csv.writer(file, delimiter=";").writerows([[*original_headings, *headings], *lines])


@contextmanager
def simulate_file_lock(path, error_type=PermissionError):
    """Let the file be read, but not replaced, renamed or deleted, as on Windows."""

    def guard_function(function):
        def call_unless_locked(*paths, **options):
            if path in map(Path, paths):
                raise error_type(errno.EACCES, "in use")
            return function(*paths, **options)

        return call_unless_locked

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, guard_function(getattr(os, name)))
        yield


@contextmanager
def simulate_read_only_disk():
    """Every change to a results directory starts by creating a directory, or by making sure that one exists."""

    def fail_to_create(path, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "mkdir", fail_to_create)
        yield


def read_all_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name != ".lvef.lock")
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def merge_as_sync_service(local_directory, remote_directory, rename, keeps_local=lambda name: True):
    """Merge two diverged copies of a directory. Of a file that differs, the losing version gets a new name."""
    local_files = read_all_files(local_directory)
    for name, content in read_all_files(remote_directory).items():
        path = local_directory / name
        if local_files.get(name, content) != content:
            copy_path = path.with_name(rename(path.stem, path.suffix))
            path = copy_path if keeps_local(name) else path.rename(copy_path).with_name(path.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def convert_to_release_0_4(output_directory, change=lambda document: None):
    """Remove from every record the keys that release 0.4.1 did not write, and apply `change` to it."""
    for path in output_directory.rglob("*result.json"):
        document = json.loads(path.read_text())
        for view in filter(None, (document, document["a4c"], document["a2c"])):
            for key in ("findings", "reason_codes", "file_checksums", "has_redacted_images"):
                view.pop(key, None)
            (view["study"] or {}).pop("patient_group", None)
            change(view)
        path.write_text(json.dumps(document))


def list_queued_results(output_directory):
    """List the results that a review clip by clip goes through."""
    return [case.results[0] for case in build_review_queue(ResultsRepository(output_directory), by_study=False)]
