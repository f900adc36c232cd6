"""Synchronizing a draft with the edits that the user makes in the scene."""
