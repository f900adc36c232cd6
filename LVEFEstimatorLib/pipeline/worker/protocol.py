"""The messages that the client and the child process exchange over the child's stdin and stdout.

A message is a length followed by a pickle. The client sends `(working_directory, call, arguments)`. The child sends
`STREAM_MARKER` and its process ID once, and then for each request any number of `ProgressStep`s and one `Response`.
"""

import pickle
import struct
from typing import Any, NamedTuple

from ...core.choices import Orientation, PaneName
from ...utils.errors import InputError

STREAM_MARKER = b"\0LVEFEstimator worker\0"
"""Output before it comes from the launcher or from the interpreter's start-up, and is discarded."""
HEADER = struct.Struct("<Q")
TERMINATION_TIMEOUT_S = 1
"""How long a cancelled call may take to remove its partial files."""


class InferenceOptions(NamedTuple):
    model: str
    orientation: Orientation | None = None
    pane: PaneName | None = None


class Response(NamedTuple):
    value: Any = None
    error: InputError | None = None


def encode_message(message: object) -> bytes:
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return HEADER.pack(len(payload)) + payload


def pop_message(buffer: bytearray) -> Any:
    """Remove the first message from `buffer` and return it unpickled, or return None while it is incomplete."""
    if len(buffer) < HEADER.size or len(buffer) < (end := HEADER.size + HEADER.unpack_from(buffer)[0]):
        return None
    message = pickle.loads(memoryview(buffer)[HEADER.size : end])
    del buffer[:end]
    return message
