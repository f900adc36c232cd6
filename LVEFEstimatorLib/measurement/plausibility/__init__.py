"""Checks that withhold a value or ask for its review, as far as the masks and the acquisition show a cause."""
