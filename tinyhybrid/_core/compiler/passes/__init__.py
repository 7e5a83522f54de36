"""Each pass is a function from a graph of primitives to a new graph with the same results."""
