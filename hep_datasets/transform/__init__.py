"""The two passes, as functions of chunks in memory. `building` runs them over files."""
