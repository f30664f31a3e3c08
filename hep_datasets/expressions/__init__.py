"""The language of cuts and derived variables: a subset of Python's syntax that is never run as Python."""
