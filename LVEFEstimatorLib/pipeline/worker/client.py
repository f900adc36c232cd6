"""Run one of `calls` in a child process. Starting a child takes a second, so it is reused for the next call."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...utils.errors import InputError
from ...utils.progress import ProgressCallback
from .child_process import ChildProcess
from .protocol import TERMINATION_TIMEOUT_S, Response
from .steps import ProgressStep, Steps

_MAX_IDLE_CHILD_COUNT = 2

_idle_children: list[ChildProcess] = []


class PendingCall[Value]:
    def __init__(self, child: ChildProcess) -> None:
        self._child, self._step = child, ProgressStep("Starting")
        self.response: Response | None = None

    def send_request(self) -> Steps[None]:
        """Transfer the request. The child then works without being polled, so the caller can do other work."""
        while (step := self._poll_child()) and self._child.is_sending:
            yield step

    def wait_for_result(self) -> Steps[Value]:
        """Return the call's value, or raise its InputError."""
        while self.response is None:
            if step := self._poll_child():
                yield step
        if self.response.error:
            raise self.response.error
        return self.response.value

    def _poll_child(self) -> ProgressStep | None:
        """Return the latest progress, or None once the response has arrived."""
        # This is read first, so that a response from a child that has exited since is not missed.
        was_running = self._child.is_running
        is_transferring = self._child.transfer_messages()
        while self._child.messages:
            if isinstance(message := self._child.messages.popleft(), Response):
                self.response = message
                return None
            self._step = message
        if not (was_running or is_transferring):
            raise InputError(
                f"The background process ended unexpectedly, with code {self._child.launcher.returncode}. "
                + (self._child.read_last_log_line() or "The file may be damaged, or memory may have run out.")
            )
        return self._step._replace(is_waiting=not is_transferring)


@contextmanager
def create_child_call[*Arguments, Value](
    call: Callable[[*Arguments, ProgressCallback], Value], *arguments: *Arguments
) -> Iterator[PendingCall[Value]]:
    """Reserve a child for `call(*arguments, progress)`. Leaving the context before the response cancels the call."""
    child = _acquire_child()
    pending_call = PendingCall[Value](child)
    try:
        child.start_sending((os.getcwd(), call, arguments))
        yield pending_call
    finally:
        if pending_call.response is None:
            child.terminate(TERMINATION_TIMEOUT_S)
        elif len(_idle_children) < _MAX_IDLE_CHILD_COUNT:
            _idle_children.append(child)
        else:
            child.terminate()


def run_in_child_process[*Arguments, Value](
    call: Callable[[*Arguments, ProgressCallback], Value], *arguments: *Arguments
) -> Steps[Value]:
    """Return `call(*arguments, progress)`, or raise its InputError. Closing the generator cancels the call."""
    with create_child_call(call, *arguments) as pending_call:
        return (yield from pending_call.wait_for_result())


def prestart_child_process(model: str) -> None:
    """Have a child process load the libraries and `model` now, unless an idle one exists."""
    _idle_children.append(_acquire_child(model))


def stop_idle_children() -> None:
    while _idle_children:
        _idle_children.pop().terminate()


def _acquire_child(model: str | None = None) -> ChildProcess:
    while _idle_children:
        if (child := _idle_children.pop()).is_running:
            return child
        child.terminate()
    return ChildProcess(model)
