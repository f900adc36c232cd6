"""Install the packages that Slicer lacks, at first use and after asking the user."""

from importlib import invalidate_caches
from pathlib import Path
from tempfile import TemporaryDirectory

from slicer.i18n import tr as _

import LVEFEstimatorLib
from LVEFEstimatorLib.pipeline.worker.client import stop_idle_children
from LVEFEstimatorLib.utils.errors import InputError
from LVEFEstimatorLib.utils.pip_constraints import build_pip_constraints
from LVEFEstimatorLib.utils.temporary_directories import remove_stale_private_directories

RESOURCES_DIRECTORY = Path(LVEFEstimatorLib.__file__).parents[1] / "Resources"
FIGURE_REQUIREMENTS_FILE = "requirements-figures.txt"


def ensure_dependencies(file_name: str = "requirements.txt") -> None:
    from slicer import packaging

    requirements = packaging.load_requirements(RESOURCES_DIRECTORY / file_name)
    if packaging.pip_check(requirements):
        return
    # On Windows, pip cannot replace a library that a process has loaded.
    stop_idle_children()
    try:
        with TemporaryDirectory() as directory:
            constraints_path = Path(directory) / "constraints.txt"
            missing_names = [requirement.name for requirement in requirements if not packaging.pip_check(requirement)]
            constraints_path.write_text(build_pip_constraints(missing_names), encoding="utf-8")
            packaging.pip_ensure(requirements, constraints=constraints_path, requester="LVEF Estimator")
    except Exception as error:  # Declining raises RuntimeError, and pip's failures others.
        message = _("LVEF Estimator's Python packages were not installed ({cause}). Try again.")
        raise InputError(message.format(cause=error)) from error
    invalidate_caches()
    if not packaging.pip_check(requirements):
        raise InputError(_("LVEF Estimator's Python packages are missing, and Slicer installs none in testing mode."))
    # This could not run at start-up, when a package was missing.
    remove_stale_private_directories()
