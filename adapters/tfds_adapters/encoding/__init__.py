"""Examples as columns, and their conversion to and from records."""
