"""Layouts, slice views and the chart."""
