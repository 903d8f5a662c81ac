"""Planning a stack at the microscope."""
