"""The errors whose messages are shown to users."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class InputError(Exception):
    """A file or an option cannot be used. The message names the cause and the remedy."""


class UnsupportedImageError(InputError):
    """The file can be read, but it is not a two-dimensional echocardiogram."""


class NonApicalViewError(UnsupportedImageError):
    """The header alone shows that the clip is not an apical view."""


class SourceMovedError(InputError):
    """The source file of a clip is needed, and is no longer at its path."""


def _describe_unencodable_path(error: Exception) -> str | None:
    """Return None unless `error` comes from text that the file system encoding cannot represent."""
    try:
        os.fsencode(error.object if isinstance(error, UnicodeEncodeError) else "")
    except UnicodeEncodeError as cause:
        return (
            f"This system's locale ({sys.getfilesystemencoding()}) cannot spell the path {cause.object}. "
            "Set PYTHONUTF8=1, and start again."
        )
    return None


@contextmanager
def translate_path_encoding_errors() -> Iterator[None]:
    """Raise InputError for a path that Python cannot encode, as under an ASCII locale with UTF-8 mode disabled."""
    try:
        yield
    except UnicodeEncodeError as error:
        if message := _describe_unencodable_path(error):
            raise InputError(message) from error
        raise


def to_input_error(error: Exception) -> InputError:
    """Convert any error, for a caller that must continue. An internal error is logged with its traceback."""
    if isinstance(error, InputError):
        return error
    if message := _describe_unencodable_path(error):
        return InputError(message)
    if isinstance(error, MemoryError):
        return InputError("There is not enough memory for this clip. Cut it down to a few beats.")
    logging.getLogger(__package__).error("LVEFEstimator failed", exc_info=error)
    return InputError(f"LVEFEstimator failed unexpectedly ({error!r}). Please report this, with the log.")


def import_optional(module: str, extra_name: str) -> ModuleType:
    """Import a module that only the optional extra `extra_name` installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}. {describe_extra_install(extra_name)}") from error


def describe_extra_install(extra_name: str) -> str:
    commands = f'`uv sync --inexact --extra {extra_name}` or `pip install ".[{extra_name}]"`'
    return f"In the project's directory, run {commands}."
