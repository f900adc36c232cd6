"""Mouse and keyboard input in the views."""
