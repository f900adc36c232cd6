"""Errors, atomic writes, progress, threads and CSV files. Nothing here is specific to echocardiography."""
