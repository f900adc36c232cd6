"""Running `lvef`, and reading what it wrote."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from LVEFEstimatorLib.cli.main import main
from LVEFEstimatorLib.io.sample import get_sample_path

REPOSITORY_ROOT = Path(__file__).parents[2]


def run_lvef(*arguments):
    return main([str(argument) for argument in arguments])


def start_lvef(*arguments, paths=(), **options):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (REPOSITORY_ROOT, *paths)))}
    command = [sys.executable, "-m", "LVEFEstimatorLib", *map(str, arguments)]
    return subprocess.Popen(command, env=environment, **options)


def read_result_json(directory):
    return json.loads((directory / "result.json").read_text())


def read_result_without_provenance(directory):
    """Read result.json without the keys that say who made the result, and how."""
    return read_result_json(directory) | {"run": None, "reading": None, "study": None, "file_checksums": None}


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def read_summary_rows(directory):
    return read_csv_rows(directory / "results.csv")


def write_sample_copies(directory, *names):
    """Write copies of pydicom's sample."""
    paths = [directory / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(get_sample_path(), path)
    return paths
