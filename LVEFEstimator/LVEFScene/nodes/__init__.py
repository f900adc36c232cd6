"""The MRML nodes of a clip, its masks and its landmarks."""
