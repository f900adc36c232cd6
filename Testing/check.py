"""Run every check, each suite in a virtual environment of its own under .venvs. Other arguments go to pytest.

Needs only the standard library and uv, which `uv run Testing/check.py` names in the variable UV.
"""

import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
LATEST_PYTHON = (ROOT / ".python-version").read_text().strip()
SLICER_PYTHON = "3.12"
SLICER_VERSIONS = ROOT / "Testing" / "slicer-versions.txt"
UV = os.environ.get("UV", "uv")


@dataclass(frozen=True)
class CheckSuite:
    python_version: str
    install_arguments: tuple[str, ...]
    test_paths: tuple[str, ...]
    pytest_arguments: tuple[str, ...] = ()
    static_checks: tuple[tuple[str, ...], ...] = ()
    """Modules to run before pytest, each with its arguments."""


_SLICER_TESTS, _TRAINING_TESTS = ("Testing/panel", "Testing/scene"), ("Testing/training",)
_OLDEST_TESTS = (
    *(f"Testing/io/test_{name}.py" for name in ("frame_sampling", "stale_headers", "videos", "volume_files")),
    "Testing/io/test_bad_input.py::test_a_truncated_file_is_refused_unless_every_frame_survived",
    "Testing/inference/test_models.py::test_a_model_agrees_with_the_default_and_is_invariant_to_mirroring",
    "Testing/storage/migrations/test_release_0_4.py",
    "Testing/test_installing.py::test_every_bundled_network_opens",
    "Testing/test_docs.py::test_the_librarys_example_runs",
)
SUITES = {
    "library": CheckSuite(
        LATEST_PYTHON,
        ("--editable=.[visual,dask]", "--group=library"),
        ("Testing",),
        (
            *(f"--ignore={path}" for path in (*_SLICER_TESTS, *_TRAINING_TESTS)),
            *("--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile"),
        ),
        (("ruff", "check"), ("ruff", "format", "--check"), ("mypy",)),
    ),
    "slicer": CheckSuite(
        SLICER_PYTHON, ("--editable=.[visual]", "--group=slicer", f"--constraints={SLICER_VERSIONS}"), _SLICER_TESTS
    ),
    "training": CheckSuite(
        LATEST_PYTHON,
        ("--editable=.[train]", "--group=training"),
        _TRAINING_TESTS,
        # The library suite has no torch, so there mypy cannot check the calls into it.
        static_checks=(
            ("mypy", "--cache-dir=.mypy_cache/training", "--follow-imports=silent", "LVEFEstimatorLib/training"),
        ),
    ),
    "oldest": CheckSuite(
        SLICER_PYTHON,
        ("--editable=.", "--group=test", "--resolution=lowest-direct"),
        _OLDEST_TESTS,
        # Old libraries call functions that their newer dependencies have deprecated.
        ("-o", "filterwarnings=ignore"),
    ),
}


def get_python(suite_name):
    return ROOT / ".venvs" / suite_name / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install_environment(suite_name):
    """Create the suite's environment, or update it to the latest releases that its requirements allow."""
    suite, python = SUITES[suite_name], get_python(suite_name)
    print(f"Installing the {suite_name} environment, on Python {suite.python_version}", flush=True)
    # pyenv would otherwise hide every version but the one in .python-version from uv.
    options = {"cwd": ROOT, "check": True, "env": os.environ | {"PYENV_VERSION": suite.python_version}}
    create = ("venv", "--no-project", "--allow-existing", "--python", suite.python_version, python.parents[1])
    subprocess.run([UV, "--quiet", *create], **options)
    install = ("pip", "install", "--python", python, "--upgrade", "--exact")
    # Only the project itself is built from source.
    install += ("--only-binary=:all:", "--no-binary=LVEFEstimator")
    subprocess.run([UV, "--quiet", *install, *suite.install_arguments], **options)


def list_commands(suite_name, pytest_arguments):
    suite = SUITES[suite_name]
    # `testpaths` lets the user's own paths take precedence, but it silently drops node IDs and missing files.
    paths = " ".join(path.partition("::")[0] for path in suite.test_paths)
    selection = ("-o", f"testpaths={paths}", *pytest_arguments) if pytest_arguments else suite.test_paths
    pytest = ("pytest", *suite.pytest_arguments, *selection)
    return [(get_python(suite_name), "-m", *module) for module in (*suite.static_checks, pytest)]


def run_suite(suite_name, pytest_arguments, capture_output):
    """Return whether every command passed. Captured output is printed at the end, so that suites do not interleave."""
    start_time = time.monotonic()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} if capture_output else {}
    # The suites run side by side, so torch keeps to one core.
    environment = {"OMP_NUM_THREADS": "1", "UV": UV} | os.environ
    # The tests start hundreds of processes, and without cached bytecode each would compile the libraries again.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    results = [
        subprocess.run(command, cwd=ROOT, env=environment, **streams)
        for command in list_commands(suite_name, pytest_arguments)
    ]
    passed = not any(result.returncode for result in results)
    summary = f"Suite {suite_name} {'passed' if passed else 'FAILED'} in {time.monotonic() - start_time:.0f} s.\n"
    sys.stdout.buffer.write(b"".join(result.stdout or b"" for result in results) + summary.encode())
    sys.stdout.buffer.flush()
    return passed


def run_in_desktop(slicer_path, pytest_arguments):
    """Run the panel's tests inside Slicer, which borrows pytest from the slicer suite's environment."""
    # Captured errors would not reach Slicer's log, which is what fails a test.
    arguments = ["--capture=no", "-o", "testpaths=Testing/panel", "-p", "no:faulthandler", *pytest_arguments]
    code = f"import sys, pytest; sys.exit(pytest.main({arguments!r}))"
    return subprocess.call(
        [get_python("slicer"), "-m", "support.desktop.launch", slicer_path, code], cwd=ROOT / "Testing"
    )


def main():
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("--suite", action="append", choices=SUITES, help="run only this suite; can be repeated")
    selection.add_argument(
        "--slicer", metavar="PATH", help="only run the panel's tests, in this Slicer; needs X11 and xdotool"
    )
    options, pytest_arguments = parser.parse_known_args()
    if options.slicer:
        install_environment("slicer")
        return run_in_desktop(os.path.abspath(options.slicer), pytest_arguments)
    suite_names = list(dict.fromkeys(options.suite or SUITES))
    if pytest_arguments and len(suite_names) > 1:
        parser.error(f"the pytest arguments {' '.join(pytest_arguments)} need exactly one --suite")

    futures = {}
    with ThreadPoolExecutor(len(suite_names)) as executor:
        # Each install writes the project's egg-info, so they take turns, beside the suites that have started.
        for name in suite_names:
            install_environment(name)
            futures[name] = executor.submit(run_suite, name, pytest_arguments, len(suite_names) > 1)
    failed_names = [name for name, future in futures.items() if not future.result()]
    return f"Failed suites: {', '.join(failed_names)}" if failed_names else 0


if __name__ == "__main__":
    sys.exit(main())
