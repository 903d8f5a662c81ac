"""The report's template, pictures, plots and methods paragraph."""
