"""Writing the files of a view or an exam, one module for each format."""
