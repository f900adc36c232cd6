"""Progress reporting for long operations."""

from collections.abc import Callable

type ProgressCallback = Callable[[str, int, int], None]
"""Called with the stage name, the completed step count and the total step count."""


def ignore_progress(stage: str, completed_count: int, total_count: int) -> None:
    """Discard the progress report."""
