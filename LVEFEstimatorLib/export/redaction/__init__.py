"""Removing burned-in text from frames before they are exported."""
