"""The predictor for ONNX files. ONNX Runtime runs no code from a file."""

import os
from collections.abc import Mapping
from typing import Any

from ..utils.arrays import Array, FloatArray
from ..utils.errors import InputError

# ONNX Runtime reads this at its first import; without it, official builds send telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


class OnnxPredictor:
    def __init__(self, weights: bytes, thread_count: int = 1) -> None:
        """The default is one thread, since a small network is faster with frames in parallel than with operators."""
        self._session = open_onnx_session(weights, thread_count)
        self._output_names = [output.name for output in self._session.get_outputs()]

    def predict(self, inputs: Mapping[str, Array]) -> dict[str, FloatArray]:
        return dict(zip(self._output_names, self._session.run(self._output_names, inputs), strict=True))


def open_onnx_session(weights: bytes, thread_count: int = 1) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise InputError(f"ONNX Runtime cannot load the model: {error}") from error
