"""The loop around the solver: finer motion, gains, outliers, sensor pattern, strength."""
