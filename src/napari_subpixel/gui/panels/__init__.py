"""The parts of the widgets: result, frame table, plots, preview and planner."""
