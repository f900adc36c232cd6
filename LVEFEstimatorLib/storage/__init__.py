"""The results directory: its schema, revisions and clip identity. No other package knows its layout."""
