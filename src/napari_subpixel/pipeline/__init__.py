"""The options, the stages in order, and the result."""
