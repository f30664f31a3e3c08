"""The kinds of remote storage, one module each, and what they share."""
