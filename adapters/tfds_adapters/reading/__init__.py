"""Random access to the shards of a stored dataset."""
