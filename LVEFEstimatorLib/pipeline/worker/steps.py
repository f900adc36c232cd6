"""A long operation as a generator: the caller decides when it advances, and cancels it by closing it."""

import time
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

POLL_INTERVAL_S = 0.004
"""The time between two polls of a child process."""
PROGRESS_INTERVAL_S = 0.05
"""The minimum time between two progress reports."""


class ProgressStep(NamedTuple):
    stage: str
    completed_count: int = 0
    total_count: int = 0
    is_waiting: bool = False
    """Whether the operation waits for another process, so that the caller should sleep before the next step."""


type Steps[Value] = Generator[ProgressStep, None, Value]


def run_to_completion[Value](steps: Steps[Value]) -> Value:
    """Run all steps synchronously and return the operation's value."""
    with closing(steps):
        while True:
            try:
                if next(steps).is_waiting:
                    time.sleep(POLL_INTERVAL_S)
            except StopIteration as stop:
                return stop.value
