"""Finding the model: survey, search, probes, one estimator for each part, and their loop."""
