"""Scoring a model or a table of results against a reference, and timing the product."""
