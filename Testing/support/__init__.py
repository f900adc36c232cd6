"""Helpers, phantoms and the Slicer stand-in that the tests share."""
