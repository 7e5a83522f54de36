"""`w.gradients`: the gradient check."""
