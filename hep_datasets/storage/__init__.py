"""Where inputs lie, and how their bytes are fetched."""
