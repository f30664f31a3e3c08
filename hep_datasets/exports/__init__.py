"""Specs in the formats of other programs."""
