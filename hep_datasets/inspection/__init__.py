"""Looking at files and datasets without building anything."""
