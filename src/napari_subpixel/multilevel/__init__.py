"""Wu and Hung's method: uniform resampling, null-frame fill and grouping."""
