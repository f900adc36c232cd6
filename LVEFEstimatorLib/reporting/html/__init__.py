"""report.html, and the templates that render it."""
