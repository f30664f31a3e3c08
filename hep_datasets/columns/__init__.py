"""Events in memory: jagged arrays, and batches of typed columns."""
