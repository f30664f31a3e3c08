"""The two passes, as functions of events in memory. `building` runs them over files."""
