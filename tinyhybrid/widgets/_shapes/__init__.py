"""`w.shapes`: the shape trace."""
