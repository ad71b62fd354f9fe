"""Files that are followed as they grow and rotate."""
