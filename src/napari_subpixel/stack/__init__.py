"""Frames with axes and calibration; input checks and limits."""
