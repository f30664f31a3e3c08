"""Stored builds: making, finding, checking and removing them."""
