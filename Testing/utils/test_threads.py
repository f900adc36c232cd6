import subprocess
import sys
import threading
import time

import cv2

from LVEFEstimatorLib.utils import threads


def test_a_limit_holds_where_opencv_ignores_it(monkeypatch):
    """As OpenCV's manual describes it on macOS."""
    requested_counts = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(cv2, "setNumThreads", requested_counts.append)
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 512)
    monkeypatch.setattr(threads, "_thread_limit", 0)
    assert threads.get_thread_count() == cv2.getNumberOfCPUs()

    def get_thread_id(_):
        time.sleep(0.02)
        return threading.get_ident()

    for limit in (1, 3):
        threads.limit_threads(limit)
        assert len(set(threads.map_in_threads(get_thread_id, range(12)))) == limit
    assert requested_counts == [0, 0]


def test_the_users_limit_is_read_from_the_environment(root, monkeypatch):
    monkeypatch.setenv("OPENCV_FOR_THREADS_NUM", "37")
    code = "from LVEFEstimatorLib.utils.threads import get_thread_count; print(get_thread_count())"
    assert int(subprocess.check_output([sys.executable, "-c", code], cwd=root)) == 37
