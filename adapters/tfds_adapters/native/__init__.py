"""Compiled building blocks: raw memory access, varints and checksums."""
