"""Files: reading them without trusting them, and writing them without losing the old ones."""
