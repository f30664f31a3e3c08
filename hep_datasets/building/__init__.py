"""Running the two passes over files, as tasks, and storing the result."""
