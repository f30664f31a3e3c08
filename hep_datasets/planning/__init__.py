"""Resolving a recipe against the files' schemas, before any event is read."""
