"""A user's network as one graph with ids, and running it without changing it."""
