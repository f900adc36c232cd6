"""The tables, the HTML report and the methods text, all derived from the stored results."""
