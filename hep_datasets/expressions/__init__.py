"""The language of cuts and derived variables: a subset of Python's syntax, never run as Python.

`syntax` parses a text, and `scope` evaluates it on a chunk of events with `operators`, `indexing`
and the functions that `functions` lists.
"""
