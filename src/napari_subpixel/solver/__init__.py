"""The MAP problem: fusion, priors, conjugate gradients and tiles."""
