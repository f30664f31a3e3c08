"""What branches, examples and specs are, as plain data."""
