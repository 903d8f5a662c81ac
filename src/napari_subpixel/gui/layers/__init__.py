"""Layers in and out: what a run takes from the viewer, and where its pictures lie."""
