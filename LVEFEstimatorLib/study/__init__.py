"""Combining one patient's clips: exams, the checks on a pair of views, and loop selection."""
