"""Run an operation's steps between Qt's events, so that Slicer stays responsive."""

import time
from collections.abc import Callable
from typing import Any

import qt

from LVEFEstimatorLib.pipeline.worker.steps import POLL_INTERVAL_S, PROGRESS_INTERVAL_S, ProgressStep, Steps
from LVEFEstimatorLib.utils.errors import InputError, to_input_error

_TIME_SLICE_S = 0.04


def create_single_shot_timer(callback: Callable[[], None]) -> Any:
    """Return a timer that calls `callback` once each time that it is started."""
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.timeout.connect(callback)
    return timer


class StepRunner:
    """Runs one operation at a time."""

    def __init__(self, report_progress: Callable[[ProgressStep | None], None] = lambda step: None) -> None:
        """`report_progress` receives a step at most every PROGRESS_INTERVAL_S, and None when the operation ends."""
        self._report_progress = report_progress
        self._operation: tuple[Steps[Any], Callable[[Any], object], Callable[[InputError], object]] | None = None
        self._is_in_step = False
        self._last_report_time_s = 0.0
        self._timer = create_single_shot_timer(self._advance_operation)

    @property
    def is_busy(self) -> bool:
        return self._operation is not None

    def start_operation[Value](
        self, steps: Steps[Value], on_success: Callable[[Value], object], on_error: Callable[[InputError], object]
    ) -> None:
        """Run the first time slice now, so that a short operation has finished when this returns."""
        self._operation, self._last_report_time_s = (steps, on_success, on_error), 0.0
        self._advance_operation()

    def cancel_operation(self) -> None:
        if self._operation and not self._is_in_step:
            steps = self._operation[0]
            self._end_operation()
            steps.close()

    def run_to_completion(self) -> None:
        """Run the remaining steps synchronously."""
        while self._operation and not self._is_in_step:
            self._advance_operation()
            time.sleep(POLL_INTERVAL_S * self.is_busy)

    def _advance_operation(self) -> None:
        if self._operation is None:
            return
        steps, on_success, on_error = self._operation
        try:
            step = self._run_time_slice(steps)
        except StopIteration as stop:
            self._end_operation()
            on_success(stop.value)
        except Exception as error:
            self._end_operation()
            on_error(to_input_error(error))
        else:
            if time.monotonic() - self._last_report_time_s > PROGRESS_INTERVAL_S:
                self._report_progress(step)
                self._last_report_time_s = time.monotonic()
            self._timer.start(round(1000 * POLL_INTERVAL_S) if step.is_waiting else 0)

    def _run_time_slice(self, steps: Steps[Any]) -> ProgressStep:
        deadline_s = time.monotonic() + _TIME_SLICE_S
        # A dialog inside a step runs Qt's events, and a generator that is running cannot be closed.
        self._is_in_step = True
        try:
            while not (step := next(steps)).is_waiting and time.monotonic() < deadline_s:
                pass
            return step
        finally:
            self._is_in_step = False

    def _end_operation(self) -> None:
        self._operation = None
        self._timer.stop()
        self._report_progress(None)
