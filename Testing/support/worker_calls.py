"""Calls for the tests of the worker process. They are in a module that a child process can import quickly."""

import ctypes
import os
import sys
import time
from pathlib import Path

from LVEFEstimatorLib.utils.errors import SourceMovedError


def echo_value(value, progress):
    return value


def get_pid(progress):
    return os.getpid()


def use_standard_streams(value, progress):
    print("Python's output", flush=True)
    os.write(1, b"\xff" * 100_000)
    return value, sys.stdin.read()


def read_text(path, progress):
    return Path(path).read_text(encoding="utf-8")


def raise_error(is_expected, progress):
    raise SourceMovedError("The clip has moved.") if is_expected else KeyError("frame")


def crash_process(last_line, progress):
    print(last_line, file=sys.stderr, flush=True)
    os._exit(3)


def write_partial_file(path, progress):
    """Run until cancelled, with a file that must then be removed."""
    try:
        path.touch()
        progress("Writing", os.getpid(), 0)
        time.sleep(60)
    finally:
        path.unlink()


def hang_in_native_code(progress):
    """Hold the interpreter lock, so that neither a thread nor a signal handler can run."""
    progress("Hanging", os.getpid(), 0)
    time.sleep(0.05)
    ctypes.PyDLL(None).sleep(60)


def fill_pipe_with_progress(path, progress):
    progress("x" * 3_000_000, 0, 0)
    path.touch()


def segment_clip_after_release(release_path, *arguments):
    """Report progress until `release_path` exists, so that a test can act while the analysis is certainly running."""
    from LVEFEstimatorLib.pipeline.worker.calls import segment_clip

    while not release_path.exists():
        arguments[-1]("Outlining", 1, 2)
        time.sleep(0.02)
    return segment_clip(*arguments)
