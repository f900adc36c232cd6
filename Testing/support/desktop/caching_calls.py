"""Calls for Slicer's child process that cache inference there, because many tests analyse the same few clips."""

from contextlib import ExitStack
from functools import cache

from LVEFEstimatorLib.pipeline.worker import calls
from support.inference_cache import cache_inference

_segment_clip = calls.segment_clip


@cache
def _enable_cache():
    """The cache stays enabled for as long as the returned stack, which `cache` keeps alive."""
    (stack := ExitStack()).enter_context(cache_inference())
    # The model that the child loaded at its start has no cache.
    calls._cached_model = None
    return stack


def segment_clip(*arguments):
    _enable_cache()
    return _segment_clip(*arguments)
