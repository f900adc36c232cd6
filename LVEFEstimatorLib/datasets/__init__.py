"""Traced clips for training and evaluation: CAMUS, EchoNet-Dynamic and results directories, and their augmentations."""
