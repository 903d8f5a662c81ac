"""Settings for all tests."""

from hypothesis import settings

# The same examples on every run, and no deadline, since the first call compiles the kernels.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")
