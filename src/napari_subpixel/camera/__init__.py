"""The forward model: optics, pixel area, sampling and its adjoint, noise."""
