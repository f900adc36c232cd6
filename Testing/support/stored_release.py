"""Copies of what release 0.4.0 wrote into Testing/stored/release-0.4.0.

The clips are drawn from ellipses and random speckle. P1 is a study whose two clips were read by two readers, with
dragged outlines, a moved landmark and an excluded beat. P2 is a pair from a list, and empty.avi is a failed input.
results.csv has the user's column `comment`, and studies.csv has `arm`. The scene was saved during the second review.
"""

import shutil
import zipfile
from pathlib import Path

STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "release-0.4.0"
_ORIGINAL_DIRECTORY = b"/data/"


def _relocate_paths(content, directory):
    return content.replace(_ORIGINAL_DIRECTORY, f"{directory.as_posix()}/".encode())


def copy_results(directory):
    """Copy the clips and the results as if they had been written in `directory`. Return the results directory."""
    shutil.copytree(STORED_DIRECTORY / "clips", directory / "clips")
    results_directory = shutil.copytree(STORED_DIRECTORY / "results", directory / "results")
    for path in (*results_directory.rglob("*result.json"), *results_directory.glob("*.csv")):
        path.write_bytes(_relocate_paths(path.read_bytes(), directory))
    return results_directory


def copy_scene(directory):
    """Copy the scene as if it had been saved during a review of `directory`/results. Return its path."""
    path = directory / "scene.mrb"
    with zipfile.ZipFile(STORED_DIRECTORY / path.name) as original, zipfile.ZipFile(path, "w") as copy:
        for name in original.namelist():
            content = original.read(name)
            copy.writestr(name, _relocate_paths(content, directory) if name.endswith(".mrml") else content)
    return path


def contains_document(actual, expected):
    """Compare JSON documents, allowing `actual` further keys at any depth."""
    if isinstance(expected, dict):
        return all(key in actual and contains_document(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(contains_document, actual, expected))
    return actual == expected
