"""`w.graph`: the graph inspector."""
