"""What Tensors and calls must know while a gradient is taken."""
