"""What was gained: phase coverage, ring correlation and the verdict."""
