"""The client's handle on one child process. Its pipes are non-blocking, because it is polled from Qt's event loop."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import cast

from .protocol import STREAM_MARKER, TERMINATION_TIMEOUT_S, Response, encode_message, pop_message
from .steps import POLL_INTERVAL_S, ProgressStep

_CHUNK_SIZE = 1 << 20
_MAX_LOG_LINE_LENGTH = 300


class ChildProcess:
    def __init__(self, model: str | None = None) -> None:
        """Start the process. It loads `model`, if one is given, before it handles the first request."""
        # Inside Slicer the library is not installed, and sys.executable is its launcher, PythonSlicer.
        paths = [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH", "")]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.launcher = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.server", *filter(None, [model])],
            bufsize=0,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._stdin, self._stdout = cast(FileIO, self.launcher.stdin), cast(FileIO, self.launcher.stdout)
        for pipe in (self._stdin, self._stdout):
            os.set_blocking(pipe.fileno(), False)
            if sys.platform == "linux":
                import fcntl

                # This saves context switches. It fails if the user's pipes have reached their quota.
                with suppress(OSError):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _CHUNK_SIZE)
        self._send_buffer, self._receive_buffer, self._has_seen_marker = memoryview(b""), bytearray(), False
        self.pid: int | None = None
        """The ID of the interpreter behind the launcher, once it has reported it."""
        self.messages = deque[ProgressStep | Response]()

    @property
    def is_running(self) -> bool:
        return self.launcher.poll() is None

    @property
    def is_sending(self) -> bool:
        return bool(self._send_buffer)

    def start_sending(self, message: object) -> None:
        self._send_buffer = memoryview(encode_message(message))

    def transfer_messages(self) -> bool:
        """Write and read for at most POLL_INTERVAL_S. Return whether a large message is in transit."""
        deadline_s, has_transferred = time.monotonic() + POLL_INTERVAL_S, False
        while True:
            has_transferred |= (has_advanced := self._write_chunk() | self._read_chunk())
            if not (has_transferred and (self._send_buffer or self._receive_buffer)):
                return False
            if time.monotonic() > deadline_s:
                return True
            # A pipe holds only 4 kB on Windows, so one chunk for each poll would be too slow. Yield and retry.
            if not has_advanced:
                time.sleep(0)

    def read_last_log_line(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace").strip().rpartition("\n")[2][-_MAX_LOG_LINE_LENGTH:]

    def terminate(self, grace_period_s: float = 0) -> None:
        """Close the child's stdin, which makes it exit, and kill it if it still runs after `grace_period_s`."""
        self._stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.launcher.wait(grace_period_s)
        if self.pid is None:
            self._read_chunk()
        # Killing only the launcher would leave the interpreter running. One that has yet to start finds stdin closed.
        if self.pid and self.is_running:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                self.launcher.wait(TERMINATION_TIMEOUT_S)
        self.launcher.kill()
        self.launcher.wait()
        self._stdout.close()
        self._log.close()

    def _write_chunk(self) -> bool:
        # The pipe is broken if the child has exited, which the caller learns from the launcher.
        with suppress(OSError):
            if self._send_buffer and (byte_count := self._stdin.write(self._send_buffer[:_CHUNK_SIZE])):
                # An empty slice would keep the sent message in memory.
                self._send_buffer = self._send_buffer[byte_count:] or memoryview(b"")
                return True
        return False

    def _read_chunk(self) -> bool:
        if not (chunk := self._stdout.read(_CHUNK_SIZE)):
            return False
        self._receive_buffer += chunk
        if not self._has_seen_marker and STREAM_MARKER in self._receive_buffer:
            self._receive_buffer, self._has_seen_marker = self._receive_buffer.partition(STREAM_MARKER)[2], True
        while self._has_seen_marker and (message := pop_message(self._receive_buffer)) is not None:
            if self.pid is None:
                self.pid = message
            else:
                self.messages.append(message)
        return True
