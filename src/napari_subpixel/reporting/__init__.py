"""Telling people about a run: notes, charts, the methods paragraph, the report and the script."""
