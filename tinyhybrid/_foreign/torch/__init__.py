"""PyTorch modules as graphs of our operators."""
