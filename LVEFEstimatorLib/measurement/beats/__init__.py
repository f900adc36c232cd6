"""Detecting beats, the rhythm and the mean cycle in a volume curve."""
