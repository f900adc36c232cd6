"""Constraints for pip when it adds packages to another program's Python. Imports nothing heavy."""

import re
from collections.abc import Iterable
from importlib.metadata import distributions


def build_pip_constraints(missing: Iterable[str]) -> str:
    """Return a constraints file that lets pip compile nothing, and change no installed package but the `missing`."""
    unpinned = set(map(_canonicalize_name, missing))
    versions: dict[str, str] = {}
    for package in distributions():
        # Of two copies, Python imports the first.
        if name := package.name:
            versions.setdefault(_canonicalize_name(name), package.version)
    pins = (f"{name}=={version}" for name, version in versions.items() if name not in unpinned)
    return "\n".join(["--only-binary :all:", *pins, ""])


def _canonicalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
