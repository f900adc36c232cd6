"""The CSV tables at the top of a results directory."""
