"""The options of a run as fields of a widget."""
