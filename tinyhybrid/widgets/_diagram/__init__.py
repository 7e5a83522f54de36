"""A graph as folded boxes and arrows."""
