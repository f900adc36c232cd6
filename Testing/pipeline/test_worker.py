"""The pipe to Slicer's worker, with real child processes."""

import os
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from LVEFEstimatorLib.pipeline.worker.client import create_child_call, run_in_child_process, stop_idle_children
from LVEFEstimatorLib.pipeline.worker.steps import run_to_completion
from LVEFEstimatorLib.utils.errors import InputError, SourceMovedError
from support import worker_calls

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and signals")

_KILLED_CLIENT_PROGRAM = """
import os, pathlib, sys
from LVEFEstimatorLib.pipeline.worker.client import run_in_child_process
from support import worker_calls
for step in run_in_child_process(worker_calls.write_partial_file, pathlib.Path(sys.argv[1])):
    if step.completed_count:
        print(step.completed_count, flush=True)
        os._exit(0)
"""


@pytest.fixture(autouse=True)
def isolated_children(root, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(root), str(root / "Testing")]))
    stop_idle_children()
    yield
    stop_idle_children()


@pytest.fixture
def install_launcher(tmp_path, monkeypatch):
    """Start children as PythonSlicer does: through a launcher that stays their parent."""

    def install(first_command="true"):
        path = tmp_path / "launcher"
        path.write_text(f'#!/bin/sh\n{first_command}\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
        path.chmod(0o700)
        monkeypatch.setattr(sys, "executable", str(path))

    return install


def run_call(call, *arguments):
    return run_to_completion(run_in_child_process(call, *arguments))


def wait_until(condition, timeout_s=20):
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.002)
    return value


def is_process_running(pid):
    try:
        os.kill(pid, 0)
        # An orphan stays a zombie in a container whose first process does not reap it.
        return sys.platform != "linux" or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("size", [0, 20_000_000])
def test_a_message_of_any_size_arrives_unchanged(size):
    content = os.urandom(size) + b"\r\n\x1a\n"
    assert run_call(worker_calls.echo_value, content) == content


@posix_only
def test_no_step_blocks_while_the_child_does_not_read(install_launcher, tmp_path):
    # The loop ends by itself, so that a client that blocks fails the test and does not hang it.
    release_path = shlex.quote(str(tmp_path / "release"))
    install_launcher(f"for i in $(seq 500); do [ -e {release_path} ] || sleep 0.01; done")
    steps = run_in_child_process(worker_calls.echo_value, content := bytes(5_000_000))
    start_time_s = time.monotonic()
    waiting_flags = [next(steps).is_waiting for _ in range(5)]
    assert time.monotonic() - start_time_s < 2
    assert waiting_flags[-1]
    (tmp_path / "release").touch()
    assert run_to_completion(steps) == content


def test_a_call_continues_while_the_client_does_not_read(tmp_path):
    with create_child_call(worker_calls.fill_pipe_with_progress, tmp_path / "finished") as pending_call:
        run_to_completion(pending_call.send_request())
        wait_until((tmp_path / "finished").exists)
        assert run_to_completion(pending_call.wait_for_result()) is None


def test_a_library_that_uses_stdout_or_stdin_does_not_corrupt_the_stream():
    assert [run_call(worker_calls.use_standard_streams, value) for value in "ab"] == [("a", ""), ("b", "")]


@posix_only
def test_output_of_the_launcher_does_not_corrupt_the_stream(install_launcher):
    install_launcher("echo Starting the interpreter")
    assert run_call(worker_calls.echo_value, 7) == 7


def test_non_ascii_paths_are_resolved_in_the_clients_working_directory(tmp_path, monkeypatch):
    run_call(worker_calls.get_pid)
    (directory := tmp_path / "Müller 心臓").mkdir()
    (directory / "échographie.txt").write_text("ß", encoding="utf-8")
    monkeypatch.chdir(directory)
    assert run_call(worker_calls.read_text, "échographie.txt") == "ß"


def test_an_error_keeps_its_type_and_the_child_is_reused():
    pid = run_call(worker_calls.get_pid)
    with pytest.raises(SourceMovedError, match="has moved"):
        run_call(worker_calls.raise_error, True)
    with pytest.raises(InputError, match=r"failed unexpectedly \(KeyError"):
        run_call(worker_calls.raise_error, False)
    assert run_call(worker_calls.get_pid) == pid


@pytest.mark.parametrize(
    ("last_line", "expected"), [("Segmentation fault", "Segmentation fault"), ("", "The file may be damaged")]
)
def test_a_crash_is_reported_and_the_next_call_gets_a_new_child(last_line, expected):
    with pytest.raises(InputError, match=f"ended unexpectedly, with code 3. {expected}"):
        run_call(worker_calls.crash_process, last_line)
    assert run_call(worker_calls.echo_value, 7) == 7


@posix_only
def test_a_child_that_exits_before_reading_a_large_request_is_reported(install_launcher):
    install_launcher("echo No interpreter >&2; exit 5")
    with pytest.raises(InputError, match=r"with code 5\. No interpreter"):
        run_call(worker_calls.echo_value, bytes(5_000_000))


@posix_only
def test_cancelling_ends_the_process_behind_the_launcher_after_its_clean_up(install_launcher, tmp_path):
    install_launcher()
    with closing(run_in_child_process(worker_calls.write_partial_file, tmp_path / "partial")) as steps:
        pid = wait_until(lambda: next(steps).completed_count)
    assert not is_process_running(pid)
    assert not (tmp_path / "partial").exists()


@posix_only
def test_cancelling_kills_a_process_that_hangs_behind_the_launcher(install_launcher):
    install_launcher()
    with closing(run_in_child_process(worker_calls.hang_in_native_code)) as steps:
        pid = wait_until(lambda: next(steps).completed_count)
        time.sleep(0.2)
    assert not is_process_running(pid)


@posix_only
def test_stopping_idle_children_ends_the_process_behind_the_launcher(install_launcher):
    install_launcher()
    pid = run_call(worker_calls.get_pid)
    stop_idle_children()
    assert not is_process_running(pid)


@posix_only
def test_a_busy_child_ends_when_its_client_is_killed(tmp_path):
    pid = int(subprocess.check_output([sys.executable, "-c", _KILLED_CLIENT_PROGRAM, tmp_path / "partial"]))
    wait_until(lambda: not is_process_running(pid))
    assert not (tmp_path / "partial").exists()
