"""The dock widgets: one button for the whole job, and one for each step."""
