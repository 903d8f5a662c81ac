"""Finding how the frames moved: coarse search, sub-pixel fit and motion models."""
