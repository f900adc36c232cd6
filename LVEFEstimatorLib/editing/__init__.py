"""Correcting an analysis: contour edits, their propagation to other frames, and the undo history."""
