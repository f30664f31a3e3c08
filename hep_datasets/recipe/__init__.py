"""Recipes: reading one, checking it, and finding its files."""
