"""Reading and writing stacks, tables and records."""
