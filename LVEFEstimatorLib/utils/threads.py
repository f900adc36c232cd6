"""Process a clip's frames in parallel, within one limit on the thread count."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import cv2

# With more threads than this, the rest wait for the GIL.
_MAX_THREAD_COUNT = 8
_thread_limit = 0


def limit_threads(count: int) -> None:
    """Limit the threads of this process, including those of OpenCV, FFmpeg and ONNX Runtime."""
    global _thread_limit
    _thread_limit = count
    # On macOS, OpenCV's threads can only be on or off. It ignores any other number.
    cv2.setNumThreads(0 if sys.platform == "darwin" else count)


def get_thread_count() -> int:
    # On macOS, OpenCV may report 512.
    return _thread_limit or max(1, min(cv2.getNumThreads(), cv2.getNumberOfCPUs()))


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield results in order, as `map` does, with a bounded number computed ahead of the caller."""
    thread_count = min(get_thread_count(), _MAX_THREAD_COUNT)
    if thread_count < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(thread_count) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def split_into_ranges(count: int, length: int) -> list[range]:
    return [range(start, min(start + length, count)) for start in range(0, count, length)]


# The user's limit. OpenCV reads this variable itself only where it creates its own threads, as on Linux.
if (_user_limit := os.environ.get("OPENCV_FOR_THREADS_NUM", "")).isdecimal() and int(_user_limit):
    limit_threads(int(_user_limit))
