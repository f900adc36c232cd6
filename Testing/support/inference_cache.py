"""Run a network once for each distinct frame in a test process. Many tests analyse the same few clips.

The outputs for a frame do not depend on the other frames of its batch.
"""

import hashlib
from contextlib import contextmanager

import numpy as np
import pytest

# About 100 kB each. A full cache is emptied.
_MAX_CACHED_FRAME_COUNT = 3000


class _CachingPredictor:
    """Wraps a predictor, and skips the frames that the same weights have been given before."""

    def __init__(self, predictor, weights, cache):
        self._predictor, self._weights_digest, self._cache = predictor, hashlib.sha256(weights).digest(), cache

    def predict(self, inputs):
        images = inputs["images"]
        keys = [(self._weights_digest, image.shape, hashlib.sha256(image.tobytes()).digest()) for image in images]
        outputs = [self._cache.get(key) for key in keys]
        if missing_indices := [index for index, output in enumerate(outputs) if output is None]:
            if len(self._cache) > _MAX_CACHED_FRAME_COUNT:
                self._cache.clear()
            computed = self._predictor.predict({"images": images[missing_indices]})
            for row, index in enumerate(missing_indices):
                outputs[index] = self._cache[keys[index]] = {name: values[row] for name, values in computed.items()}
        return {name: np.stack([output[name] for output in outputs]) for name in outputs[0]}


@contextmanager
def cache_inference():
    """Cache the outputs of every `Model` that this process loads meanwhile. Child processes cache nothing."""
    from LVEFEstimatorLib.inference.runtime import OnnxPredictor

    cache = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "LVEFEstimatorLib.inference.model.OnnxPredictor",
            lambda weights: _CachingPredictor(OnnxPredictor(weights), weights, cache),
        )
        yield
