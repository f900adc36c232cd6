"""Upgrades of single JSON documents. They import only `core`, so that every layer can apply them on load."""
