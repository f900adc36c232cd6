"""Training the networks and publishing them as ONNX. Only this package imports torch."""
