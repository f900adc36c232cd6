"""The contour, landmarks and discs of a single frame."""
