"""The `lvef` command: its options, and what it prints."""
