"""`w.tensor`: the tensor viewer."""
