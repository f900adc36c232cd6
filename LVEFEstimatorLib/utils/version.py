"""The version is in the source because the package is not installed with pip inside Slicer."""

__version__ = "0.5.0"
