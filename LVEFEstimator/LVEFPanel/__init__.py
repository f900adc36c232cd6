"""The panel. Qt, and no arithmetic."""
