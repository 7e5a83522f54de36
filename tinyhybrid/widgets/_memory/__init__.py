"""`w.memory`: the memory plan."""
