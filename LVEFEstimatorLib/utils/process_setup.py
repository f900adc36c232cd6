"""Settings for a process that runs only this library. They must be applied before NumPy is imported."""

import atexit
import gc
import os

_GC_THRESHOLD = 200_000


def set_up_process() -> None:
    # The library's threads use the cores. NumPy's would only spin beside them.
    for name in ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Imports create many long-lived objects. Scanning them, repeatedly and at exit, finds no garbage.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
