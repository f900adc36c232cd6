"""Which files of a directory tree a package must hold."""

_NOT_SHIPPED = {"__pycache__", "CMakeLists.txt", "py.typed"}


def list_shipped_files(directory, *subdirectories):
    """Return the paths, relative to `directory`, of the files below `subdirectories`."""
    paths = (path for name in subdirectories for path in (directory / name).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix() for path in paths if not _NOT_SHIPPED & set(path.parts)}
