"""The child process. It runs the client's requests one at a time, and exits when the client closes its stdin."""

import os
import pickle
import signal
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Thread
from typing import IO

from ...utils.errors import to_input_error
from .protocol import HEADER, STREAM_MARKER, TERMINATION_TIMEOUT_S, Response, encode_message
from .steps import PROGRESS_INTERVAL_S, ProgressStep


def serve_requests(model: str | None) -> None:
    """Load `model` if it is given, and then handle requests until the process is terminated."""
    input_pipe, output_pipe = _detach_pipes()
    # A thread writes, so that a call continues while the client is too busy to empty the pipe.
    writer, requests, last_report_time_s = ThreadPoolExecutor(1), SimpleQueue[bytes](), 0.0

    def write_bytes(content: bytes) -> None:
        output_pipe.write(content)
        output_pipe.flush()

    def report_progress(stage: str, completed_count: int, total_count: int) -> None:
        nonlocal last_report_time_s
        if time.monotonic() - last_report_time_s > PROGRESS_INTERVAL_S:
            last_report_time_s = time.monotonic()
            writer.submit(write_bytes, encode_message(ProgressStep(stage, int(completed_count), int(total_count))))

    # Exiting by an exception lets an export remove its partial files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    write_bytes(STREAM_MARKER + encode_message(os.getpid()))
    Thread(target=_read_requests, args=(input_pipe, requests), daemon=True).start()
    if model:
        from .calls import warm_up_model  # Slow, so it comes after the thread that detects the client's exit.

        warm_up_model(model)
    while True:
        working_directory, call, arguments = pickle.loads(requests.get())
        os.chdir(working_directory)
        last_report_time_s = 0.0
        try:
            writer.submit(write_bytes, encode_message(Response(call(*arguments, report_progress))))
        except Exception as error:
            writer.submit(write_bytes, encode_message(Response(error=to_input_error(error))))
        del arguments  # An idle process must not retain a patient's data.


def _detach_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes to private descriptors, so that no library, native or not, can read or write them."""
    input_pipe, output_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as null_device:
        os.dup2(null_device.fileno(), 0)
    os.dup2(2, 1)
    return input_pipe, output_pipe


def _read_requests(input_pipe: IO[bytes], requests: SimpleQueue[bytes]) -> None:
    """Queue each request. The pipe closes when the client cancels, exits or is killed; then terminate the process."""
    try:
        while len(header := input_pipe.read(HEADER.size)) == HEADER.size:
            (size,) = HEADER.unpack(header)
            if len(payload := input_pipe.read(size)) == size:
                requests.put(payload)
            del payload
    finally:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(TERMINATION_TIMEOUT_S)
        os._exit(1)


if __name__ == "__main__":
    try:
        serve_requests(next(iter(sys.argv[1:]), None))
    except Exception:
        traceback.print_exc()
    finally:
        # Slicer waits for this process, and a regular exit would first unload the libraries, which is slow.
        os._exit(1)
