"""Plugins for Slicer's DICOM module, file readers and sample data."""
