"""tinyhybrid."""
